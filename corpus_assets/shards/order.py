"""The order of documents in an output's files."""

import numpy as np

from corpus_assets.context import Context
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.greedy import deal_to_lightest
from corpus_assets.kernels.hashes import scramble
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
    uid = Column()  # per position
    position = Column()  # per document, or -1
    small_position = Column()  # per document of validation-small, its second position, or -1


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
    if wanted.shards > len(train):
        raise CorpusError(
            f"outputs: shards is {wanted.shards:,}, but train has only {len(train):,} documents; lower shards"
        )
    train = shuffled(train) if wanted.shuffled else train
    groups = [({"split": "train"}, shard) for shard in _balanced(train, sources, lengths, wanted.shards)]
    del train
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
    small_position = np.full(len(small), -1, np.int32)
    first = tokens = 0
    with entry.create() as draft:
        draft.append(offsets=np.zeros(1, np.int64))
        draft.info = OrderInfo(groups=[])
        for group, documents in groups:
            places = np.arange(first, first + len(documents), dtype=np.int32)
            if group["split"] == SMALL:
                small_position[np.searchsorted(small, documents)] = places
            else:
                position[documents] = places
            ends = np.cumsum(lengths[documents], dtype=np.int64) + tokens
            draft.append(uid=uids[documents], offsets=ends)
            extent = {"first": first, "last": first + len(documents), "start": tokens, "stop": int(ends[-1])}
            draft.info.groups.append(Group.model_validate(group | extent))
            first, tokens = extent["last"], extent["stop"]
        draft.append(position=position, small_position=small_position)
    return entry


def _balanced(documents: np.ndarray, sources: np.ndarray, lengths: np.ndarray, shards: int) -> list[np.ndarray]:
    """Deals each source's documents, longest first, to the lightest shard. A shard keeps the order of `documents`.

    Sources with longer documents go first, so that finer ones even out what they leave.
    """
    if shards == 1:
        return [documents]
    own_sources, own_lengths = sources[documents], lengths[documents]
    longest = np.zeros(sources.max() + 1, np.int32)
    np.maximum.at(longest, own_sources, own_lengths)
    turn = np.argsort(np.argsort(-longest, kind="stable")).astype(np.int16)
    order = np.lexsort((-own_lengths, turn[own_sources])).astype(np.int32)
    shard = np.empty(len(documents), np.int16)
    shard[order] = deal_to_lightest(own_lengths[order], shards)
    del order, own_lengths
    return np.split(documents[np.argsort(shard, kind="stable")], np.cumsum(np.bincount(shard))[:-1])
