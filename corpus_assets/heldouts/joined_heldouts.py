"""Frozen heldouts that are joined repositories. Dedup sees each of their files as a heldout, and then joins them."""

import numpy as np

from corpus_assets.heldouts.relatives import Twins
from corpus_assets.kernels.keys import positions_in
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason


def frozen_leaders(corpus: Corpus) -> np.ndarray:
    """For each frozen row, the row of the document that holds its text. That is itself, unless it was joined."""
    leaders = np.arange(corpus.frozen)
    joined = corpus.frozen_column(lambda frozen: frozen.joined, bool)
    leaders[joined] = positions_in(
        corpus.frozen_column(lambda frozen: frozen.uid, np.int64),
        corpus.frozen_column(lambda frozen: frozen.kept_uid, np.int64)[joined],
    )
    return leaders


def drop_with_excluded_files(leaders: np.ndarray, reasons: np.ndarray) -> None:
    """A heldout never changes, so one with an excluded file goes. Its other files stay out of train as relatives."""
    frozen = reasons[: len(leaders)]
    frozen[np.isin(leaders, leaders[frozen == Reason.EXCLUDED]) & (frozen == Reason.KEPT)] = Reason.HELDOUT_RELATIVE


def join_again(leaders: np.ndarray, record_of: np.ndarray, reasons: np.ndarray, removed: list[Twins]) -> Twins:
    """Lists the files' records as joined. In `removed`, a file that has no record gives way to its document."""
    files = np.flatnonzero((leaders != np.arange(len(leaders))) & (reasons[: len(leaders)] == Reason.KEPT))
    listed, unlisted = files[record_of[files] >= 0], files[record_of[files] < 0]
    reasons[files], reasons[record_of[listed]] = Reason.FORMER_MEMBER, Reason.JOINED
    for _, twins, _ in removed if len(unlisted) else ():
        lost = np.isin(twins, unlisted)
        twins[lost] = leaders[twins[lost]]
    return Twins(record_of[listed], leaders[listed], np.full(len(listed), np.nan))
