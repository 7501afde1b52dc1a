"""Finds the documents that an edit has turned into exact copies, which `dedup.exact` promises that no release has."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corpus_assets.kernels.keys import first_equal, repeated
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.released_forms import ReleasedForms
from corpus_assets.stages.corpus_steps.survivors import BlockChanges, Survivors
from corpus_assets.stages.dedup.preference import preference_by


def find_new_copies(
    context: Context, before: Survivors, changes: Mapping[int, BlockChanges], reasons: np.ndarray
) -> np.ndarray:
    """Return the kept documents to remove, so that none that `changes` edit is equal to another.

    Of equal ones the first by `dedup.prefer` stays. Without that key, one that was left alone stays, or else the first.
    """
    corpus, sort_keys = before.corpus, context.recipe.dedup.sort_keys
    keys, _ = ReleasedForms(context, replace(before, file_texts=before.texts)).keys()
    changed = np.zeros(corpus.count, bool)
    for number, entry in changes.items():
        edited = corpus.documents_in(number).start + np.flatnonzero(entry.edited)
        keys[edited], changed[edited] = entry.digest, entry.digest_changed
    compared = reasons == Reason.KEPT
    for number, rows, place in corpus.by_block(np.arange(corpus.first_record)):  # the files of joined heldouts
        compared[place] |= (reasons[place] == Reason.FORMER_MEMBER) & (before.texts[number].lengths(rows) > 0)
    documents = np.flatnonzero(compared)
    first = first_equal(keys[documents])
    documents = documents[repeated(first) & np.isin(first, first[changed[documents]])]
    order = preference_by(corpus, sort_keys)(documents) if sort_keys else np.argsort(changed[documents], kind="stable")
    copies = documents[order][first_equal(keys[documents[order]]) != np.arange(len(order))]
    return np.sort(copies[(copies >= corpus.first_record) & (changed[copies] | bool(sort_keys))])
