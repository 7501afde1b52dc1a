"""Whitespace normalization, lexical tokens and shingles are computed here, directly on valid UTF-8 bytes."""

from functools import cache

import numpy as np

from corpus_assets.kernels import unicode
from corpus_assets.kernels.blocks import BLOCK, bytes_between, copy_block, highest_bit, lowest_bit, set_bits, word_at
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

LEXED_BYTES = 500_000  # the hashes of this much text stay in the processor's cache from one kernel to the next
CODE_POINTS = 0x110000
_SPACE, _WORD, _SINGLE = 0, 1, 2
_SKIPPED_BYTES = 64
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)  # masks, with a bit for each byte of a block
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
def _classes(keep_marks: bool) -> np.ndarray:
    """Return the lexical class of every code point.

    Past the first two planes there are no spaces, and no letters but Han.
    """
    classes = np.full(CODE_POINTS, _SINGLE, np.uint8)
    categories = np.array(list(map(unicode.category, map(chr, range(0x20000)))), "U1")  # cut to the first letter
    classes[:0x20000][np.isin(categories, ["L", "N", "M"] if keep_marks else ["L", "N"])] = _WORD
    classes[unicode.spaces()] = _SPACE
    classes[ord("_")] = _WORD
    for first, last in _UNSPACED:
        classes[first : last + 1] = _SINGLE
    return read_only(classes)


@kernel
def decode_at(text: np.ndarray, at: int) -> tuple[int, int]:
    """Return the code point and byte width of the multi-byte character at `at`."""
    lead = np.int64(text[at])
    width = min(2 if lead < 0xE0 else 3 if lead < 0xF0 else 4, len(text) - at)
    point = lead & (0x7F >> width)
    for index in range(1, width):
        point = point << 6 | text[at + index] & 0x3F
    return min(point, 0x10FFFF), width  # type: ignore[return-value]


@kernel
def _decode(word: np.uint64) -> tuple[int, int]:
    """Do as `decode_at` does for the bytes that `word_at` read from padded text, which is several times faster."""
    bits = np.int64(word & np.uint64(0xFFFFFFFF))
    lead, second, third = bits & 0xFF, bits >> 8 & 0x3F, bits >> 16 & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2  # type: ignore[return-value]
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, 3  # type: ignore[return-value]
    return min((lead & 0x07) << 18 | second << 12 | third << 6 | bits >> 24 & 0x3F, 0x10FFFF), 4  # type: ignore[return-value]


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
                    seen[decode_at(text, start + index)[0]] = True


def wide_characters(texts: Ragged) -> np.ndarray:
    """Return the distinct non-ASCII code points in the texts, sorted."""
    seen = np.zeros(CODE_POINTS, bool)
    _mark_wide(texts.values, seen)
    return np.flatnonzero(seen)


@kernel
def _blanked(values: np.ndarray) -> np.ndarray:
    """Copy the bytes with all ASCII whitespace turned into spaces, and pad the copy for reads past its end."""
    text = np.empty(len(values) + 2 * BLOCK, np.uint8)
    for at in range(len(values)):
        byte = values[at]
        text[at] = 32 if (np.uint8(byte - 9) <= 4) | (np.uint8(byte - 28) <= 3) else byte
    text[len(values) :] = 32
    return text


@kernel
def _wide_block(text: np.ndarray, at: int, size: int, classes: np.ndarray) -> tuple[int, np.uint64, int]:
    """Overwrite the non-ASCII whitespace in a block with spaces, and describe its other non-ASCII characters.

    Return the block's size, cut back to whole characters; a bit mask of the bytes of non-ASCII letters and digits; and
    the number of continuation bytes.
    """
    inside = _ALL >> np.uint64(BLOCK - size)
    # The first byte alone tells the class of U+0400 to U+047F, which are all letters, and of U+4000 to U+9FFF.
    whole = inside >> np.uint64(3)
    cyrillic, han = bytes_between(text, at, 0xD0, 0xD1) & whole, bytes_between(text, at, 0xE4, 0xE9) & whole
    leads = bytes_between(text, at, 0xC0, 0xFF) & inside & ~(cyrillic | han)
    word, following = cyrillic | cyrillic << _ONE, set_bits(cyrillic) + 2 * set_bits(han)
    while leads:
        place = lowest_bit(leads)
        leads &= leads - _ONE
        point, width = _decode(word_at(text, at + place))
        if place and place + width > size:
            return place, word, following
        kind = classes[np.uint64(point)]
        if kind == _SPACE:
            for index in range(width):
                text[at + place + index] = 32
        else:
            following += width - 1
            word |= np.uint64((kind == _WORD) * ((1 << width) - 1)) << np.uint64(place)
    return size, word, following


@kernel
def _squeeze(values: np.ndarray, offsets: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    text = _blanked(values)
    squeezed = np.empty(len(text), np.uint8)
    edges = np.zeros(len(offsets), np.int64)
    characters = np.empty(len(offsets) - 1, np.uint32)
    filled = 0
    for row in range(len(characters)):
        at, end, start, following, was_solid = offsets[row], offsets[row + 1], filled, 0, _NONE
        while at < end:
            size = min(end - at, BLOCK)
            if bytes_between(text, at, 0x80, 0xFF):
                size, _, block_following = _wide_block(text, at, size, classes)
                following += block_following
            inside = _ALL >> np.uint64(BLOCK - size)
            solid = ~bytes_between(text, at, 32, 32) & inside
            kept = (solid | solid << _ONE | was_solid) & inside
            while kept:  # a run of kept bytes at a time
                first, carried = lowest_bit(kept), kept + (kept & _NONE - kept)
                copy_block(text, at + first, squeezed, filled)
                filled += lowest_bit(carried) - first
                kept &= carried
            was_solid = solid >> np.uint64(size - 1)
            at += size
        if filled > start and not was_solid:
            filled -= 1
        edges[row + 1] = filled
        characters[row] = filled - start - following
    return squeezed[:filled], edges, characters


def squeeze(texts: Ragged) -> tuple[Ragged, np.ndarray]:
    """Collapse each text's whitespace as `" ".join(text.split())` does. Also return the new lengths in characters."""
    values, offsets, characters = _squeeze(texts.values, texts.offsets, _classes(False))
    return Ragged(values, offsets), characters


@kernel
def _mixed(state: np.uint64) -> np.uint64:
    state *= np.uint64(0x9E3779B97F4A7C15)
    return state ^ state >> np.uint64(32)


@kernel
def _lex(values: np.ndarray, offsets: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    text = _blanked(values)
    hashes = np.empty(len(values) + 1, np.uint64)
    edges = np.zeros(len(offsets), np.int64)
    count = _NONE
    for row in range(len(offsets) - 1):
        at, end, in_word = offsets[row], offsets[row + 1], False
        while at < end:
            size, word, following = min(end - at, BLOCK), _NONE, _NONE
            if bytes_between(text, at, 0x80, 0xFF):
                size, word, _ = _wide_block(text, at, size, classes)
                following = bytes_between(text, at, 0x80, 0xBF)
            word |= bytes_between(text, at, 48, 57) | bytes_between(text, at, 65, 90)
            word |= bytes_between(text, at, 95, 95) | bytes_between(text, at, 97, 122)
            # A block ends before a word that may go on. So a longer word is cut at the same places wherever it stands.
            others = ~word & _ALL >> np.uint64(BLOCK - size)
            if others and at + size < end:
                size = highest_bit(others) + 1
            solid = ~bytes_between(text, at, 32, 32) & _ALL >> np.uint64(BLOCK - size)
            starts = solid & ~following & ~(word & word << _ONE)
            lasts = solid & ~((solid & ~starts) >> _ONE)
            state = _ONE
            if in_word and word & _ONE:
                count -= _ONE
                state = hashes[count]
            while starts:
                first, last = at + lowest_bit(starts), at + lowest_bit(lasts)
                starts, lasts = starts & starts - _ONE, lasts & lasts - _ONE
                while last - first >= 8:
                    state, first = _mixed(state + word_at(text, first)), first + 8
                hashes[count] = _mixed(state + (word_at(text, first) & _ALL >> np.uint64(56 - 8 * (last - first))))
                count, state = count + _ONE, _ONE
            at, in_word = at + size, not others
        edges[row + 1] = count
    return hashes[:count], edges


def lex(texts: Ragged, keep_marks: bool = False) -> Ragged:
    """Split each text into lexical tokens and return their hashes.

    A token is a run of letters, digits and underscores, or any other single non-space character. With
    `keep_marks`, combining marks count as letters, so that the words of Indic scripts stay whole.
    """
    return Ragged(*_lex(texts.values, texts.offsets, _classes(keep_marks)))


def token_spans(text: str, keep_marks: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end, in characters, of each token that `lex` finds in the text."""
    kinds = _classes(keep_marks)[np.frombuffer(text.encode("utf-32-le"), np.uint32)]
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
        row_tokens = tokens[offsets[row] : offsets[row + 1]]
        out = hashes[edges[row] : edges[row + 1]]
        if len(out):
            state = np.uint64(0)
            for index in range(width - 1):
                state = state * base + row_tokens[index]
            entering = row_tokens[width - 1 :]
            for index in range(len(out)):
                state = state * base + entering[index]
                mixed = (state ^ state >> np.uint64(32)) * np.uint64(0xFF51AFD7ED558CCD)
                out[index] = mixed ^ mixed >> np.uint64(32)
                state -= row_tokens[index] * leaving
    return hashes


def shingle(tokens: Ragged, width: int) -> Ragged:
    """Return a 64-bit hash of each run of `width` tokens, in order and with repeats."""
    edges = offsets_from(np.maximum(tokens.lengths - width + 1, 0))
    return Ragged(_shingle(tokens.values, tokens.offsets, width, edges), edges)


@kernel
def _as_sets(values: np.ndarray, offsets: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort and deduplicate each row of hashes.

    Hashes are uniform, so an ordered table indexed by their top bits sorts them in linear time.
    """
    empty = np.uint64(2**64 - 1)
    table = np.empty(3 * longest + 1, np.uint64)
    distinct = np.empty(len(values) + 1, np.uint64)
    edges = np.zeros(len(offsets), np.int64)
    size = np.uint64(0)
    for row in range(len(offsets) - 1):
        hashes = values[offsets[row] : offsets[row + 1]]
        slots, used = np.uint64(2 * len(hashes)), np.uint64(0)
        table[: 3 * len(hashes)] = empty
        for index in range(len(hashes)):
            carried = hashes[index]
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
    """Sort each row of hashes and drop its repeats."""
    return Ragged(*_as_sets(hashes.values, hashes.offsets, int(hashes.lengths.max(initial=0))))
