"""The order of documents in an output's files."""

import numpy as np

from corpus_assets.context import Context
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.greedy import deal_to_lightest
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import sum_by
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.mixing.selection import Selection
from corpus_assets.outputs.parts import Group
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.release.layout import SMALL, SPLITS, TRAIN
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.tokens.tokenized_corpus import Tokenized


class OrderInfo(Info):
    groups: list[Group]


class Order(Entry[OrderInfo]):
    """`offsets` has the documents' token offsets, by position."""

    kind = "orders"
    version = 2
    uid = Column()  # per position
    position = Column()  # per document, or -1
    # Per further position of a document, as a copy or in validation-small, in the order of the documents.
    again, again_position = Column(), Column()

    def places(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every position of these documents, and for each the index in `documents` of the one that it holds."""
        again, position = self.again, self.position[documents]
        listed = np.flatnonzero(position >= 0)
        low, high = (np.searchsorted(again, documents.astype(again.dtype), side) for side in ("left", "right"))
        further = self.again_position[np.repeat(low, high - low) + _copy_numbers(high - low)]
        return np.append(position[listed], further), np.append(listed, np.repeat(np.arange(len(low)), high - low))


def order_documents(context: Context, data: Tokenized, selection: Selection, wanted: Arrangement) -> Order:
    """The order of the kept documents under this arrangement. It is computed once, and stored."""
    by_source = wanted.by_source
    entry = context.store.entry(Order, selection.key, wanted.shards, wanted.shuffled, by_source)
    if entry.ready():
        return entry
    uids, lengths, split = data.duplicates.uid, selection.length, selection.split
    sources, names = data.corpus.sources(), data.corpus.source_names
    seed = stable_number(context.recipe.seed, "order")

    def shuffled(documents: np.ndarray) -> np.ndarray:
        return documents[np.argsort(scramble(uids[documents], seed))]

    train = np.flatnonzero(split == TRAIN).astype(np.int32)
    if wanted.shards > (count := int(selection.copies[train].sum(dtype=np.int64))):
        raise CorpusError(f"outputs: shards is {wanted.shards:,}, but train has only {count:,} documents; lower shards")
    train = shuffled(train) if wanted.shuffled else train
    copies = selection.copies[train]
    shard = _balanced(sources[train], lengths[train], copies, wanted.shards)
    if count > len(train):
        order = _spread(uids[train], copies, seed if wanted.shuffled else None)
        train, shard = np.repeat(train, copies)[order], shard[order]
        del order
    if wanted.shards > 1:
        train = train[np.argsort(shard, kind="stable")]
    edges = np.cumsum(sum_by(shard, None, wanted.shards))[:-1]
    groups = [({"split": "train"}, documents) for documents in np.split(train, edges)]
    del train, shard, copies
    small = selection.small
    heldouts = [(name, np.flatnonzero(split == code)) for code, name in enumerate(SPLITS) if code != TRAIN]
    # Heldouts are ordered by uid alone, so that nothing in a later build can move them.
    for name, documents in [*heldouts, *[(SMALL, small)] * by_source]:
        documents = shuffled(documents)
        if by_source:
            for code in np.unique(sources[documents]).tolist():
                groups.append(({"split": name, "source": names[code]}, documents[sources[documents] == code]))
        elif len(documents):
            groups.append(({"split": name}, documents))

    position = np.full(len(split), -1, np.int32)
    further = []
    first = tokens = 0
    with entry.create() as draft:
        draft.append(offsets=np.zeros(1, np.int64))
        draft.info = OrderInfo(groups=[])
        for group, documents in groups:
            places = np.arange(first, first + len(documents), dtype=np.int32)
            new = position[documents] < 0
            position[documents[new]] = places[new]
            others = position[documents] != places
            further.append((documents[others].astype(np.int32), places[others]))
            ends = np.cumsum(lengths[documents], dtype=np.int64) + tokens
            draft.append(uid=uids[documents], offsets=ends)
            extent = {"first": first, "last": first + len(documents), "start": tokens, "stop": int(ends[-1])}
            draft.info.groups.append(Group.model_validate(group | extent))
            first, tokens = extent["last"], extent["stop"]
        again, places = map(np.concatenate, zip(*further, strict=True))
        by_document = np.argsort(again, kind="stable")
        draft.append(position=position, again=again[by_document], again_position=places[by_document])
    return entry


def _balanced(sources: np.ndarray, lengths: np.ndarray, copies: np.ndarray, shards: int) -> np.ndarray:
    """Deals each source's documents, longest first, to the lightest shard, and gives the shard of each copy.

    Sources with longer documents go first, so that finer ones even out what they leave.
    """
    shard = np.zeros(copies.sum(dtype=np.int64), np.int16)
    if shards == 1:
        return shard
    longest = np.zeros(sources.max() + 1, np.int32)
    np.maximum.at(longest, sources, lengths)
    turn = np.argsort(np.argsort(-longest, kind="stable")).astype(np.int16)
    order = np.lexsort((-lengths, turn[sources])).astype(np.int32)
    dealt = deal_to_lightest(lengths[order], copies[order], shards)
    if len(shard) > len(order):
        order = np.repeat(offsets_from(copies)[order], copies[order]) + _copy_numbers(copies[order])
    shard[order] = dealt
    return shard


def _copy_numbers(copies: np.ndarray) -> np.ndarray:
    """For each copy, its number among those of its document."""
    starts = offsets_from(copies)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], copies)


def _spread(uids: np.ndarray, copies: np.ndarray, seed: int | None) -> np.ndarray:
    """An order of all copies in which a document with n copies lies once in each nth of the stream, at a seeded place.

    With no `seed`, each further pass over the documents follows the one before it.
    """
    numbers = _copy_numbers(copies).astype(np.uint64)
    if seed is None:
        return np.argsort(numbers, kind="stable")
    draws, counts = np.repeat(scramble(uids, seed), copies), np.repeat(copies, copies).astype(np.uint64)
    # Copies are dealt to the shards in order. Without this rotation, one shard could get all of the early ones.
    passes = (numbers + draws % counts) % counts
    return np.argsort(passes * (np.uint64(2**64 - 1) // counts) + scramble(draws, numbers) // counts, kind="stable")
