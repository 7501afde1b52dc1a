"""Opens what the work folder still holds of one release's build, and scans it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import look_up
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.pipeline.release.text_index import IndexedBlock, TextIndex
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_folders
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.store import Entry, Kind, Store
from corpus_assets.stages.clean.cleaned_text import GROUP_NAMES, CleanedText
from corpus_assets.stages.clean.screen_index import ScreenIndex
from corpus_assets.stages.clean.thinned_text import ThinnedText
from corpus_assets.stages.corpus_steps.survivors import BlockChanges
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.dedup.uids import BlockUids

_STRETCH = 1 << 20
_BATCH_BYTES = 4_000_000


class TextBatch(NamedTuple):
    """Holds documents' texts."""

    uids: np.ndarray
    texts: Ragged
    before_cuts: bool = False  # whether corpus steps may have changed these texts before the release


class StoredBuild:
    """Finds a release's entries in the work folder, which without a recipe is looked for beside the release."""

    def __init__(self, recipe: Recipe | None, opened: ReleaseFolder) -> None:
        built_recipe = pilot_folders(recipe) if recipe and opened.manifest.pilot else recipe
        self._store = Store(built_recipe.cache_folder if built_recipe else opened.folder.parent.parent / "work/cache")
        index = TextIndex.of(self._store, opened.id)
        self.index = index.info if index.ready() else None

    def entry(self, kind: type[Kind], key: str) -> Kind:
        """Open an entry. Raise FileNotFoundError if it is gone."""
        if not (entry := self._store.named(kind, key)).ready():
            raise FileNotFoundError(entry.path)
        return entry

    def numbered_text(self, block: IndexedBlock) -> CleanedText:
        """Open the cleaned text that has a row for each of the block's documents."""
        text = self.entry(CleanedText, block.text)
        return self.entry(ThinnedText, block.thinned).of(text) if block.thinned else text

    def locate(self, wanted: np.ndarray) -> Iterator[tuple[IndexedBlock, np.ndarray, np.ndarray]]:
        """Yield each block that holds some of the `wanted` uids, with their rows among its records and their uids.

        A frozen heldout appears twice: as frozen, and then as an input record.
        """
        if not self.index:
            raise FileNotFoundError(self._store.folder)
        duplicates, values = self.entry(Duplicates, self.index.duplicates), pa.array(wanted, pa.int64())
        uids = duplicates.uid
        starts = range(0, len(uids), _STRETCH)
        found = np.concatenate([at + np.flatnonzero(pc.is_in(uids[at : at + _STRETCH], values)) for at in starts])
        offsets = offsets_from([block.count for block in self.index.blocks])
        parts = np.split(found, np.searchsorted(found, offsets[1:-1]))
        unnumbered = np.setdiff1d(wanted, uids[found])
        for block, first, documents in zip(self.index.blocks, offsets, parts, strict=False):
            rows, block_uids = documents - first, uids[documents]
            if block.thinned and (len(documents) or len(unnumbered)):
                rows = self.numbered_text(block).record_rows(rows)
            if block.thinned and len(unnumbered):
                repeats = duplicates.uid_repeats.within(block.first_record, sum(block.records))
                record_uids = BlockUids(
                    self.entry(CleanedText, block.text), block.source, block.spans, repeats
                ).values()
                is_found = look_up(unnumbered, record_uids)[0]
                is_found[rows], record_uids[rows] = True, block_uids
                rows, block_uids = np.flatnonzero(is_found), record_uids[is_found]
            if len(rows):
                yield block, rows, block_uids

    def batches(self) -> Iterator[TextBatch] | None:
        """Iterate over every record's text as released, and then as it was before any corpus step changed it.

        Return None unless the work folder has all of them as text.
        """
        if not self.index or any(block.pretokenized for block in self.index.blocks):
            return None
        forms: list[tuple[Entry, int, bool]] = []
        try:
            uids = self.entry(Duplicates, self.index.duplicates).uid
            offsets = offsets_from([block.count for block in self.index.blocks])
            for block, start in zip(self.index.blocks, offsets, strict=False):
                if block.final_text:
                    forms.append((self.entry(BlockChanges, block.final_text), start, False))
                forms.append((self.numbered_text(block), start, bool(block.final_text)))
        except OSError:
            return None
        return (
            TextBatch(uids[start + first :][: len(texts)], texts, before_cuts)
            for entry, start, before_cuts in forms
            for first, texts in entry.batches(_BATCH_BYTES)
        )

    def group_names(self) -> Iterator[pa.Table]:
        """Yield tables of the `key` and `name` of the records' groups, whatever became of the records."""
        for block in self.index.blocks if self.index else ():
            with suppress(OSError):
                yield from self.entry(CleanedText, block.text).tables(GROUP_NAMES)

    def screen(self) -> ScreenIndex | None:
        """Return the decontamination index that the build used, or None if the work folder no longer has it."""
        try:
            return self.entry(ScreenIndex, self.index.screen) if self.index and self.index.screen else None
        except OSError:
            return None
