"""Scans a release's text for a pattern, and counts the matching documents by fate."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow.compute as pc

from corpus_assets.commands.inspect.stored_build import TextBatch
from corpus_assets.explorer.view import ReleaseView, collect
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.released_documents import ReleasedDocuments
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.tables import read_batches

FATES = ("kept", "removed", "excluded")
_KEPT, _REMOVED, _EXCLUDED = range(len(FATES))
_CONTEXT = 120
_FOUND_TOGETHER = 8  # batches whose matches share a look at the provenance, after the first match


class Excerpt(NamedTuple):
    before: str
    found: str
    after: str


class Hit(NamedTuple):
    record: Json
    excerpt: Excerpt | None  # None for an excluded document
    was_cut: bool  # whether a kept document had the match only before corpus steps changed it


class TextSearch:
    """Runs one search. Its counts and uids are complete once `hits` has been read to its end."""

    def __init__(self, view: ReleaseView, pattern: str) -> None:
        self._view, self._pattern = view, pattern
        stored, released = view.texts.stored.batches(), ReleasedDocuments(view.release)
        self.kept_only, self.has_text = stored is None, stored is not None or released.has_text
        texts = stored or (
            TextBatch(*batch) for portion in released.portions([*release.SPLITS]) for batch in released.read(portion)
        )
        self._batches = itertools.chain(texts, _uncut_heldouts(view))
        self._uids, self._is_kept = view.remembered(_sorted_uids)
        self._fates = np.where(self._is_kept, np.uint8(_KEPT), np.uint8(_REMOVED))
        self._withheld = np.isin(self._uids, view.texts.withheld.uids())
        self._fates[self._withheld & ~self._is_kept] = _EXCLUDED
        self._found = np.zeros(len(self._uids), bool)

    def counts(self) -> dict[str, int]:
        return dict(zip(FATES, np.bincount(self._fates[self._found], minlength=len(FATES)).tolist(), strict=True))

    def not_excluded(self) -> np.ndarray:
        """Return the uids of the matching documents that a takedown has yet to name."""
        return self._uids[self._found & ~self._withheld]

    def hits(self, fate: str = "", skip: int = 0, most: int = 0) -> Iterator[list[Hit]]:
        """Scan all text, and yield lists of the `most` hits after the first `skip` that have this fate, or any.

        Text that was cut as a repeat counts too: it returns to train once a takedown has removed the copy that stayed.
        A list is yielded after every batch, even an empty one, so that the scan stops when the client disconnects.
        """
        waiting: dict[int, tuple[Excerpt | None, bool]] = {}
        passed = due = 0

        def described() -> list[Hit]:
            found = [Hit(record, *waiting[record["uid"]]) for record in self._view.records(list(waiting))]
            waiting.clear()
            return found

        for number, batch in enumerate(self._batches):
            rows, places = self._new_matches(batch)
            wanted = np.flatnonzero(self._fates[places] == FATES.index(fate)) if fate else np.arange(len(rows))
            for match in wanted[max(skip - passed, 0) : max(skip + most - passed, 0)]:
                row, hidden = rows[match], self._withheld[places[match]]
                was_cut = batch.before_cuts and bool(self._is_kept[places[match]])
                waiting[int(batch.uids[row])] = (None if hidden else self._excerpt(batch.texts[row]), was_cut)
            passed += len(wanted)
            if waiting and number >= due:
                due = number + _FOUND_TOGETHER
                yield described()
            else:
                yield []
        yield described()

    def _new_matches(self, batch: TextBatch) -> tuple[np.ndarray, np.ndarray]:
        """Record the batch's matches. Return the rows of those not seen before, and their places among the uids."""
        rows = np.flatnonzero(pc.match_substring_regex(batch.texts.strings(), self._pattern, ignore_case=True))
        rows = rows[np.sort(np.unique(batch.uids[rows], return_index=True)[1])]  # `repeat` copies documents
        places = np.minimum(np.searchsorted(self._uids, batch.uids[rows]), len(self._uids) - 1)
        is_new = (self._uids[places] == batch.uids[rows]) & ~self._found[places]
        self._found[places[is_new]] = True
        return rows[is_new], places[is_new]

    def _excerpt(self, payload: np.ndarray) -> Excerpt:
        text = payload.tobytes().decode(errors="replace")
        found = re.search(self._pattern, text, re.IGNORECASE)
        start, end = found.span() if found else (0, 0)  # Python and Arrow fold a few letters differently
        before = ("… " if start > _CONTEXT else "") + text[max(start - _CONTEXT, 0) : start]
        after = text[end : end + _CONTEXT] + (" …" if end + _CONTEXT < len(text) else "")
        return Excerpt(*(re.sub(r"\s+", " ", part) for part in (before, text[start:end], after)))


def _uncut_heldouts(view: ReleaseView) -> Iterator[TextBatch]:
    """Yield the whole texts that the release stores for heldouts that were cut, whose inputs may be gone."""
    file = view.release.folder / release.UNCUT_HELDOUTS
    for batch in read_batches(file, ["uid", "text"]) if file.exists() else ():
        yield TextBatch(batch["uid"].to_numpy(), Ragged.from_strings(batch["text"].combine_chunks()), before_cuts=True)


def _sorted_uids(view: ReleaseView) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted uids of all documents, and whether each is kept."""
    tables = [
        view.kept().select("uid", kept=pl.lit(True)),
        view.scan(release.REMOVED).select("uid", kept=pl.lit(False)),
    ]
    table = collect(pl.concat(tables).sort("uid"))
    return table["uid"].to_numpy(), table["kept"].to_numpy()
