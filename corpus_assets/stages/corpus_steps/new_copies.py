"""Finds the documents that an edit has turned into exact copies, which `dedup.exact` promises that no release has."""

from collections.abc import Mapping

import numpy as np

from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import BlockChanges, Survivors


def find_new_copies(
    context: Context, before: Survivors, changes: Mapping[int, BlockChanges], reasons: np.ndarray
) -> np.ndarray:
    """Return the kept documents that `changes` make equal to one that they leave alone, or to an earlier one."""
    corpus = before.corpus
    keys, changed = _digests_before(context, before), np.zeros(corpus.count, bool)
    for number, entry in changes.items():
        edited = corpus.documents_in(number).start + np.flatnonzero(entry.edited)
        keys[edited], changed[edited] = entry.digest, entry.digest_changed
    compared = reasons == Reason.KEPT
    for number, rows, place in corpus.by_block(np.arange(corpus.first_record)):  # the files of joined heldouts
        compared[place] |= (reasons[place] == Reason.FORMER_MEMBER) & (before.texts[number].lengths(rows) > 0)
    order = np.concatenate([np.flatnonzero(compared & ~changed), np.flatnonzero(compared & changed)])
    copies = order[first_equal(keys[order]) != np.arange(len(order))]
    return np.sort(copies[changed[copies]])


def _digests_before(context: Context, before: Survivors) -> np.ndarray:
    """Return each document's digest. The stored one holds only for a record's text as it was cleaned."""
    corpus, stale = before.corpus, []
    keys = np.empty((corpus.count, 2), np.uint64)
    for number, (block, rows) in enumerate(corpus.ranges()):
        if block.pretokenized or (number in corpus.inputs and before.texts[number] is block.text):
            keys[rows] = block.text.text_digest
        else:
            stale.append(number)
    tasks = [(before.texts[number], context.sizes.batch_bytes) for number in stale]
    for task, found in context.as_done("Comparing edited texts", _digests_of, tasks):
        keys[corpus.documents_in(stale[task])] = found
    return keys


def _digests_of(text: Entry, batch_bytes: int) -> np.ndarray:
    return np.concatenate([digests(squeeze(texts)[0]) for _, texts in text.batches(batch_bytes)])
