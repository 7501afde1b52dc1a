"""The global dedup step: uids, relatives of frozen heldouts, exact copies, then near copies."""

from typing import Self

import numpy as np

from corpus_assets.cleaning.corpus import Block, Corpus
from corpus_assets.cleaning.reasons import CODES, Reason, reason_names
from corpus_assets.context import Context
from corpus_assets.dedup.exact import exact_copies, exact_links, shared_keys
from corpus_assets.dedup.near import ABSENT, find_near
from corpus_assets.dedup.relatives import Twins, recognize_members, remove_relatives
from corpus_assets.dedup.uids import assign_uids
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import sum_by
from corpus_assets.kernels.similarity import FIXED, FREE, LINK_ONLY
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry

LINK_KINDS = ("same text", "same solution", "derived from", "near duplicate")
_NEAR_LINK = 3


class DuplicatesInfo(Info):
    reasons: list[int]  # the number of documents with each code


class Duplicates(Entry[DuplicatesInfo]):
    kind = "duplicates"
    uid, reason = Column(), Column()  # per document
    linked = Column()  # per document: whether it takes part in families
    removed, twin, similarity = Column(), Column(), Column()  # per removed duplicate or relative, in order
    link, link_kind = Column(), Column()  # per tie between two documents
    record = Column()  # per frozen row: the input document that it stands for, or -1

    @classmethod
    def of(cls, context: Context, corpus: Corpus) -> Self:
        recipe = context.recipe
        return context.store.entry(cls, corpus.key, recipe.dedup.exact, recipe.dedup.near, recipe.families)


def find_duplicates(entry: Duplicates, context: Context, corpus: Corpus) -> None:
    """Writes `entry`: each document's uid, and which documents go as relatives of heldouts or as copies."""
    recipe = context.recipe
    reasons = corpus.gather(Block.reasons, np.uint8)
    if not (reasons == Reason.KEPT).any():
        raise CorpusError(nothing_left(context, reasons))
    with entry.create() as draft:
        uids = assign_uids(corpus)
        draft.append(uid=uids)
        record_of, restored = (
            recognize_members(corpus, uids, reasons) if corpus.frozen else (np.empty(0, np.int64), None)
        )
        del uids
        removed = [restored or Twins(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
        keys = shared_keys(corpus, recipe.families.link_min_chars)
        long = corpus.gather(lambda block: block.text.text_chars, np.uint32) >= recipe.families.link_min_chars
        if corpus.frozen:
            removed.append(remove_relatives(context, corpus, keys, long, record_of, reasons))

        linked = reasons == Reason.KEPT
        keys = keys.where(linked[keys.document])
        roles = np.where(linked, np.uint8(FREE), np.uint8(ABSENT))
        roles[: corpus.frozen][linked[: corpus.frozen]] = FIXED
        linked[: corpus.frozen] = False
        links, kinds = exact_links(keys.where(linked[keys.document]))
        draft.append(link=links, link_kind=kinds)
        if recipe.dedup.exact:
            copies, twins, same_text = exact_copies(keys)
            reasons[copies] = Reason.EXACT_DUPLICATE
            # A copy by its solution has a text of its own, which may resemble others.
            roles[copies] = np.where(same_text | ~long[copies], ABSENT, LINK_ONLY)
            removed.append(Twins(copies, twins, np.ones(len(copies))))
        del keys
        if recipe.dedup.near:
            near = find_near(context, corpus, recipe.dedup.near, roles, long & linked)
            reasons[near.documents] = Reason.NEAR_DUPLICATE
            removed.append(Twins(near.documents, near.twins, near.similarity))
            draft.append(link=near.links, link_kind=np.full(len(near.links), _NEAR_LINK, np.uint8))

        copies, twins, similarity = map(np.concatenate, zip(*removed, strict=True))
        order = np.argsort(copies)
        draft.append(
            removed=copies[order].astype(np.int32), twin=twins[order].astype(np.int32), similarity=similarity[order]
        )
        draft.append(reason=reasons, linked=linked, record=record_of)
        draft.info = DuplicatesInfo(reasons=sum_by(reasons, None, CODES).tolist())


def nothing_left(context: Context, reasons: np.ndarray) -> str:
    names = reason_names(context.recipe)
    counts = ", ".join(f"{count:,} {names[code]}" for code, count in enumerate(np.bincount(reasons)) if count and code)
    found = f"of {len(reasons):,} records: {counts}" if len(reasons) else "the input files hold no records"
    return f"no document is left to train on ({found}); check the sources' files and text, and the filters"
