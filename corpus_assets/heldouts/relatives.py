"""Keeps what is related to a frozen heldout out of train."""

from typing import NamedTuple

import numpy as np

from corpus_assets.heldouts.probes import near_copies
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.similarity import FIXED, PROBE
from corpus_assets.recipe.sections import Dedup
from corpus_assets.release.group_keys import scoped_keys
from corpus_assets.release.upgrade import UNKNOWN_RECORD
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.exact import SharedKeys
from corpus_assets.stages.dedup.near import ABSENT
from corpus_assets.stages.dedup.uids import format_1_uids


class Twins(NamedTuple):
    """Removed documents, each with the document that it was removed for."""

    documents: np.ndarray
    twins: np.ndarray
    similarity: np.ndarray


def find_records(corpus: Corpus, uids: np.ndarray, unchanged: UnchangedFiles | None) -> np.ndarray:
    """For each frozen row, the input document that is its record, or -1."""
    if not corpus.frozen:
        return np.empty(0, np.int64)
    wanted = corpus.frozen_column(lambda frozen: frozen.record_uid, np.int64)
    found = positions_in(uids[corpus.frozen :], wanted).astype(np.int64)
    if len(old := np.flatnonzero(wanted == UNKNOWN_RECORD)):
        by_old_uid = positions_in(format_1_uids(corpus)[corpus.frozen :], uids[old])
        found[old] = np.where(np.isin(by_old_uid, found), -1, by_old_uid)
    found = np.where(found < 0, -1, found + corpus.frozen)
    if unchanged:
        # An excluded heldout stays listed at its old row, which another record may have by now.
        listed = corpus.frozen_column(lambda frozen: frozen.former_reason, np.uint8) != Reason.EXCLUDED
        missing = np.flatnonzero((found < 0) & listed)
        by_row = unchanged.documents_of(uids[missing])
        found[missing] = np.where(np.isin(by_row, found), -1, by_row)
    return found


def restore_reasons(
    corpus: Corpus, dedup: Dedup, uids: np.ndarray, record_of: np.ndarray, reasons: np.ndarray
) -> Twins:
    """Gives the records of the heldouts' families the reasons that they had, and gives the twins of the duplicates."""
    rows = np.flatnonzero(record_of >= 0)
    rows = rows[reasons[record_of[rows]] != Reason.EXCLUDED]
    records, former = record_of[rows], corpus.frozen_column(lambda frozen: frozen.former_reason, np.uint8)[rows]
    reasons[records] = former
    reasons[records[former == Reason.KEPT]] = Reason.STILL_HELD_OUT
    reasons[records[former == Reason.EXCLUDED]] = Reason.HELDOUT_RELATIVE  # `exclude` no longer names it
    reasons[records[reasons[rows] == Reason.HELDOUT_RELATIVE]] = Reason.HELDOUT_RELATIVE  # its document was dropped
    duplicates = np.isin(former, [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    copies, rows = records[duplicates], rows[duplicates]
    twins = positions_in(uids[: corpus.frozen], corpus.frozen_column(lambda frozen: frozen.kept_uid, np.int64)[rows])
    similarity = corpus.frozen_column(lambda frozen: frozen.similarity, np.float64)[rows]
    # A twin from outside the family, or one that has left the inputs, may no longer survive; and `dedup` may differ.
    near_enough = similarity >= dedup.near.threshold if dedup.near else False
    holds = (twins >= 0) & np.where(reasons[copies] == Reason.EXACT_DUPLICATE, dedup.exact, near_enough)
    record = record_of[twins[holds]]
    stays = (record >= 0) & ~np.isin(reasons[record], [Reason.EXCLUDED, Reason.HELDOUT_RELATIVE])
    holds[holds] = (reasons[twins[holds]] == Reason.KEPT) | stays
    reasons[copies[~holds]] = Reason.HELDOUT_RELATIVE
    return Twins(copies[holds], twins[holds], similarity[holds])


def _group_relatives(context: Context, corpus: Corpus, members: np.ndarray) -> np.ndarray:
    """For each document, a member that has its group, or -1."""
    scopes = [source.group_scope for source in context.recipe.sources]
    shared = corpus.gather(lambda block: block.text.group, np.int64)[members]
    members, shared, sources = members[shared != 0], shared[shared != 0], corpus.sources()[members[shared != 0]]
    # A source that has left may be back under another name, so its groups count in every scope.
    holders, keys = [], []
    for scope in dict.fromkeys(scopes):
        own = (sources >= len(scopes)) | np.isin(sources, [code for code, its in enumerate(scopes) if its == scope])
        holders.append(members[own])
        keys.append(scoped_keys(shared[own], scope))
    return np.append(np.concatenate(holders), -1)[positions_in(np.concatenate(keys), corpus.groups())].astype(np.int32)


def remove_relatives(
    context: Context, corpus: Corpus, keys: SharedKeys, long: np.ndarray, record_of: np.ndarray, reasons: np.ndarray
) -> Twins:
    """Removes what is directly tied to a member of a heldout's family. It ties nothing further to them."""
    member = np.zeros(corpus.count, bool)
    member[: corpus.frozen] = member[record_of[record_of >= 0]] = True
    relative_of = _group_relatives(context, corpus, np.flatnonzero(member))
    similarity = np.full(corpus.count, np.nan, np.float32)

    # A short text ties no families, but a heldout's own text must not reach train.
    frozen_kept = (keys.document < corpus.frozen) & (reasons[keys.document] == Reason.KEPT)
    own_text = keys.is_text & (frozen_kept | (reasons[keys.document] == Reason.STILL_HELD_OUT))
    if context.recipe.dedup.exact:  # which removes the copies of a heldout whose record is still there
        frozen_kept[frozen_kept] = record_of[keys.document[frozen_kept]] >= 0
        own_text &= ~np.isin(keys.key, keys.key[frozen_kept & keys.is_text])
    held = keys.where((member[keys.document] & keys.long) | own_text)
    found = positions_in(held.key.astype(np.int64), keys.key.astype(np.int64))
    found[~keys.long & ~keys.is_text] = -1
    relative_of[keys.document[found >= 0]] = held.document[found[found >= 0]]

    # A removed member's text is not stored, and a heldout's may be cleaned otherwise now, so equal records stand in.
    stands_in = member.copy()
    stands_in[keys.document[keys.is_text & np.isin(keys.key, held.key[held.is_text])]] = True
    candidate = (reasons == Reason.KEPT) & ~member
    if corpus.near:
        roles = np.full(corpus.count, ABSENT, np.uint8)
        roles[candidate & long & (relative_of < 0)] = PROBE
        if (roles == PROBE).any():
            roles[stands_in & long] = FIXED
            result = near_copies(context, corpus, corpus.near, roles)
            relative_of[result.documents], similarity[result.documents] = result.twins, result.similarity

    relatives = np.flatnonzero(candidate & (relative_of >= 0))
    reasons[relatives] = Reason.HELDOUT_RELATIVE
    return Twins(relatives, relative_of[relatives], similarity[relatives].astype(np.float64))
