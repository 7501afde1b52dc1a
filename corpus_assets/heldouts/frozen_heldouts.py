"""Opens the previous release's heldouts, with the other members of their families, as a corpus's finished documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_text import FrozenText, load_frozen
from corpus_assets.heldouts.uncut_text import UncutText, load_uncut
from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches
from corpus_assets.runtime.runner import Task
from corpus_assets.runtime.store import Store
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.signatures import Signatures


@dataclass(frozen=True)
class HeldoutBlock(Block):
    """Holds the frozen rows of one kind: text, or tokens."""

    text: FrozenText
    load: Task  # writes `text`

    def groups(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.text.group_key[rows]

    def group_names(self, rows: np.ndarray) -> pa.Array:
        return self.text.group_names(self.text.group_key[rows])

    def sources(self, rows: np.ndarray) -> np.ndarray:
        return self.text.source[rows]


@dataclass(frozen=True)
class UncutBlock(Block):
    """Holds the text that heldouts had before a corpus step edited them. Its rows are only searched for near copies."""

    text: UncutText
    load: Task  # writes `text`


class _Gathered:
    """Declares a column of `FrozenText` that is read from all blocks as one array."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, heldouts: "FrozenHeldouts", owner: type) -> np.ndarray:
        parts = [getattr(block.text, self._name) for block in heldouts.blocks if block.count]
        return np.concatenate(parts, dtype=self._dtype) if parts else np.empty(0, self._dtype)


class FrozenHeldouts:
    """Gives the facts of every frozen row. Row n is document n of the corpus. A first build has no rows."""

    uid, record_uid, kept_uid = _Gathered(np.int64), _Gathered(np.int64), _Gathered(np.int64)
    family, split, small, source = _Gathered(np.int64), _Gathered(np.int8), _Gathered(bool), _Gathered(np.int16)
    truncated, length, bytes = _Gathered(bool), _Gathered(np.int32), _Gathered(np.int32)
    former_reason, similarity, joined = _Gathered(np.uint8), _Gathered(np.float64), _Gathered(bool)
    stored_row = _Gathered(np.int64)

    def __init__(
        self, table: Path | None = None, blocks: Sequence[HeldoutBlock] = (), uncut: UncutBlock | None = None
    ) -> None:
        self.table, self.blocks, self.uncut = table, blocks, uncut

    @property
    def count(self) -> int:
        return sum(block.count for block in self.blocks)

    @property
    def stored_blocks(self) -> list[HeldoutBlock | UncutBlock]:
        """Return the blocks that must be loaded and signed before dedup."""
        return [*self.blocks, *filter(None, [self.uncut])]

    @property
    def uncut_uids(self) -> np.ndarray:
        """Return the uid of the heldout that each row of `uncut` belongs to."""
        return self.uncut.text.uid if self.uncut else np.empty(0, np.int64)

    def leaders(self) -> np.ndarray:
        """Return the row of the document that holds each row's text: its own, unless it is a joined file."""
        leaders, joined = np.arange(self.count), self.joined
        leaders[joined] = positions_in(self.uid, self.kept_uid[joined])
        return leaders


def with_retired_sources(names: list[str], table: Path | None) -> list[str]:
    """Return the recipe's source `names`, followed by those that only the heldouts in `table` come from."""
    batches = read_batches(table, ["source"]) if table else ()
    return names + sorted({name for batch in batches for name in batch["source"].unique().to_pylist()} - set(names))


def open_heldouts(
    store: Store,
    continuation: Continuation,
    source_names: list[str],
    signatures_of: Callable[[CleanedText, bool], Signatures],
) -> FrozenHeldouts:
    """Name the entries of the heldouts that a build keeps. `signatures_of` is also told if the rows are tokens."""
    previous, table, repositories = continuation.previous, continuation.heldouts, continuation.joined_sources
    if not (previous and table):
        return FrozenHeldouts()
    checksums, blocks, uncut = release.read_checksums(previous.folder), [], None
    identity = [checksums[release.HELDOUTS], source_names, sorted(repositories.items())]
    for pretokenized in (False, True):
        text = store.entry(FrozenText, identity, pretokenized)
        load: Task = (load_frozen, text, table, pretokenized, source_names, repositories)
        blocks.append(HeldoutBlock(text, signatures_of(text, pretokenized), pretokenized, load))
    if checksum := checksums.get(release.UNCUT_HELDOUTS):
        uncut_text = store.entry(UncutText, "uncut", checksum)
        load = (load_uncut, uncut_text, previous.folder / release.UNCUT_HELDOUTS)
        uncut = UncutBlock(uncut_text, signatures_of(uncut_text, False), False, load)
    return FrozenHeldouts(table, blocks, uncut)
