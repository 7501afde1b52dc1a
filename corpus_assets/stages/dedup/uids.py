"""Gives each record its uid: a hash of its source's name, its file's name or its id, and its record as read.

So a uid stays when other rows or files come or go, and a record that is edited gets a new one. Records that are
equal in all of these are told apart by their order: each repeat is hashed again with the number of equal ones before
it, in rounds, until no uid repeats. Only the repeats across blocks are kept, and a block's uids follow from those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import xxhash

from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal
from corpus_assets.readers.files import Span
from corpus_assets.release.upgrade import former_uids
from corpus_assets.runtime.key_ranges import KeyedRows, as_rows, by_key_range, rows_in_memory
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.context import Context


class Repeats(NamedTuple):
    """Lists, in order, each record that in some round is its block's first with a uid that earlier blocks have."""

    rounds: int
    record: np.ndarray
    round: np.ndarray
    before: np.ndarray  # how many records of earlier blocks have the uid

    def within(self, first: int, count: int) -> "Repeats":
        """Return those among `count` records from `first` on, numbered from 0."""
        part = slice(*np.searchsorted(self.record, [first, first + count]))
        return Repeats(self.rounds, self.record[part] - first, np.array(self.round[part]), np.array(self.before[part]))


@dataclass(frozen=True)
class BlockUids:
    """Computes the uids of all records of one piece."""

    text: CleanedText
    source: str
    spans: Sequence[Span]
    repeats: Repeats

    @classmethod
    def of(cls, corpus: Corpus, number: int, repeats: Repeats) -> Self:
        block, first = corpus.records.inputs[number], int(corpus.records.offsets[number])
        return cls(block.text, block.piece.source.name, block.piece.spans, repeats.within(first, block.count))

    def values(self) -> np.ndarray:
        text, repeats, seeds = self.text, self.repeats, _file_seeds(self.text, self.source, self.spans)
        seeds[text.has_id] = _seed(self.source)
        uids = scramble(scramble(text.labels, seeds), text.content) >> np.uint64(1)
        for round in range(repeats.rounds):
            first, earlier, now = first_equal(uids), np.zeros(len(uids), np.int64), repeats.round == round
            earlier[repeats.record[now]] = repeats.before[now]
            before = earlier[first] + _counted_before(first, np.ones(len(uids), np.int64))
            again = np.flatnonzero(before)
            uids[again] = scramble(uids[again], scramble(before[again], 0)) >> np.uint64(1)
        return uids.view(np.int64)

    def in_format_1(self, file_rows: np.ndarray) -> np.ndarray:
        """Return the uids that format 1 gave the records, which have these rows in their files."""
        return former_uids(_file_seeds(self.text, self.source, self.spans), file_rows, self.text.content)


def find_repeats(context: Context, corpus: Corpus) -> Repeats:
    """Compare the uids of all records on the workers, round after round, until none repeats."""
    records, repeats = corpus.records, Repeats(0, *np.empty((3, 0), np.int64))
    while True:
        inputs = [
            KeyedRows(partial(_distinct, BlockUids.of(records, n, repeats), int(records.offsets[n])), block.count)
            for n, block in records.inputs.items()
        ]
        found = [result for _, result in by_key_range(context, context.store, "Comparing uids", inputs, _repeats)]
        if not any(any_repeat for any_repeat, _ in found):
            return repeats
        record, before = np.concatenate([rows for _, rows in found]).T
        columns = np.concatenate([repeats[1:], [record, np.full(len(record), repeats.rounds), before]], axis=1)
        repeats = Repeats(repeats.rounds + 1, *np.ascontiguousarray(columns[:, np.argsort(columns[0], kind="stable")]))


def assign_uids(context: Context, corpus: Corpus, repeats: Repeats, finished_uids: np.ndarray) -> np.ndarray:
    """Return each document's uid. The finished documents keep theirs."""
    uids, numbers = np.empty(corpus.count, np.int64), list(corpus.inputs)
    uids[: corpus.first_record] = finished_uids
    batches = batched_by_weight([block.records.count for block in corpus.inputs.values()], rows_in_memory(context))
    tasks = [
        ([(corpus.inputs[n].text, BlockUids.of(corpus, n, repeats)) for n in numbers[batch]],) for batch in batches
    ]
    for task, found in context.as_done("Assigning uids", _of_documents, tasks):
        first = corpus.offsets[numbers[batches[task].start]]
        uids[first : first + len(found)] = found
    return uids


def format_1_uids(corpus: Corpus) -> np.ndarray:
    """Return the uid that format 1 gave each document's record by its row number. Finished documents get -1."""
    uids = np.full(corpus.count, -1, np.int64)
    for block, rows in corpus.input_ranges():
        file_rows = corpus.records.locate(corpus.records_of(np.arange(rows.start, rows.stop)))[1]
        seeds = _file_seeds(block.text, block.piece.source.name, block.piece.spans)
        uids[rows] = former_uids(seeds, file_rows, block.text.content)
    return uids


def _seed(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())


def _file_seeds(text: CleanedText, source: str, spans: Sequence[Span]) -> np.ndarray:
    """Return the seed of each row's file."""
    seeds = np.array([_seed(f"{source}/{span.file.lasting_name}") for span in spans], np.uint64)
    return np.repeat(seeds, text.info.records)


def _of_documents(blocks: list[tuple[CleanedText, BlockUids]]) -> np.ndarray:
    return np.concatenate([uids.values()[text.record_rows()] for text, uids in blocks])


def _distinct(block: BlockUids, first_record: int) -> np.ndarray:
    """Return a row for each distinct uid of a block: the uid, its first record, and its number of records."""
    uids = block.values()
    counts = np.bincount(first_equal(uids))
    rows = np.flatnonzero(counts)
    return as_rows(uids[rows] << 1, first_record + rows, counts[rows])  # a uid's top bit is always 0


def _repeats(rows: np.ndarray) -> tuple[bool, np.ndarray]:
    """Tell whether any uid repeats. Return each record whose uid earlier blocks have, with the number of those."""
    records, counts = rows[:, 1:].view(np.int64).T
    before = _counted_before(first_equal(rows[:, 0]), counts)
    later = np.flatnonzero(before)
    return bool(len(later) or (counts > 1).any()), np.stack([records[later], before[later]], axis=1)


def _counted_before(first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return for each row the sum of `counts` over the earlier rows with its key. `first` is from `first_equal`."""
    before, later = np.zeros(len(first), np.int64), np.flatnonzero(first != np.arange(len(first)))
    later = later[np.argsort(first[later], kind="stable")]
    sums = np.cumsum(counts[later]) - counts[later]
    before[later] = counts[first[later]] + sums - sums[np.searchsorted(first[later], first[later])]
    return before
