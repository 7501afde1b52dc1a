"""The word cache's kernels cut texts into words, number the distinct words, and gather their token ids."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.lexer import decode_at

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ONE, _BYTE, _TOP_BYTE = np.uint64(1), np.uint64(8), np.uint64(56)
_LONG = np.uint64(0xFF) << _TOP_BYTE

# The classes that the kernels know of. A character that is ATTACHED counts as a LETTER after one of its own script.
UNKNOWN, LETTER, ATTACHED = 0, 1, 15
_SCRIPT_BITS = 7  # an Indic script has a block of 128 code points


def octets_of(values: np.ndarray) -> np.ndarray:
    """View the eight bytes from each position as one uint64. `values` must end in seven spare bytes."""
    return np.ndarray(len(values) - 7, "<u8", values, strides=(1,))


@kernel
def _attached_class(point: int, before: int, class_before: np.uint64) -> np.uint64:
    return np.uint64(LETTER if class_before == LETTER and point >> _SCRIPT_BITS == before >> _SCRIPT_BITS else UNKNOWN)


@kernel
def word_starts(
    values: np.ndarray, offsets: np.ndarray, classes: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut texts into words. Return the words' byte offsets, and the offsets of each text's words.

    `cuts` is indexed by the `classes` of four consecutive code points, at four bits each. Where it is 1, the text is
    cut between the middle two. UNKNOWN stands for what lies beyond a text's ends.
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
        window, at, last_start, last_point = np.uint64(0), 0, 0, 0
        while at < len(text):
            point, width = int(text[np.uint64(at)]), 1
            if point >= 0x80:
                point, width = decode_at(text, at)
            kind = np.uint64(classes[np.uint64(point)])
            if kind == ATTACHED:
                kind = _attached_class(point, last_point, window & np.uint64(15))
            window = (window << shift | kind) & mask
            starts[count] = first + last_start
            count += np.uint64(cuts[window] & (last_start > 0))
            at, last_start, last_point = at + width, at, point
        starts[count] = first + last_start
        count += np.uint64(cuts[window << shift & mask] & (last_start > 0))
        edges[row + 1] = count
    starts[count] = len(values)
    return starts[: np.int64(count) + 1], edges


@kernel
def spell_out(
    values: np.ndarray, offsets: np.ndarray, classes: np.ndarray, stand_ins: np.ndarray, forms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the bytes and offsets of the words' shapes, and those of the words as normalized.

    In a shape, a character outside ASCII is the byte that `stand_ins` has for its class. A row of `forms` has a code
    point's normalized bytes, padded with zeros; its last row serves all later code points.
    """
    shapes, normalized = np.empty(len(values), np.uint8), np.empty(forms.shape[1] * len(values), np.uint8)
    shape_ends, ends = np.zeros(len(offsets), np.int64), np.zeros(len(offsets), np.int64)
    shaped = filled = 0
    for word in range(len(offsets) - 1):
        text, at, last_point, kind = values[offsets[word] : offsets[word + 1]], 0, 0, np.uint64(0)
        while at < len(text):
            point, width = decode_at(text, at) if text[at] >= 0x80 else (int(text[at]), 1)
            kind = _attached_class(point, last_point, kind) if classes[point] == ATTACHED else np.uint64(classes[point])
            shapes[shaped] = point if point < 0x80 else stand_ins[kind]
            for byte in forms[min(point, len(forms) - 1)]:
                if not byte:
                    break
                normalized[filled], filled = byte, filled + 1
            at, last_point, shaped = at + width, point, shaped + 1
        shape_ends[word + 1], ends[word + 1] = shaped, filled
    return shapes[:shaped], shape_ends, normalized[:filled], ends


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
