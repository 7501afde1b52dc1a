"""Line dedup: cuts each line or paragraph that `min_documents` of the surviving documents have, from all of them.

Each batch's counts go to disk sorted by hash, and are added up by ranges of hashes, each of which fits in memory.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corpus_assets.heldouts.joined_heldouts import frozen_leaders
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.keys import first_equal, look_up, sum_by
from corpus_assets.kernels.lexer import as_sets, squeeze
from corpus_assets.kernels.passages import Passages, find_passages, without_passages
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections import Lines
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import CutInfo, CutText, FinalText
from corpus_assets.stages.dedup.duplicates import Duplicates

_MEMORY_PER_HASH = 64  # while a range is added up


class _Counts(Entry[Info]):
    """A row for each batch: its distinct hashes, sorted. `documents` has the count of each."""

    documents = Column()


class _Frequent(Entry[Info]):
    hashes = Column()  # sorted


class _Digests(Entry[Info]):
    digest = Column()  # of each document once it is cut


@dataclass(frozen=True)
class _Job:
    text: CleanedText
    duplicates: Duplicates
    rows: slice
    settings: Lines
    batch_bytes: int

    def batches(self, *reasons: Reason) -> Iterator[tuple[slice, Ragged]]:
        """The rows of each batch within the block, and the text of those that have one of `reasons` after dedup."""
        for first, texts in self.text.batches(self.batch_bytes):
            rows = slice(first, first + len(texts))
            yield rows, texts.emptied(~np.isin(self.reasons(rows), reasons))

    def reasons(self, rows: slice) -> np.ndarray:
        return self.duplicates.reason[self.rows][rows]

    def passages(self, texts: Ragged) -> Passages:
        return find_passages(texts, self.settings.unit == "paragraph", self.settings.min_chars)


def texts_without_lines(context: Context, corpus: Corpus, duplicates: Duplicates) -> list[FinalText]:
    """For each block, the entry that holds its text once `cut_lines` has run."""
    settings = context.recipe.dedup.lines
    return [
        context.store.entry(CutText, duplicates.key, [settings], number)
        if settings and _is_cut(block, context.recipe, settings)
        else block.text
        for number, block in enumerate(corpus.blocks)
    ]


def _is_cut(block: Block, recipe: Recipe, settings: Lines) -> bool:
    if block.piece is None or block.pretokenized or not block.count or recipe.has_chat_markers(block.piece.source):
        return False
    return settings.sources is None or block.piece.source.name in settings.sources


def cut_lines(context: Context, corpus: Corpus, duplicates: Duplicates) -> None:
    """Writes those of the `texts_without_lines` that are missing."""
    settings, results = context.recipe.dedup.lines, texts_without_lines(context, corpus, duplicates)
    if settings is None or all(entry.ready() for entry in results):
        return
    jobs = {
        result: _Job(block.text, duplicates, rows, settings, context.sizes.batch_bytes)
        for result, (block, rows) in zip(results, corpus.ranges(), strict=True)
        if isinstance(result, CutText)
    }
    context.store.clear_scratch()
    frequent = _frequent_passages(context, list(jobs.values()), settings.min_documents)
    copies = np.zeros(len(duplicates.reason), bool)
    if context.recipe.dedup.exact:
        copies = _new_copies(context, corpus, duplicates, list(jobs.values()), frequent)
    tasks = [(result, job, frequent, copies[job.rows]) for result, job in jobs.items() if not result.ready()]
    context.run("Cutting lines", _write, tasks)
    context.store.clear_scratch()


def _frequent_passages(context: Context, jobs: list[_Job], min_documents: int) -> _Frequent:
    counts = [context.store.entry(_Counts, "line counts", number) for number in range(len(jobs))]
    total = sum(context.run("Counting lines", _count, zip(counts, jobs, strict=True)))
    ranges = total * _MEMORY_PER_HASH // context.sizes.run_bytes + 1
    edges = [2**64 * number // ranges for number in range(ranges + 1)]
    parts = [context.store.entry(_Frequent, "frequent lines", number) for number in range(ranges)]
    bounds = zip(parts, itertools.pairwise(edges), strict=True)
    tasks = [(part, counts, low, end - 1, min_documents) for part, (low, end) in bounds]
    context.run("Adding up lines", _add_up, tasks)
    frequent = context.store.entry(_Frequent, "frequent lines")
    with frequent.create() as draft:
        for part in parts:
            draft.append(hashes=part.hashes)
    return frequent


def _count(entry: _Counts, job: _Job) -> int:
    written = 0
    with entry.create() as draft:
        # The records of frozen heldouts count, as they did in the build that held them out.
        for _, texts in job.batches(Reason.KEPT, Reason.STILL_HELD_OUT, Reason.JOINED):
            hashes, documents = np.unique(as_sets(job.passages(texts).hashes).values, return_counts=True)
            draft.append_rows(Ragged(hashes, np.array([0, len(hashes)])))
            draft.append(documents=documents)
            written += len(hashes)
    return written


def _add_up(entry: _Frequent, counts: list[_Counts], low: int, high: int, min_documents: int) -> None:
    hashes, documents = [], []
    for block in counts:
        values, own_documents = block.values, block.documents
        for start, end in itertools.pairwise(block.offsets):
            run = values[start:end]
            within = slice(start + run.searchsorted(np.uint64(low)), start + run.searchsorted(np.uint64(high), "right"))
            hashes.append(values[within].copy())
            documents.append(own_documents[within].copy())
    distinct, places = np.unique(np.concatenate(hashes), return_inverse=True)
    with entry.create() as draft:
        draft.append(hashes=distinct[sum_by(places, np.concatenate(documents), len(distinct)) >= min_documents])


def _cut_batches(job: _Job, frequent: _Frequent) -> Iterator[tuple[slice, int, Ragged]]:
    """Each batch's rows, its size before the cut, and its text after it."""
    for rows, texts in job.batches(Reason.KEPT):
        passages = job.passages(texts)
        repeated, _ = look_up(frequent.hashes, passages.hashes.values)
        yield rows, len(texts.values), without_passages(texts, passages.places[repeated])


def _new_copies(
    context: Context, corpus: Corpus, duplicates: Duplicates, jobs: list[_Job], frequent: _Frequent
) -> np.ndarray:
    """Which survivors the cut makes exact copies: of a document that it leaves alone, or of an earlier one."""
    entries = [context.store.entry(_Digests, "cut digests", number) for number in range(len(jobs))]
    context.run(
        "Comparing cut texts", _digest, [(entry, job, frequent) for entry, job in zip(entries, jobs, strict=True)]
    )
    keys, edited = np.empty((len(duplicates.reason), 2), np.uint64), np.zeros(len(duplicates.reason), bool)
    for block, rows in corpus.ranges():
        if block.count:
            keys[rows] = block.text.text_digest
        if block.count and not block.piece and not block.pretokenized:  # a frozen heldout's is from before its cuts
            for first, texts in block.text.batches(context.sizes.batch_bytes):
                keys[rows][first : first + len(texts)] = digests(squeeze(texts)[0])
    for entry, job in zip(entries, jobs, strict=True):
        edited[job.rows] = (keys[job.rows] != entry.digest).any(axis=1)
        keys[job.rows] = entry.digest
    surviving = duplicates.reason == Reason.KEPT
    surviving[: corpus.frozen] = surviving[frozen_leaders(corpus)]
    order = np.concatenate([np.flatnonzero(surviving & ~edited), np.flatnonzero(surviving & edited)])
    copies = np.zeros(len(keys), bool)
    copies[order] = first_equal(keys[order]) != np.arange(len(order))
    return copies & edited


def _digest(entry: _Digests, job: _Job, frequent: _Frequent) -> None:
    with entry.create() as draft:
        for _, _, texts in _cut_batches(job, frequent):
            draft.append(digest=digests(squeeze(texts)[0]))


def _write(entry: CutText, job: _Job, frequent: _Frequent, copies: np.ndarray) -> None:
    removed = 0
    with entry.create() as draft:
        for rows, size, texts in _cut_batches(job, frequent):
            emptied = (job.reasons(rows) == Reason.KEPT) & (copies[rows] | (squeeze(texts)[1] == 0))
            texts = texts.emptied(emptied)
            removed += size - len(texts.values)
            draft.append_rows(texts)
            draft.append(reason=emptied * np.uint8(Reason.REPEATED_LINES))
        draft.info = CutInfo(line_bytes=removed)
