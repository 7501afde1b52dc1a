"""These kernels run BPE, WordPiece and Unigram on the bytes of single words, making the same choices as `tokenizers`.

A hash table here is 2^n rows of a key and a value, with -1 in the free rows. Each model returns the token ids and the
offsets of each word's ids.
"""

import numpy as np

from corpus_assets.kernels.compiler import Index, kernel
from corpus_assets.kernels.lexer import decode_at

_ROOT = 0


def new_table(entries: int) -> np.ndarray:
    """Return an empty hash table with room for `entries` keys."""
    return np.full((2 << entries.bit_length(), 2), -1, np.int64)


@kernel
def _slot(table: np.ndarray, key: int) -> Index:
    slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & len(table) - 1
    while table[slot, 0] != key and table[slot, 0] != -1:
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def fill_table(table: np.ndarray, keys: np.ndarray) -> None:
    """Insert `keys` into a hash table, each with its last position in `keys` as its value."""
    for at in range(len(keys)):
        slot = _slot(table, keys[at])
        table[slot, 0], table[slot, 1] = keys[at], at


@kernel
def count_prefixes(values: np.ndarray, offsets: np.ndarray) -> int:
    """Count the distinct prefixes of sorted rows, which is how many edges their trie has."""
    shared = 0
    for row in range(1, len(offsets) - 1):
        for at in range(min(offsets[row] - offsets[row - 1], offsets[row + 1] - offsets[row])):
            if values[offsets[row - 1] + at] != values[offsets[row] + at]:
                break
            shared += 1
    return len(values) - shared


@kernel
def fill_trie(edges: np.ndarray, values: np.ndarray, offsets: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Build a trie of vocabulary entries, and return each node's token id, or -1 where it has none.

    The trie goes into the hash table `edges`, which maps a node and a byte to the next node.
    """
    node_ids = np.full(len(edges), -1, np.int32)
    count = 1
    for entry in range(len(ids)):
        node = _ROOT
        for byte in values[offsets[entry] : offsets[entry + 1]]:
            slot = _slot(edges, node << 8 | byte)
            if edges[slot, 0] < 0:
                edges[slot, 0], edges[slot, 1] = node << 8 | byte, count
                count += 1
            node = edges[slot, 1]
        node_ids[node] = ids[entry]
    return node_ids[:count].copy()


@kernel
def _child(edges: np.ndarray, node: int, byte: int) -> int:
    """Return the trie node that follows `node` by `byte`, or -1 if there is none."""
    return edges[_slot(edges, node << 8 | byte), 1]


@kernel
def bpe(
    values: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    node_ids: np.ndarray,
    ranks: np.ndarray,
    merged: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Encode words with BPE. A word that is in the trie becomes one id, without merging.

    `ranks` is a hash table from a pair of ids to its merge rank, and `merged` holds the id that each rank produces.
    """
    ids, ends = np.empty(len(values), np.int64), np.zeros(len(offsets), np.int64)
    pair_ranks = np.empty(np.diff(offsets).max(), np.int64)
    for word in range(len(offsets) - 1):
        text, word_ids = values[offsets[word] : offsets[word + 1]], ids[ends[word] :]
        node, size = _ROOT, len(text)
        for at in range(size):
            word_ids[at] = node_ids[_child(edges, _ROOT, text[at])]
            node = _child(edges, node, text[at]) if node >= 0 else node
        if node >= 0 and node_ids[node] >= 0:
            word_ids[0], size = node_ids[node], 1
        for at in range(size - 1):
            pair_ranks[at] = ranks[_slot(ranks, word_ids[at] << 32 | word_ids[at + 1]), 1]
        while size > 1:
            best = 0
            for at in range(1, size - 1):
                if np.uint64(pair_ranks[at]) < np.uint64(pair_ranks[best]):  # so that -1 comes last
                    best = at
            if pair_ranks[best] < 0:
                break
            word_ids[best], size = merged[pair_ranks[best]], size - 1
            for at in range(best + 1, size):
                word_ids[at], pair_ranks[at - 1] = word_ids[at + 1], pair_ranks[at]
            for at in range(max(best - 1, 0), min(best + 1, size - 1)):
                pair_ranks[at] = ranks[_slot(ranks, word_ids[at] << 32 | word_ids[at + 1]), 1]
        ends[word + 1] = ends[word] + size
    return ids[: ends[-1]], ends


@kernel
def wordpiece(
    values: np.ndarray, offsets: np.ndarray, edges: np.ndarray, node_ids: np.ndarray, inner: int, unknown: int
) -> tuple[np.ndarray, np.ndarray]:
    """Encode words with WordPiece, by repeatedly taking the longest entry that matches.

    Pieces after a word's first are looked up in the trie under the prefix byte `inner`.
    """
    ids, ends = np.empty(len(values), np.int64), np.zeros(len(offsets), np.int64)
    for word in range(len(offsets) - 1):
        text, count, start = values[offsets[word] : offsets[word + 1]], ends[word], 0
        while start < len(text):
            node, at, stop = _child(edges, _ROOT, inner) if start else _ROOT, start, start
            while at < len(text) and node >= 0:
                node, at = _child(edges, node, text[at]), at + 1
                if node >= 0 and node_ids[node] >= 0:
                    ids[count], stop = node_ids[node], at
            if stop == start:
                count, stop = ends[word], len(text)
                ids[count] = unknown
            count, start = count + 1, stop
        ends[word + 1] = count
    return ids[: ends[-1]], ends


@kernel
def unigram(
    values: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    node_ids: np.ndarray,
    scores: np.ndarray,
    unknown: int,
    unknown_score: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Encode words with Unigram, by the best-scoring segmentation.

    The earliest found wins a tie. A run of unknown characters becomes one id.
    """
    ids, ends = np.empty(len(values), np.int64), np.zeros(len(offsets), np.int64)
    room = np.diff(offsets).max() + 1
    best, before, last = np.zeros(room), np.empty(room, np.int64), np.empty(room, np.int64)  # of the path to each byte
    for word in range(len(offsets) - 1):
        text = values[offsets[word] : offsets[word + 1]]
        for at in range(len(text)):
            best[at + 1] = -np.inf
        for start in range(len(text)):
            if text[start] & 0xC0 == 0x80:  # inside a character
                continue
            character_end = start + (decode_at(text, start)[1] if text[start] >= 0x80 else 1)
            node, stop = _ROOT, start
            while stop < character_end or (stop < len(text) and node >= 0):
                node, stop = _child(edges, node, text[stop]) if node >= 0 else node, stop + 1
                id = node_ids[node] if node >= 0 else -1
                if id >= 0 or stop == character_end:
                    score = best[start] + (scores[id] if id >= 0 else unknown_score)
                    if score > best[stop]:
                        best[stop], before[stop], last[stop] = score, start, id if id >= 0 else unknown
        first, count, stop = ends[word], ends[word], len(text)
        while stop:
            if last[stop] != unknown or count == first or ids[count - 1] != unknown:
                ids[count], count = last[stop], count + 1
            stop = before[stop]
        for at in range((count - first) // 2):
            ids[first + at], ids[count - 1 - at] = ids[count - 1 - at], ids[first + at]
        ends[word + 1] = count
    return ids[: ends[-1]], ends
