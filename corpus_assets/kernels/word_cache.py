"""The word cache's kernels cut texts into words, number the distinct words, and gather their token ids."""

import numpy as np

from corpus_assets.kernels.compiler import kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ONE, _BYTE, _TOP_BYTE = np.uint64(1), np.uint64(8), np.uint64(56)
_LONG = np.uint64(0xFF) << _TOP_BYTE


def octets_of(values: np.ndarray) -> np.ndarray:
    """View the eight bytes from each position as one uint64. `values` must end in seven spare bytes."""
    return np.ndarray(len(values) - 7, "<u8", values, strides=(1,))


@kernel
def word_starts(
    values: np.ndarray, offsets: np.ndarray, classes: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut texts into words. Return the words' byte offsets, and the offsets of each text's words.

    `cuts` is indexed by the `classes` of four consecutive bytes, at four bits each. Where it is 1, the text is cut
    between the middle two. Class 0 stands for what lies beyond a text's ends.
    """
    starts = np.empty(len(values) + 1, np.int64)
    edges = np.zeros(len(offsets), np.int64)
    count, shift, mask = np.uint64(0), np.uint64(4), np.uint64(0xFFFF)
    for row in range(len(offsets) - 1):
        first = offsets[row]
        text = values[first : offsets[row + 1]]
        if len(text):
            starts[count] = first
            count += _ONE
        if len(text) > 1:
            window, rest = np.uint64(classes[text[0]]) << shift | np.uint64(classes[text[1]]), text[2:]
            for at in range(len(rest)):
                window = (window << shift | np.uint64(classes[rest[at]])) & mask
                starts[count] = first + at + 1
                count += np.uint64(cuts[window])
            starts[count] = first + len(text) - 1
            count += np.uint64(cuts[window << shift & mask])
        edges[row + 1] = count
    starts[count] = len(values)
    return starts[: np.int64(count) + 1], edges


@kernel
def number_words(
    text: np.ndarray, starts: np.ndarray, slots: np.ndarray, stored: np.ndarray, ends: np.ndarray, count: int
) -> tuple[np.ndarray, int]:
    """Look up each word's number in a hash table, adding new words, and stop early if the table fills.

    Return the numbers, and how many distinct words the table then holds. `text` is `octets_of` the texts, and `stored`
    is `octets_of` the `count` known words, whose offsets are in `ends`. `slots` has 2^n rows of a key and a number. A
    word of up to seven bytes is its own key.
    """
    numbers = np.empty(len(starts) - 1, np.uint32)
    mask = np.uint64(len(slots) - 1)
    for word in range(len(numbers)):
        start, size = np.uint64(starts[word]), np.uint64(starts[word + 1] - starts[word])
        if size < _BYTE:
            key = text[start] & ((_ONE << size * _BYTE) - _ONE) | size << _TOP_BYTE
        else:
            key = text[start + size - _BYTE] + size
            for at in range(np.uint64(0), size - _BYTE, _BYTE):
                key = (key * _MULTIPLIER ^ key >> np.uint64(29)) + text[start + np.uint64(at)]
            key = key * _MULTIPLIER >> _BYTE | _LONG
        slot = (key ^ key >> np.uint64(31)) * _MULTIPLIER >> np.uint64(36) & mask
        while slots[slot, 0]:
            if slots[slot, 0] == key:
                if size < _BYTE:
                    break
                known = np.uint64(ends[slots[slot, 1]])
                same = np.uint64(ends[slots[slot, 1] + _ONE]) - known == size
                same = same and stored[known + size - _BYTE] == text[start + size - _BYTE]
                for at in range(np.uint64(0), size - _BYTE, _BYTE):
                    same = same and stored[known + np.uint64(at)] == text[start + np.uint64(at)]
                if same:
                    break
            slot = (slot + _ONE) & mask
        if not slots[slot, 0]:
            end = np.uint64(ends[count])
            if count + 1 == len(ends) or end + size > len(stored):
                return numbers[:word], count
            for at in range(np.uint64(0), size, _BYTE):
                stored[end + np.uint64(at)] = text[start + np.uint64(at)]
            slots[slot, 0], slots[slot, 1], ends[count + 1] = key, count, end + size
            count += 1
        numbers[word] = slots[slot, 1]
    return numbers, count


@kernel
def gather_ids(
    numbers: np.ndarray, ids: np.ndarray, ends: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the cached token ids of the words with these `numbers`.

    Also return how many ids come before each of the sorted word positions `edges`. `ids` must end in two spare values.
    """
    total = 0
    for number in numbers:
        total += ends[number + _ONE] - ends[number]
    gathered, before = np.empty(total + 2, np.uint32), np.empty(len(edges), np.int64)
    filled, first = np.uint64(0), 0
    for edge in range(len(edges)):
        for number in numbers[first : edges[edge]]:
            start = np.uint64(ends[number])
            size = np.uint64(ends[number + _ONE]) - start
            # Most words have one or two ids, and copying two regardless saves a branch that is hard to predict.
            gathered[filled], gathered[filled + _ONE] = ids[start], ids[start + _ONE]
            for at in range(np.uint64(2), size):
                gathered[filled + np.uint64(at)] = ids[start + np.uint64(at)]
            filled += size
        before[edge], first = filled, edges[edge]
    return gathered[:total], before
