"""Handles frozen heldouts that are joined repositories. Dedup sees each file as a heldout, and then they are joined."""

from dataclasses import replace

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.frozen_text import DOCUMENTS, FrozenText
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import BlockChanges, Survivors
from corpus_assets.stages.dedup.duplicates import Twins


def drop_with_excluded_files(heldouts: FrozenHeldouts, reasons: np.ndarray) -> None:
    """Remove each heldout that has an excluded file, since a heldout never changes. Its other files are relatives."""
    leaders, frozen = heldouts.leaders(), reasons[: heldouts.count]
    frozen[np.isin(leaders, leaders[frozen == Reason.EXCLUDED]) & (frozen == Reason.KEPT)] = Reason.HELDOUT_RELATIVE


def join_again(heldouts: FrozenHeldouts, record_of: np.ndarray, reasons: np.ndarray, removed: list[Twins]) -> Twins:
    """Mark the records of the heldouts' files as joined, and return their documents as their twins.

    Where `removed` names as a twin a file that has no record, its document takes its place.
    """
    leaders = heldouts.leaders()
    files = np.flatnonzero((leaders != np.arange(len(leaders))) & (reasons[: len(leaders)] == Reason.KEPT))
    listed, unlisted = files[record_of[files] >= 0], files[record_of[files] < 0]
    reasons[files], reasons[record_of[listed]] = Reason.FORMER_MEMBER, Reason.JOINED
    for _, twins, _ in removed if len(unlisted) else ():
        lost = np.isin(twins, unlisted)
        twins[lost] = leaders[twins[lost]]
    return Twins(record_of[listed], leaders[listed], np.full(len(listed), np.nan))


class RestoringPass:
    """Is the `Pass` that gives joined heldouts the text that they were released with, in the place of their files'."""

    def __init__(self, context: Context, heldouts: FrozenHeldouts, before: Survivors) -> None:
        self._context, self._before = context, before
        self._restored = {
            number: (context.store.entry(BlockChanges, "restored", block.text.key), block.text)
            for number, block in enumerate(block for block in heldouts.blocks if block.count)
            if block.text.in_repository.any()
        }

    @property
    def after(self) -> Survivors:
        texts = list(self._before.texts)
        for number, (entry, _) in self._restored.items():
            texts[number] = entry
        return replace(self._before, texts=texts)

    def ready(self) -> bool:
        return all(entry.ready() for entry, _ in self._restored.values())

    def run(self) -> None:
        self._context.run("Restoring joined heldouts", _restore, self._restored.values())


def _restore(entry: BlockChanges, frozen: FrozenText) -> None:
    with entry.create() as draft:
        for table in frozen.tables(DOCUMENTS):
            draft.append_rows(Ragged.from_strings(table["text"].combine_chunks()))
        draft.append(source=frozen.source)  # which decides each row's markers when it is encoded
