"""Finds exact copies and then near copies among the documents that are still kept, and stores the verdicts."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.keys import look_up
from corpus_assets.kernels.similarity import FIXED, FREE, LINK_ONLY
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Draft, Entry
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.exact import SharedKeys, exact_copies, exact_links
from corpus_assets.stages.dedup.joined_clusters import JoinedClusters
from corpus_assets.stages.dedup.near import ABSENT, find_near
from corpus_assets.stages.dedup.preference import preference_by, with_first
from corpus_assets.stages.dedup.uids import Repeats

LINK_KINDS = ("same text", "same solution", "derived from", "near duplicate")
_NEAR_LINK = 3


class Twins(NamedTuple):
    """Lists removed documents, each with the document that it was removed for."""

    documents: np.ndarray
    twins: np.ndarray
    similarity: np.ndarray


class DuplicatesInfo(Info):
    uid_rounds: int  # of `Repeats`


class Duplicates(Entry[DuplicatesInfo]):
    """Holds each document's uid and its reason after dedup, with the twins and ties that were found."""

    kind = "duplicates"
    version = 4
    uid, reason = Column(), Column()  # per document
    linked = Column()  # per document: whether it takes part in families
    removed, twin, similarity = Column(), Column(), Column()  # per removed duplicate or relative, in order
    link, link_kind = Column(), Column()  # per tie between two documents
    # Per finished document: the record that it stands for, or -1; and the uid that this record would have on its own.
    record, record_uid = Column(), Column()
    survivor, cluster_size = Column(), Column()  # per document that has duplicates, in order
    # These number records, in 64 bits.
    recalled = Column()  # the dropped records that were given document numbers for takedowns and heldouts
    repeat_record, repeat_round, repeat_before = Column(), Column(), Column()

    @property
    def uid_repeats(self) -> Repeats:
        """Return what the uids of the records without a document number follow from."""
        return Repeats(self.info.uid_rounds, self.repeat_record, self.repeat_round, self.repeat_before)

    def cluster_sizes(self, documents: np.ndarray) -> np.ndarray:
        """Return how many documents each of these stands for: itself, and its removed duplicates."""
        sizes = np.ones(len(documents), np.int32)
        has_copies, places = look_up(self.survivor, documents)
        sizes[has_copies] = self.cluster_size[places]
        return sizes


def long_enough_to_link(context: Context, corpus: Corpus) -> np.ndarray:
    """Tell which documents have enough text that a copy of it ties two families together."""
    return corpus.gather(lambda block: block.text.text_chars >= context.recipe.families.link_min_chars, bool)


def find_duplicates(
    draft: Draft[DuplicatesInfo],
    context: Context,
    corpus: Corpus,
    keys: SharedKeys,
    reasons: np.ndarray,
    is_released: np.ndarray | None,
) -> list[Twins]:
    """Mark the duplicates in `reasons`, write the ties between documents to `draft`, and return the twins.

    The documents in the mask `is_released` survive before any others.
    """
    dedup, finished, removed = context.recipe.dedup, slice(corpus.first_record), []
    preference, long = preference_by(corpus, dedup.sort_keys), long_enough_to_link(context, corpus)
    if is_released is not None:
        preference = with_first(is_released, preference)
    linked = reasons == Reason.KEPT
    keys = keys.where(linked[keys.document])
    roles = np.where(linked, np.uint8(FREE), np.uint8(ABSENT))
    roles[finished][linked[finished]] = FIXED
    linked[finished] = False
    links, kinds = exact_links(keys.where(linked[keys.document]))
    draft.append(linked=linked, link=links, link_kind=kinds)
    if dedup.exact:
        copies, twins, same_text = exact_copies(keys, corpus.first_record, preference)
        reasons[copies] = Reason.EXACT_DUPLICATE
        # A copy by its solution has a text of its own, which may resemble others.
        roles[copies] = np.where(same_text | ~long[copies], ABSENT, LINK_ONLY)
        removed.append(Twins(copies, twins, np.ones(len(copies))))
    del keys
    if dedup.near:
        earlier = JoinedClusters.of(context.store, "dedup")
        near = find_near(context, corpus, dedup.near, roles, long & linked, preference, earlier)
        reasons[near.documents] = Reason.NEAR_DUPLICATE
        removed.append(Twins(near.documents, near.twins, near.similarity))
        draft.append(link=near.links, link_kind=np.full(len(near.links), _NEAR_LINK, np.uint8))
    return removed


def write_repeats(draft: Draft[DuplicatesInfo], repeats: Repeats) -> None:
    draft.append(repeat_record=repeats.record, repeat_round=repeats.round, repeat_before=repeats.before)
    draft.info = DuplicatesInfo(uid_rounds=repeats.rounds)


def write_verdicts(draft: Draft[DuplicatesInfo], reasons: np.ndarray, removed: list[Twins]) -> None:
    """Complete `draft` with each document's reason, the twins of those that were removed, and the clusters' sizes."""
    copies, twins, similarity = map(np.concatenate, zip(*removed, strict=True))
    order = np.argsort(copies)
    copies, twins = copies[order].astype(np.int32), twins[order].astype(np.int32)
    draft.append(reason=reasons, removed=copies, twin=twins, similarity=similarity[order])
    draft.append(**_clusters(copies, twins, reasons))


def _clusters(removed: np.ndarray, twins: np.ndarray, reasons: np.ndarray) -> dict[str, np.ndarray]:
    """Return each survivor that has duplicates, and the size of its cluster."""
    duplicates = np.isin(reasons[removed], [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    removed, twins = removed[duplicates], twins[duplicates]
    goes_too, places = look_up(removed, twins)  # the twin of an exact copy may itself be a near copy
    twins[goes_too] = twins[places]
    survivors, counts = np.unique(twins, return_counts=True)
    return {"survivor": survivors.astype(np.int32), "cluster_size": (counts + 1).astype(np.int32)}
