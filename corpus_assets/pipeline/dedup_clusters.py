"""Decides which records survive dedup: assigns uids, applies takedowns, protects heldouts, and finds duplicates."""

from collections.abc import Callable

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.joined_heldouts import join_again
from corpus_assets.heldouts.named_documents import Takedown
from corpus_assets.heldouts.recall import records_to_recall
from corpus_assets.heldouts.records import find_records, hand_over_uids, restore_reasons
from corpus_assets.heldouts.relatives import remove_relatives
from corpus_assets.heldouts.released_uids import released_uids
from corpus_assets.heldouts.takedowns import EXCLUDED_TABLE, SIGNATURES_TABLE, apply_takedown
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason, cleaning_reason_names, nothing_left
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates, find_duplicates, write_repeats, write_verdicts
from corpus_assets.stages.dedup.exact import shared_keys
from corpus_assets.stages.dedup.uids import assign_uids, find_repeats


def deduplicate(
    entry: Duplicates,
    context: Context,
    corpus: Corpus,
    heldouts: FrozenHeldouts,
    takedown: Takedown,
    unchanged: UnchangedFiles | None = None,
    recall: Callable[[np.ndarray], Corpus] | None = None,
    released: ReleaseFolder | None = None,
) -> None:
    """Write `entry`: each document's uid, and whether it is excluded, a heldout's relative, or a duplicate.

    `recall` returns the corpus in which some more records have document numbers. The documents of the release
    `released` survive before their duplicates.
    """
    recipe, repeats, recalled = context.recipe, find_repeats(context, corpus), np.empty(0, np.int64)
    if recall:
        recalled = records_to_recall(context, corpus, repeats, heldouts, takedown, unchanged)
        corpus = recall(recalled)
    reasons = corpus.reasons()
    if not (reasons == Reason.KEPT).any():
        raise nothing_left(recipe, corpus.count_records(reasons), cleaning_reason_names(recipe))
    with entry.create() as draft:
        draft.append(recalled=recalled)
        write_repeats(draft, repeats)
        uids = assign_uids(context, corpus, repeats, heldouts.uid)
        keys = shared_keys(context, corpus, recipe.families.link_min_chars)
        record_of = find_records(corpus, heldouts, uids, unchanged)
        if takedown.named:
            excluded = apply_takedown(context, corpus, heldouts, takedown, uids, record_of, keys, unchanged, reasons)
            draft.append_table(EXCLUDED_TABLE, excluded.documents)
            draft.append_table(SIGNATURES_TABLE, excluded.signatures)
        draft.append(record=record_of, record_uid=hand_over_uids(heldouts, uids, record_of))
        draft.append(uid=uids)
        is_released = None
        if released:
            is_released = positions_in(released_uids(released, "dedup.keep_released"), uids) >= 0
            is_released[: corpus.first_record] = True
        del uids
        removed = [restore_reasons(heldouts, recipe.dedup, record_of, reasons)]
        if heldouts.count:
            removed.append(remove_relatives(context, corpus, heldouts, keys, record_of, reasons))
        removed += find_duplicates(draft, context, corpus, keys, reasons, is_released)
        removed.append(join_again(heldouts, record_of, reasons, removed))
        write_verdicts(draft, reasons, removed)
