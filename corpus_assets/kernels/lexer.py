"""Whitespace normalization, lexical tokens and shingles, straight on valid UTF-8 bytes."""

from functools import cache

import numpy as np

from corpus_assets.kernels import unicode
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

LEXED_BYTES = 500_000  # the hashes of this much text stay in the processor's cache from one kernel to the next
CODE_POINTS = 0x110000
_SPACE, _WORD, _SINGLE = 0, 1, 2
_SKIPPED_BYTES = 64
# Thai and Lao, Myanmar, Khmer, kana, and the Han blocks: written without spaces, so each character is a token.
_UNSPACED = [
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x3FFFF),
]


@cache
def _classes() -> np.ndarray:
    """The class of every code point. The planes above the first two hold no spaces, and no letters but Han."""
    classes = np.full(CODE_POINTS, _SINGLE, np.uint8)
    categories = np.array(list(map(unicode.category, map(chr, range(0x20000)))), "U1")  # cut to the first letter
    classes[:0x20000][np.isin(categories, ["L", "N"])] = _WORD
    classes[unicode.spaces()] = _SPACE
    classes[ord("_")] = _WORD
    for first, last in _UNSPACED:
        classes[first : last + 1] = _SINGLE
    return read_only(classes)


@kernel
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    """The code point and width of the multi-byte character at `at`."""
    lead = np.int64(text[at])
    width = min(2 if lead < 0xE0 else 3 if lead < 0xF0 else 4, len(text) - at)
    point = lead & (0x7F >> width)
    for index in range(1, width):
        point = point << 6 | text[at + index] & 0x3F
    return min(point, 0x10FFFF), width  # type: ignore[return-value]


@kernel
def _mark_wide(text: np.ndarray, seen: np.ndarray) -> None:
    for start in range(0, len(text), _SKIPPED_BYTES):
        stretch = text[start : start + _SKIPPED_BYTES]
        bits = np.uint8(0)
        for index in range(len(stretch)):  # compiled to vector instructions, so that ASCII costs next to nothing
            bits = np.uint8(bits | stretch[index])
        if bits >= 0x80:
            for index in range(len(stretch)):
                if stretch[index] >= 0xC0:
                    seen[_decode(text, start + index)[0]] = True


def wide_characters(texts: Ragged) -> np.ndarray:
    """The distinct code points past ASCII, in order."""
    seen = np.zeros(CODE_POINTS, bool)
    _mark_wide(texts.values, seen)
    return np.flatnonzero(seen)


@kernel
def _squeeze(values: np.ndarray, offsets: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    squeezed = np.empty(len(values) + 1, np.uint8)
    edges = np.zeros(len(offsets), np.int64)
    characters = np.empty(len(offsets) - 1, np.uint32)
    one = np.uint64(1)
    size = np.uint64(0)
    for row in range(len(characters)):
        text = values[offsets[row] : offsets[row + 1]]
        start, at, end = size, np.uint64(0), np.uint64(len(text))
        continuations, was_solid = 0, np.uint64(0)
        while at < end:
            byte = text[at]
            if byte < 0x80:
                # Free of branches: whether the next byte is a space is too hard to predict.
                solid = np.uint64(classes[byte] != _SPACE)
                squeezed[size] = byte if solid else 32
                size += solid | was_solid
                at += one
            else:
                point, width = _decode(text, np.int64(at))
                solid = np.uint64(classes[point] != _SPACE)
                if solid:
                    for index in range(width):
                        squeezed[size + np.uint64(index)] = text[at + np.uint64(index)]
                    size += np.uint64(width)
                    continuations += width - 1
                else:
                    squeezed[size] = 32
                    size += was_solid
                at += np.uint64(width)
            was_solid = solid
        if size > start and not was_solid:
            size -= one
        edges[row + 1] = size
        characters[row] = np.int64(size - start) - continuations
    return squeezed[:size], edges, characters


def squeeze(texts: Ragged) -> tuple[Ragged, np.ndarray]:
    """`" ".join(text.split())` for each text, and the number of characters in it."""
    values, offsets, characters = _squeeze(texts.values, texts.offsets, _classes())
    return Ragged(values, offsets), characters


@kernel
def _lex(values: np.ndarray, offsets: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hashes = np.empty(len(values) + 1, np.uint64)
    edges = np.zeros(len(offsets), np.int64)
    count, state = np.uint64(0), np.uint64(0)
    for row in range(len(offsets) - 1):
        text = values[offsets[row] : offsets[row + 1]]
        at, end, in_word = np.uint64(0), np.uint64(len(text)), np.uint64(0)
        while at < end:
            point = np.uint64(text[at])
            if point < 0x80:
                at += np.uint64(1)
            else:
                wide, width = _decode(text, np.int64(at))
                point = np.uint64(wide)
                at += np.uint64(width)
            kind = np.uint64(classes[point])
            word = kind & np.uint64(1)
            goes_on = word & in_word
            # Free of branches: a token's first character clears the state, and the next one overwrites a space's.
            state = (state * np.uint64(0x9E3779B97F4A7C15) & np.uint64(0) - goes_on) + point + np.uint64(1)
            count -= goes_on
            hashes[count] = state
            count += np.uint64(kind != _SPACE)
            in_word = word
        edges[row + 1] = count
    return hashes[:count], edges


def lex(texts: Ragged) -> Ragged:
    """A hash for each lexical token: a run of letters, digits and underscores, or any other non-space character."""
    return Ragged(*_lex(texts.values, texts.offsets, _classes()))


def token_spans(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Where each of the tokens that `lex` finds starts and ends, in characters."""
    kinds = _classes()[np.frombuffer(text.encode("utf-32-le"), np.uint32)]
    word, solid = kinds == _WORD, kinds != _SPACE
    goes_on = word & np.append(False, word[:-1])
    return np.flatnonzero(solid & ~goes_on), np.flatnonzero(solid & ~np.append(goes_on[1:], False)) + 1


@kernel
def _shingle(tokens: np.ndarray, offsets: np.ndarray, width: int, edges: np.ndarray) -> np.ndarray:
    hashes = np.empty(edges[-1], np.uint64)
    base = np.uint64(0xD6E8FEB86659FD93)
    leaving = np.uint64(1)
    for _ in range(width - 1):
        leaving *= base
    for row in range(len(offsets) - 1):
        own = tokens[offsets[row] : offsets[row + 1]]
        out = hashes[edges[row] : edges[row + 1]]
        if len(out):
            state = np.uint64(0)
            for index in range(width - 1):
                state = state * base + own[index]
            entering = own[width - 1 :]
            for index in range(len(out)):
                state = state * base + entering[index]
                mixed = (state ^ state >> np.uint64(32)) * np.uint64(0xFF51AFD7ED558CCD)
                out[index] = mixed ^ mixed >> np.uint64(32)
                state -= own[index] * leaving
    return hashes


def shingle(tokens: Ragged, width: int) -> Ragged:
    """A 64-bit hash for each run of `width` tokens, in order and with repeats."""
    edges = offsets_from(np.maximum(tokens.lengths - width + 1, 0))
    return Ragged(_shingle(tokens.values, tokens.offsets, width, edges), edges)


@kernel
def _as_sets(values: np.ndarray, offsets: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Hashes are uniform, so a table that is indexed by their top bits and kept in order sorts them in linear time."""
    empty = np.uint64(2**64 - 1)
    table = np.empty(3 * longest + 1, np.uint64)
    distinct = np.empty(len(values) + 1, np.uint64)
    edges = np.zeros(len(offsets), np.int64)
    size = np.uint64(0)
    for row in range(len(offsets) - 1):
        own = values[offsets[row] : offsets[row + 1]]
        slots, used = np.uint64(2 * len(own)), np.uint64(0)
        table[: 3 * len(own)] = empty
        for index in range(len(own)):
            carried = own[index]
            slot = (carried >> np.uint64(32)) * slots >> np.uint64(32)
            while table[slot] != empty and table[slot] != carried:
                other = table[slot]
                table[slot] = min(other, carried)
                carried = max(other, carried)
                slot += np.uint64(1)
            table[slot] = carried
            used = max(used, slot + np.uint64(1))
        for value in table[:used]:
            distinct[size] = value
            size += np.uint64(value != empty)
        edges[row + 1] = size
    return distinct[:size], edges


def as_sets(hashes: Ragged) -> Ragged:
    """Each row sorted, without repeats."""
    return Ragged(*_as_sets(hashes.values, hashes.offsets, int(hashes.lengths.max(initial=0))))
