"""Exact substring dedup: cuts every window of `min_bytes` that occurs, whole, earlier in the surviving documents.

The hashes of all windows go to disk in buckets, each of which fits in memory. That takes 16 bytes of scratch space per
byte of text.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import offsets_from, read_only
from corpus_assets.kernels.windows import bucketed_windows, cut_windows
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import CutInfo, CutText, FinalText, bytes_cut, cut_reasons
from corpus_assets.stages.dedup.duplicates import Duplicates

SCRATCH_BYTES_PER_BYTE = 16


class _Windows(Entry[Info]):
    windows, edges = Column(), Column()


class _Repeats(Entry[Info]):
    positions = Column()


def final_texts(context: Context, corpus: Corpus, duplicates: Duplicates, given: list[FinalText]) -> list[FinalText]:
    """For each block, the entry that holds its text once `cut_repeats` has run."""
    dedup = context.recipe.dedup
    return [
        context.store.entry(CutText, duplicates.key, dedup.cuts, number)
        if dedup.substring and _is_cut(block, context.recipe)
        else text
        for number, (block, text) in enumerate(zip(corpus.blocks, given, strict=True))
    ]


def cut_repeats(context: Context, corpus: Corpus, duplicates: Duplicates, given: list[FinalText]) -> None:
    """Writes those of the `final_texts` that are missing, from the `given` text of each block."""
    settings, finals = context.recipe.dedup.substring, final_texts(context, corpus, duplicates, given)
    if settings is None or all(entry.ready() for entry in finals):
        return
    width, sizes = settings.min_bytes, context.sizes
    texts = [
        (number, block, rows)
        for number, (block, rows) in enumerate(corpus.ranges())
        if not block.pretokenized and (block.piece is None or _is_cut(block, context.recipe))
    ]
    bases = offsets_from([given[number].offsets[-1] for number, _, _ in texts]).tolist()
    buckets = bases[-1] * SCRATCH_BYTES_PER_BYTE // sizes.run_bytes + 1
    jobs = [
        _Job(given[number], duplicates, rows, base, width)
        for (number, _, rows), base in zip(texts, bases, strict=False)
    ]
    context.store.clear_scratch()
    windows = [context.store.entry(_Windows, "windows", number) for number in range(len(jobs))]
    repeats = [context.store.entry(_Repeats, "repeats", bucket) for bucket in range(buckets)]
    context.run(
        "Hashing substrings",
        _hash_windows,
        [(*pair, buckets, sizes.run_bytes // 32) for pair in zip(windows, jobs, strict=True)],
    )
    context.run(
        "Finding repeats", _find_repeats, [(entry, windows, bucket, width) for bucket, entry in enumerate(repeats)]
    )
    tasks = [(finals[number], job, repeats, sizes.batch_bytes) for (number, _, _), job in zip(texts, jobs, strict=True)]
    context.run("Cutting repeats", _cut, [task for task in tasks if not task[0].ready()])
    context.store.clear_scratch()


def _is_cut(block: Block, recipe: Recipe) -> bool:
    """A chat template repeats by design, and a cut would break its markers."""
    return block.piece is not None and not block.pretokenized and not recipe.has_chat_markers(block.piece.source)


@dataclass(frozen=True)
class _Job:
    text: FinalText
    duplicates: Duplicates
    rows: slice
    base: int  # the position of the block's first byte among all text
    width: int

    def surviving(self) -> np.ndarray:
        """A former member has text only if it is a file of a joined heldout."""
        return np.isin(self.duplicates.reason[self.rows], [Reason.KEPT, Reason.FORMER_MEMBER])


def _stretches(job: _Job, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The byte ranges of the survivors whose windows start in each stretch of `size` bytes."""
    offsets, surviving = job.text.offsets, job.surviving()
    starts, ends = offsets[:-1][surviving], offsets[1:][surviving]
    for low in range(0, max(int(offsets[-1]), 1), size):
        rows = slice(np.searchsorted(ends, low, "right"), np.searchsorted(starts, low + size))
        yield np.maximum(starts[rows], low), np.minimum(ends[rows], low + size + job.width - 1)


def _hash_windows(entry: _Windows, job: _Job, buckets: int, size: int) -> None:
    written = 0
    with entry.create() as draft:
        for starts, ends in _stretches(job, size):
            low, high = (int(starts[0]), int(ends[-1])) if len(starts) else (0, 0)
            text = read_only(job.text.span(low, high))
            windows, edges = bucketed_windows(text, starts - low, ends - low, job.width, buckets)
            windows[:, 1] += np.uint64(job.base + low)
            draft.append(windows=windows, edges=edges[None, :] + written)
            written += len(windows)


def _find_repeats(entry: _Repeats, hashed: list[_Windows], bucket: int, width: int) -> None:
    parts = []
    for block in hashed:
        windows = block.windows
        parts.append(np.concatenate([windows[a:b] for a, b in block.edges[:, bucket : bucket + 2]]))
    windows = np.concatenate(parts)
    del parts
    positions = windows[:, 1].view(np.int64)
    # A window that overlaps its first occurrence stays, or a long run of one character would lose its first copy.
    repeated = positions[first_equal(windows[:, 0])] + width <= positions
    with entry.create() as draft:
        draft.append(positions=positions[repeated])


def _cut(entry: CutText, job: _Job, repeats: list[_Repeats], batch_bytes: int) -> None:
    surviving, earlier, start = job.surviving(), cut_reasons(job.text), job.base
    removed = 0
    with entry.create() as draft:
        for first, texts in job.text.batches(batch_bytes):
            marked = np.zeros(len(texts.values), bool)
            for bucket in repeats:
                positions = bucket.positions
                marked[positions[slice(*np.searchsorted(positions, [start, start + len(marked)]))] - start] = True
            start += len(marked)
            cut = cut_windows(texts, marked, job.width)
            removed += len(texts.values) - len(cut.values)
            draft.append_rows(cut)
            rows = slice(first, first + len(cut))
            emptied = surviving[rows] & (earlier[rows] == Reason.KEPT) & (squeeze(cut)[1] == 0)
            draft.append(reason=np.where(emptied, np.uint8(Reason.SUBSTRING_DUPLICATE), earlier[rows]))
        draft.info = CutInfo(line_bytes=bytes_cut([job.text]).line_bytes, substring_bytes=removed)
