"""The global dedup step: uids, exclusions, relatives of frozen heldouts, exact copies, then near copies."""

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.joined_heldouts import drop_with_excluded_files, frozen_leaders, join_again
from corpus_assets.heldouts.relatives import Twins, find_records, remove_relatives, restore_reasons
from corpus_assets.heldouts.takedowns import Takedown, find_excluded
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import look_up, sum_by
from corpus_assets.kernels.similarity import FIXED, FREE, LINK_ONLY
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import CODES, Reason, reason_names
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.exact import exact_copies, exact_links, shared_keys
from corpus_assets.stages.dedup.near import ABSENT, find_near
from corpus_assets.stages.dedup.preference import preference_by
from corpus_assets.stages.dedup.uids import assign_uids

LINK_KINDS = ("same text", "same solution", "derived from", "near duplicate")
_NEAR_LINK = 3
EXCLUDED = "excluded"  # the entry's table of what `exclude` removed


class DuplicatesInfo(Info):
    reasons: list[int]  # the number of documents with each code


class Duplicates(Entry[DuplicatesInfo]):
    kind = "duplicates"
    version = 3
    uid, reason = Column(), Column()  # per document
    linked = Column()  # per document: whether it takes part in families
    removed, twin, similarity = Column(), Column(), Column()  # per removed duplicate or relative, in order
    link, link_kind = Column(), Column()  # per tie between two documents
    # Per frozen row: the input document that it stands for, or -1; and the uid that this record would have on its own.
    record, record_uid = Column(), Column()
    survivor, cluster_size = Column(), Column()  # per document that has duplicates, in order


def find_duplicates(
    entry: Duplicates, context: Context, corpus: Corpus, takedown: Takedown, unchanged: UnchangedFiles | None = None
) -> None:
    """Writes `entry`: each document's uid, and which are excluded, relatives of heldouts, or copies."""
    recipe = context.recipe
    reasons = corpus.gather(Block.reasons, np.uint8)
    if not (reasons == Reason.KEPT).any():
        raise CorpusError(nothing_left(context, reasons))
    preference = preference_by(corpus, recipe.dedup.sort_keys)
    with entry.create() as draft:
        uids = assign_uids(context, corpus)
        record_of, leaders = find_records(corpus, uids, unchanged), frozen_leaders(corpus)
        keys = shared_keys(context, corpus, recipe.families.link_min_chars)
        if takedown.named:
            excluded = find_excluded(context, corpus, takedown, uids, record_of, keys, unchanged)
            reasons[excluded.documents] = Reason.EXCLUDED
            drop_with_excluded_files(leaders, reasons)
            draft.append_table(EXCLUDED, excluded.table)
        stored = corpus.frozen_column(lambda frozen: frozen.record_uid, np.int64)
        draft.append(record_uid=np.where(record_of >= 0, uids[record_of], stored))
        uids[record_of[record_of >= 0]] = uids[: corpus.frozen][record_of >= 0]
        draft.append(uid=uids)
        removed = [restore_reasons(corpus, recipe.dedup, uids, record_of, reasons)]
        del uids
        long = corpus.gather(lambda block: block.text.text_chars >= recipe.families.link_min_chars, bool)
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
            copies, twins, same_text = exact_copies(keys, corpus.frozen, preference)
            reasons[copies] = Reason.EXACT_DUPLICATE
            # A copy by its solution has a text of its own, which may resemble others.
            roles[copies] = np.where(same_text | ~long[copies], ABSENT, LINK_ONLY)
            removed.append(Twins(copies, twins, np.ones(len(copies))))
        del keys
        if recipe.dedup.near:
            near = find_near(context, corpus, recipe.dedup.near, roles, long & linked, preference)
            reasons[near.documents] = Reason.NEAR_DUPLICATE
            removed.append(Twins(near.documents, near.twins, near.similarity))
            draft.append(link=near.links, link_kind=np.full(len(near.links), _NEAR_LINK, np.uint8))

        removed.append(join_again(leaders, record_of, reasons, removed))
        copies, twins, similarity = map(np.concatenate, zip(*removed, strict=True))
        order = np.argsort(copies)
        draft.append(
            removed=copies[order].astype(np.int32), twin=twins[order].astype(np.int32), similarity=similarity[order]
        )
        draft.append(**_clusters(copies[order], twins[order], reasons))
        draft.append(reason=reasons, linked=linked, record=record_of)
        draft.info = DuplicatesInfo(reasons=sum_by(reasons, None, CODES).tolist())


def _clusters(removed: np.ndarray, twins: np.ndarray, reasons: np.ndarray) -> dict[str, np.ndarray]:
    """Each survivor with duplicates, and their number with itself. The twin of an exact copy may be a near one."""
    duplicates = np.isin(reasons[removed], [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    removed, twins = removed[duplicates], twins[duplicates]
    goes_too, places = look_up(removed, twins)
    twins[goes_too] = twins[places]
    survivors, counts = np.unique(twins, return_counts=True)
    return {"survivor": survivors.astype(np.int32), "cluster_size": (counts + 1).astype(np.int32)}


def nothing_left(context: Context, reasons: np.ndarray) -> str:
    names = reason_names(context.recipe)
    counts = ", ".join(f"{count:,} {names[code]}" for code, count in enumerate(np.bincount(reasons)) if count and code)
    if context.recipe.pilot and not len(reasons):
        return "--sample: no record was drawn; raise the share, or check the sources' files"
    found = f"of {len(reasons):,} records: {counts}" if len(reasons) else "the input files hold no records"
    return f"no document is left to train on ({found}); check the sources' files and text, and the filters"
