"""Matches each frozen row with the input record that it came from, and gives that record the row's uid and fate."""

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.recipe.sections import Dedup
from corpus_assets.release.upgrade import UNKNOWN_RECORD
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.dedup.duplicates import Twins
from corpus_assets.stages.dedup.uids import format_1_uids


def find_records(
    corpus: Corpus, heldouts: FrozenHeldouts, uids: np.ndarray, unchanged: UnchangedFiles | None
) -> np.ndarray:
    """Return the document that is each frozen row's record, or -1 if the inputs no longer have it."""
    if not heldouts.count:
        return np.empty(0, np.int64)
    wanted, records = heldouts.record_uid, slice(corpus.first_record, None)
    found = positions_in(uids[records], wanted).astype(np.int64)
    if len(old := np.flatnonzero(wanted == UNKNOWN_RECORD)):
        by_old_uid = positions_in(format_1_uids(corpus)[records], uids[old])
        found[old] = np.where(np.isin(by_old_uid, found), -1, by_old_uid)
    found = np.where(found < 0, -1, found + corpus.first_record)
    if unchanged:
        # An excluded heldout stays listed at its old row, which another record may have by now.
        missing = np.flatnonzero((found < 0) & (heldouts.former_reason != Reason.EXCLUDED))
        by_row = corpus.documents_at(unchanged.records_of(uids[missing]))
        found[missing] = np.where(np.isin(by_row, found), -1, by_row)
    return found


def hand_over_uids(heldouts: FrozenHeldouts, uids: np.ndarray, record_of: np.ndarray) -> np.ndarray:
    """Give each record its frozen row's uid in `uids`. Return, by row, the uid that the record has on its own."""
    record_uids = np.where(record_of >= 0, uids[record_of], heldouts.record_uid)
    uids[record_of[record_of >= 0]] = heldouts.uid[record_of >= 0]
    return record_uids


def restore_reasons(heldouts: FrozenHeldouts, dedup: Dedup, record_of: np.ndarray, reasons: np.ndarray) -> Twins:
    """Give the records of the heldouts' families the reasons that they had. Return the twins of the duplicates."""
    rows = np.flatnonzero(record_of >= 0)
    rows = rows[reasons[record_of[rows]] != Reason.EXCLUDED]
    records, former = record_of[rows], heldouts.former_reason[rows]
    reasons[records] = former
    reasons[records[former == Reason.KEPT]] = Reason.STILL_HELD_OUT
    reasons[records[former == Reason.EXCLUDED]] = Reason.HELDOUT_RELATIVE  # `exclude` no longer names it
    reasons[records[reasons[rows] == Reason.HELDOUT_RELATIVE]] = Reason.HELDOUT_RELATIVE  # its document was dropped
    duplicates = np.isin(former, [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    copies, rows = records[duplicates], rows[duplicates]
    twins, similarity = positions_in(heldouts.uid, heldouts.kept_uid[rows]), heldouts.similarity[rows]
    # A twin from outside the family, or one that has left the inputs, may no longer survive; and `dedup` may differ.
    near_enough = similarity >= dedup.near.threshold if dedup.near else False
    holds = (twins >= 0) & np.where(reasons[copies] == Reason.EXACT_DUPLICATE, dedup.exact, near_enough)
    record = record_of[twins[holds]]
    stays = (record >= 0) & ~np.isin(reasons[record], [Reason.EXCLUDED, Reason.HELDOUT_RELATIVE])
    holds[holds] = (reasons[twins[holds]] == Reason.KEPT) | stays
    reasons[copies[~holds]] = Reason.HELDOUT_RELATIVE
    return Twins(copies[holds], twins[holds], similarity[holds])
