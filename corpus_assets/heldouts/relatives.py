"""Keeps what is related to a frozen heldout out of train."""

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.probes import near_copies
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.similarity import FIXED, PROBE
from corpus_assets.release.group_keys import scoped_keys
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Twins, long_enough_to_link
from corpus_assets.stages.dedup.exact import SharedKeys
from corpus_assets.stages.dedup.near import ABSENT


def _group_relatives(context: Context, corpus: Corpus, members: np.ndarray) -> np.ndarray:
    """Return for each document one of `members` that has its group, or -1."""
    scopes = [source.group_scope for source in context.recipe.sources]
    shared = corpus.gather(lambda block: block.text.group, np.int64)[members]
    members, shared, sources = members[shared != 0], shared[shared != 0], corpus.sources()[members[shared != 0]]
    # A source that has left may be back under another name, so its groups count in every scope.
    holders, keys = [], []
    for scope in dict.fromkeys(scopes):
        codes = [code for code, source_scope in enumerate(scopes) if source_scope == scope]
        in_scope = (sources >= len(scopes)) | np.isin(sources, codes)
        holders.append(members[in_scope])
        keys.append(scoped_keys(shared[in_scope], scope))
    return np.append(np.concatenate(holders), -1)[positions_in(np.concatenate(keys), corpus.groups())].astype(np.int32)


def remove_relatives(
    context: Context,
    corpus: Corpus,
    heldouts: FrozenHeldouts,
    keys: SharedKeys,
    record_of: np.ndarray,
    reasons: np.ndarray,
) -> Twins:
    """Mark in `reasons` each record that is directly tied to a member of a heldout's family. Return those ties."""
    member, long = np.zeros(corpus.count, bool), long_enough_to_link(context, corpus)
    member[: heldouts.count] = member[record_of[record_of >= 0]] = True
    relative_of = _group_relatives(context, corpus, np.flatnonzero(member))
    similarity = np.full(corpus.count, np.nan, np.float32)

    # A short text ties no families, but a heldout's own text must not reach train.
    frozen_kept = (keys.document < heldouts.count) & (reasons[keys.document] == Reason.KEPT)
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
            result = near_copies(context, corpus, heldouts, corpus.near, roles)
            relative_of[result.documents], similarity[result.documents] = result.twins, result.similarity

    relatives = np.flatnonzero(candidate & (relative_of >= 0))
    reasons[relatives] = Reason.HELDOUT_RELATIVE
    return Twins(relatives, relative_of[relatives], similarity[relatives].astype(np.float64))
