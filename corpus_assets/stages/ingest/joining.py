"""Implements a source's `join`, which merges each run of consecutive short records into one document."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.recipe.sources import Join

if TYPE_CHECKING:
    from corpus_assets.stages.ingest.documents import DocumentBatch


def with_runs_joined(
    batches: Iterable["DocumentBatch"], settings: Join, group: str | None
) -> Iterator["DocumentBatch"]:
    """Yield the batches with each run's text moved into its first row, and its other rows marked as `joined`.

    A run ends with the archive member, where the label `group` changes, and at a record of over `max_chars`. Empty and
    unreadable records are passed over. A batch is held back while its last run may continue in the next one.
    """
    held: list[DocumentBatch] = []
    tails: list[np.ndarray] = []  # the text that later batches add to the last run of `held[0]`
    runs = _Runs(settings)
    for batch in batches:
        texts = batch.payload.emptied(np.isin(np.arange(len(batch.payload)), [*batch.problems, *batch.skipped]))
        rows = np.flatnonzero(texts.lengths)
        strings = texts.take(rows).strings()
        groups = (batch.labels[group].take(rows) if group is not None else texts.take(rows[:0])).strings()
        follows = runs.continued_by(strings, groups, batch.members[0].member if batch.members else "")
        before, nothing = (pa.scalar(text, strings.type) for text in (settings.separator, ""))
        parts = Ragged.from_strings(pc.binary_join_element_wise(pc.if_else(follows, before, nothing), strings, nothing))
        edges, lengths = np.append(parts.offsets[:-1][~follows], len(parts.values)), np.zeros(len(texts), np.int64)
        lengths[rows[~follows]] = np.diff(edges)
        batch.payload, batch.joined = Ragged(parts.values[edges[0] :], offsets_from(lengths)), rows[follows].tolist()
        tails.append(parts.values[: edges[0]])
        if not follows.all() or not runs.is_open:
            yield from _completed(held, tails)
        held.append(batch)
        if not runs.is_open:
            yield from _completed(held, tails)
    yield from _completed(held, tails)


class _Runs:
    """Tracks the current run of records across batches."""

    def __init__(self, settings: Join) -> None:
        self._settings = settings
        self._key: tuple[str, str | None] | None = None  # the last run's member and group, unless it has ended
        self._count = 0

    @property
    def is_open(self) -> bool:
        return self._key is not None

    def continued_by(self, texts: pa.Array, groups: pa.Array, member: str) -> np.ndarray:
        """Return a mask of the records that continue the previous run. `groups` is empty if the source has none."""
        if not len(texts):
            return np.zeros(0, bool)
        first, last = ((member, groups[row].as_py() if len(groups) else None) for row in (0, -1))
        short = pc.utf8_length(texts).to_numpy() <= (self._settings.max_chars or np.inf)
        fits = short & np.append(self._key == first, short[:-1])
        if len(groups):
            fits[1:] &= pc.equal(groups[1:], groups[:-1]).to_numpy(zero_copy_only=False)
        numbers = np.arange(len(texts))
        places = (numbers - np.maximum.accumulate(np.where(fits, -self._count, numbers))) % self._settings.entries
        self._count = int(places[-1]) + 1
        self._key = last if short[-1] and self._count < self._settings.entries else None
        return places > 0


def _completed(held: list["DocumentBatch"], tails: list[np.ndarray]) -> Iterator["DocumentBatch"]:
    """Finish the joined document that ends `held[0]` with the text in `tails`, yield the batches, and empty both."""
    if held and (added := sum(map(len, tails))):
        values, offsets = held[0].payload.values, held[0].payload.offsets
        held[0].payload = Ragged(np.concatenate([values, *tails]), offsets + added * (offsets == len(values)))
    tails.clear()
    while held:
        yield held.pop(0)
