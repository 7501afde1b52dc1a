"""Decides the order of the documents in an output's files, and the shard of each train document."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.greedy import deal_to_lightest
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import where
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.kernels.sorting import by_class, order_of, shuffled
from corpus_assets.kernels.stretches import stretches
from corpus_assets.outputs.parts import Group
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.release.layout import SMALL, SPLITS, TRAIN
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.write.appending import (
    EarlierOutput,
    EarlierPart,
    Members,
    added_shards,
    compared_heldouts,
    continued_shards,
    shards_to_add,
)


class OrderInfo(Info):
    groups: list[Group]


class Order(Entry[OrderInfo]):
    """The stored order of an output's documents. `offsets` has their token offsets, by position."""

    kind = "orders"
    version = 3
    document, uid = Column(), Column()  # per position
    position = Column()  # per document, or -1
    # Per extra position of a document (a copy, or its place in validation-small), sorted by document.
    again, again_position = Column(), Column()

    def places(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every output position of these documents, and for each position its index into `documents`."""
        again, position = self.again, self.position[documents]
        listed = np.flatnonzero(position >= 0)
        low, high = (np.searchsorted(again, documents.astype(again.dtype), side) for side in ("left", "right"))
        further = self.again_position[np.repeat(low, high - low) + _copy_numbers(high - low)]
        return np.append(position[listed], further), np.append(listed, np.repeat(np.arange(len(low)), high - low))


def order_documents(
    context: Context,
    data: Tokenized,
    selection: Selection,
    wanted: Arrangement,
    phase: str | None,
    earlier: EarlierOutput | None = None,
) -> Order:
    """Order the documents of a phase, or all that belong to none, as `wanted` asks, unless that order is cached.

    Train documents stay where an `earlier` output has them.
    """
    layout = wanted.shards, wanted.shuffled, wanted.by_source
    entry = context.store.entry(Order, selection.key, *layout, phase, earlier and earlier.key)
    if not entry.ready():
        seed = stable_number(context.recipe.seed, "order", *filter(None, [phase]))
        parts = earlier.read_parts() if earlier else []
        groups = (
            _train_groups(data, selection, wanted, seed, phase, parts) if phase or not context.recipe.phases else []
        )
        for members in () if phase else _heldout_groups(data, selection, wanted.by_source, seed):
            groups.append(compared_heldouts(parts, members))
        _write(entry, data, selection, groups)
    return entry


def _train_groups(
    data: Tokenized, selection: Selection, wanted: Arrangement, seed: int, phase: str | None, parts: list[EarlierPart]
) -> list[Members]:
    copies = np.array(selection.copies_in(phase)) if phase else selection.copies * (selection.split == TRAIN)
    if parts and (kept := continued_shards(parts, copies)):
        count = shards_to_add(wanted.shards, copies, selection.length, kept)
        dealt = _dealt(data, selection, replace(wanted, shards=count), seed, copies) if count else []
        return kept + added_shards(parts, dealt)
    return [({"split": "train"}, shard) for shard in _dealt(data, selection, wanted, seed, copies)]


def _dealt(
    data: Tokenized, selection: Selection, wanted: Arrangement, seed: int, copies: np.ndarray
) -> list[np.ndarray]:
    """Deal each document's `copies` to even shards, and return each shard's documents in order."""
    train = where(copies > 0)
    if wanted.shards > (count := int(copies.sum(dtype=np.int64))):
        raise CorpusError(f"outputs: shards is {wanted.shards:,}, but train has only {count:,} documents; lower shards")
    train = shuffled(train, data.duplicates.uid, seed) if wanted.shuffled else train
    copies = copies[train]
    shard = _balanced(data, selection, train, copies, wanted.shards) if wanted.shards > 1 else np.zeros(count, np.int16)
    if count > len(train):
        order = _spread(data.duplicates.uid[train], copies, seed if wanted.shuffled else None)
        train, shard = np.repeat(train, copies)[order], shard[order]
        del order
    train, edges = by_class(train, shard, wanted.shards)
    return np.split(train, edges[1:-1])


def _heldout_groups(data: Tokenized, selection: Selection, by_source: bool, seed: int) -> Iterator[Members]:
    """Yield the heldouts' documents by split, and by source if `by_source` is set.

    Their order depends on the seed and their uids alone, so that nothing in a later build can move them.
    """
    sources, names = data.corpus.sources(), data.corpus.source_names
    heldouts = [(name, where(selection.split == code)) for code, name in enumerate(SPLITS) if code != TRAIN]
    if by_source:
        heldouts.append((SMALL, selection.small.astype(np.int32)))
    for name, documents in heldouts:
        documents = shuffled(documents, data.duplicates.uid, seed)
        if by_source:
            for code in np.unique(sources[documents]).tolist():
                yield {"split": name, "source": names[code]}, documents[sources[documents] == code]
        elif len(documents):
            yield {"split": name}, documents


def _write(entry: Order, data: Tokenized, selection: Selection, groups: list[Members]) -> None:
    position, further = np.full(data.corpus.count, -1, np.int32), []
    uids, lengths = data.duplicates.uid, selection.length
    written = tokens = 0
    with entry.create() as draft:
        draft.append(offsets=np.zeros(1, np.int64))
        draft.info = OrderInfo(groups=[])
        for group, members in groups:
            first, start = written, tokens
            for documents in (members[stretch] for stretch in stretches(len(members))):
                places = np.arange(written, written + len(documents), dtype=np.int32)
                new = position[documents] < 0
                position[documents[new]] = places[new]
                others = position[documents] != places
                further.append((documents[others], places[others]))
                ends = np.cumsum(lengths[documents], dtype=np.int64) + tokens
                draft.append(document=documents, uid=uids[documents], offsets=ends)
                written, tokens = written + len(documents), int(ends[-1])
            extent = {"first": first, "last": written, "start": start, "stop": tokens}
            draft.info.groups.append(Group.model_validate(group | extent))
        again, places = map(np.concatenate, zip(*further, strict=True))
        by_document = np.argsort(again, kind="stable")
        draft.append(position=position, again=again[by_document], again_position=places[by_document])


def _balanced(data: Tokenized, selection: Selection, train: np.ndarray, copies: np.ndarray, shards: int) -> np.ndarray:
    """Return the shard of each copy, dealing each source's documents, longest first, to the lightest shard."""
    classes, lengths = _length_classes(data.corpus.sources()[train], selection.length[train])
    order, edges = by_class(np.arange(len(train), dtype=np.int32), classes, len(lengths))
    del classes
    dealt = deal_to_lightest(np.repeat(lengths, np.diff(edges)), copies[order], shards)
    if len(dealt) > len(order):
        return _by_copy(dealt, order, copies)
    shard = np.empty_like(dealt)
    shard[order] = dealt
    return shard


def _by_copy(dealt: np.ndarray, order: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Put the shards that were `dealt` to the copies of the documents in `order` back into the documents' order."""
    starts, shard, done = offsets_from(copies), np.empty_like(dealt), 0
    for documents in (order[rows] for rows in stretches(len(order))):
        times = copies[documents]
        places = np.repeat(starts[documents], times) + _copy_numbers(times)
        shard[places], done = dealt[done : done + len(places)], done + len(places)
    return shard


def _length_classes(sources: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct (source, length) pairs in the order in which they are dealt to the shards.

    Return each document's pair number, and each pair's length. Sources with longer documents go first, so that those
    with shorter ones can even out the shards.
    """
    longest = np.zeros(sources.max() + 1, np.int32)
    np.maximum.at(longest, sources, lengths)
    turn = np.argsort(np.argsort(-longest, kind="stable")) + 1

    def keys(rows: slice) -> np.ndarray:
        return (turn[sources[rows]] << 32) - lengths[rows]

    distinct = np.unique(np.concatenate([np.unique(keys(rows)) for rows in stretches(len(lengths))]))
    classes = np.empty(len(lengths), np.int32)
    for rows in stretches(len(lengths)):
        classes[rows] = np.searchsorted(distinct, keys(rows))
    return classes, (-distinct).astype(np.int32)


def _copy_numbers(copies: np.ndarray) -> np.ndarray:
    """Number the copies of each document from 0. For example, [2, 3] gives [0, 1, 0, 1, 2]."""
    starts = offsets_from(copies)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], copies)


def _spread(uids: np.ndarray, copies: np.ndarray, seed: int | None) -> np.ndarray:
    """Order all copies so that a document with n copies lies once in each nth of the stream, at a seeded place.

    Without a `seed`, the documents are repeated in whole passes, one after the other.
    """
    if seed is None:
        return np.argsort(_copy_numbers(copies), kind="stable")
    places, filled = np.empty(copies.sum(dtype=np.int64), np.uint64), 0
    for rows in stretches(len(copies)):
        times = copies[rows]
        numbers, counts = _copy_numbers(times).astype(np.uint64), np.repeat(times, times).astype(np.uint64)
        draws = np.repeat(scramble(uids[rows], seed), times)
        # Copies are dealt to the shards in order. Without this rotation, one shard could get all of the early ones.
        passes = (numbers + draws % counts) % counts
        places[filled : filled + len(draws)] = (
            passes * (np.uint64(2**64 - 1) // counts) + scramble(draws, numbers) // counts
        )
        filled += len(draws)
    return order_of(places)
