"""Keeps what is related to a frozen heldout out of train."""

from typing import NamedTuple

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.context import Context
from corpus_assets.dedup.exact import TEXT, SharedKeys
from corpus_assets.dedup.near import ABSENT, find_near
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.similarity import FIXED, PROBE


class Twins(NamedTuple):
    """Removed documents, each with the document that it was removed for."""

    documents: np.ndarray
    twins: np.ndarray
    similarity: np.ndarray


def recognize_members(corpus: Corpus, uids: np.ndarray, reasons: np.ndarray) -> tuple[np.ndarray, Twins]:
    """Finds the input records that were in the heldouts' families, and gives them the fate that they had.

    Returns, for each frozen row, its input record or -1; and the twins of those that were duplicates.
    """
    frozen = corpus.frozen
    found = positions_in(uids[:frozen], uids[frozen:])
    records = np.flatnonzero(found >= 0) + frozen
    rows = found[records - frozen]
    record_of = np.full(frozen, -1, np.int64)
    record_of[rows] = records

    former = corpus.frozen_column(lambda frozen: frozen.former_reason, np.uint8)[rows]
    reasons[records] = np.where(former == Reason.KEPT, Reason.STILL_HELD_OUT, former)
    duplicates = np.isin(former, [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    copies, rows = records[duplicates], rows[duplicates]
    twins = positions_in(uids, corpus.frozen_column(lambda frozen: frozen.kept_uid, np.int64)[rows])
    # A twin from outside the family, or one that has left the inputs, may no longer survive.
    holds = (twins >= 0) & (twins < frozen)
    holds[holds] = (reasons[twins[holds]] == Reason.KEPT) | (record_of[twins[holds]] >= 0)
    reasons[copies[~holds]] = Reason.HELDOUT_RELATIVE
    similarity = corpus.frozen_column(lambda frozen: frozen.similarity, np.float64)[rows]
    return record_of, Twins(copies[holds], twins[holds], similarity[holds])


def remove_relatives(
    context: Context, corpus: Corpus, keys: SharedKeys, long: np.ndarray, record_of: np.ndarray, reasons: np.ndarray
) -> Twins:
    """Removes what is directly tied to a member of a heldout's family. It ties nothing further to them."""
    member = np.zeros(corpus.count, bool)
    member[: corpus.frozen] = member[record_of[record_of >= 0]] = True
    members = np.flatnonzero(member)
    relative_of = np.full(corpus.count, -1, np.int32)
    similarity = np.full(corpus.count, np.nan, np.float32)

    groups = corpus.groups()
    grouped = members[groups[members] != 0]
    found = positions_in(groups[grouped], groups)
    relative_of[found >= 0] = grouped[found[found >= 0]]

    # A short text ties no families, but a heldout's own text must not reach train, as it would when its row shifts.
    own_text = (keys.kind == TEXT) & (keys.document < corpus.frozen)
    own_text[own_text] = reasons[keys.document[own_text]] == Reason.KEPT
    if context.recipe.dedup.exact:  # which removes the copies of a heldout whose record is still there
        own_text[own_text] = record_of[keys.document[own_text]] < 0
    held = keys.where((member[keys.document] & keys.long) | own_text)
    found = positions_in(held.key.astype(np.int64), keys.key.astype(np.int64))
    found[~keys.long & (keys.kind != TEXT)] = -1
    relative_of[keys.document[found >= 0]] = held.document[found[found >= 0]]
    # A removed member's text is not stored, so a record with that text stands in for it.
    stands_in = member.copy()
    member_texts = held.key[held.kind == TEXT]
    stands_in[keys.document[(keys.kind == TEXT) & np.isin(keys.key, member_texts)]] = True

    candidate = (reasons == Reason.KEPT) & ~member
    if near := context.recipe.dedup.near:
        roles = np.full(corpus.count, ABSENT, np.uint8)
        roles[candidate & long & (relative_of < 0)] = PROBE
        if (roles == PROBE).any():
            roles[stands_in & long] = FIXED
            result = find_near(context, corpus, near, roles, long)
            relative_of[result.documents], similarity[result.documents] = result.twins, result.similarity
    relatives = np.flatnonzero(candidate & (relative_of >= 0))
    reasons[relatives] = Reason.HELDOUT_RELATIVE
    return Twins(relatives, relative_of[relatives], similarity[relatives].astype(np.float64))
