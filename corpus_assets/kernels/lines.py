"""Lines and paragraphs are counted here. A line ends as in `str.splitlines`, and a paragraph at an empty line."""

import numpy as np

from corpus_assets.kernels.characters import BREAK, SPACE, TERMINAL, TRAILING
from corpus_assets.kernels.compiler import Index, kernel
from corpus_assets.kernels.ragged import Ragged

SHORT_LINE_CHARS = 30
_FIELDS = [
    *("chars", "breaks", "hashes", "ellipses"),  # CRLF is one character
    *("hangul_syllables", "hangul_words"),  # a word is a run of syllables
    *("lines", "bulleted", "trailing_off"),  # empty lines count; the last are those that end in an ellipsis
    *("pieces", "repeated_pieces", "repeated_piece_chars"),  # of the text when it is cut at each run of breaks
    *("solid", "terminated", "short", "repeated_solid_chars"),  # lines that are not blank
    *("paragraphs", "repeated_paragraphs", "repeated_paragraph_chars"),
]
LINE_COUNTS = np.dtype([(name, np.int64) for name in _FIELDS])
_STRIDE = 16  # classes that one vector instruction can test
_DOT, _HASH, _HYPHEN = b".#-"
_BULLET, _ELLIPSIS = 0xA2, 0xA6  # the last bytes of • and …
_FIRST_WIDE, _FIRST_HANGUL, _LAST_WIDE = 0xE3, 0xEA, 0xED  # first bytes: U+3000 to U+D7FF has kana, Han and Hangul


@kernel
def line_at(classes: np.ndarray, start: Index) -> tuple[Index, Index, Index, Index]:
    """Locate the line at `start`: return its trimmed start and end, its untrimmed end, and the next line's start."""
    at, size = np.uint64(start), np.uint64(len(classes))
    while at + np.uint64(_STRIDE) <= size:
        seen = 0
        for index in range(_STRIDE):
            seen |= classes[at + np.uint64(index)]
        if seen & BREAK:
            break
        at += np.uint64(_STRIDE)
    while at < size and not classes[at] & BREAK:
        at += np.uint64(1)
    first, last, end, following = start, np.int64(at), np.int64(at), np.int64(at) + 1
    while following < len(classes) and classes[following] & TRAILING:
        following += 1
    while first < last and classes[first] & SPACE:
        first += 1
    while last > first and classes[last - 1] & SPACE:
        last -= 1
    return first, last, end, following


@kernel
def hash_and_length(text: np.ndarray, start: Index, end: Index) -> tuple[np.uint64, int]:
    """Return a 64-bit hash of `text[start:end]`, and its length in characters."""
    span = text[start:end]
    state, characters = np.uint64(len(span)), 0
    for at in range(len(span)):
        characters += span[at] & 0xC0 != 0x80
    for at in range(0, len(span), 8):
        eight = np.uint64(0)
        if at + 8 <= len(span):  # a loop of fixed length becomes one load
            for index in range(8):
                eight |= np.uint64(span[np.uint64(at) + np.uint64(index)]) << np.uint64(8 * index)
        else:
            for index in range(at, len(span)):
                eight = eight << np.uint64(8) | np.uint64(span[index])
        state = (state + np.uint64(1)) * np.uint64(0xFF51AFD7ED558CCD) ^ eight
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    return state, characters


@kernel
def _seen_before(table: np.ndarray, slots: int, value: np.uint64) -> bool:
    """Add `value` to a hash set, and tell whether it was already there.

    The set may have at most `slots / 2` members, and `table` must start as `1.5 * slots` zeros.
    """
    key = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93) | np.uint64(1)
    slot = (key >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)
    while table[slot] and table[slot] != key:
        slot += np.uint64(1)
    seen = table[slot] == key
    table[slot] = key
    return seen


@kernel
def _is_mark(text: np.ndarray, at: int, last_byte: int) -> bool:
    return 0 <= at < len(text) - 2 and text[at] == 0xE2 and text[at + 1] == 0x80 and text[at + 2] == last_byte


@kernel
def _count_marks(text: np.ndarray, classes: np.ndarray, counts: np.void) -> int:
    """Count characters, line breaks, `#` signs and ellipses. Return an upper bound on the number of non-empty lines."""
    chars = breaks = hashes = dots = filled = 0
    for at in range(len(text)):
        chars += classes[at] & TRAILING == 0
        breaks += classes[at] & (BREAK | TRAILING) == BREAK
        hashes += text[at] == _HASH
    before, after = classes[:-1], classes[1:]
    for at in range(len(after)):
        filled += after[at] & ~before[at] & BREAK != 0
    ellipses, suspect, following = 0, False, text[1:]
    for at in range(len(following)):
        suspect |= (following[at] == _ELLIPSIS) | (following[at] == _DOT) & (text[at] == _DOT)
    for at in range(len(text) if suspect else 0):
        dots = (dots + 1) * (text[at] == _DOT)
        if dots == 3 or (text[at] == _ELLIPSIS and _is_mark(text, at - 2, _ELLIPSIS)):
            ellipses, dots = ellipses + 1, 0
    counts["chars"], counts["breaks"], counts["hashes"], counts["ellipses"] = chars, breaks, hashes, ellipses
    return filled + 1


@kernel
def _count_hangul(text: np.ndarray, counts: np.void) -> None:
    syllables = words = following = 0
    suspect = False
    for at in range(len(text)):
        suspect |= (text[at] >= _FIRST_HANGUL) & (text[at] <= _LAST_WIDE)
    for at in range(len(text) - 1 if suspect else 0):
        if _FIRST_HANGUL < text[at] <= _LAST_WIDE or (text[at] == _FIRST_HANGUL and text[at + 1] >= 0xB0):
            words += at != following or not syllables
            syllables, following = syllables + 1, at + 3
    counts["hangul_syllables"], counts["hangul_words"] = syllables, words


@kernel
def _wide_chars(line: np.ndarray) -> int:
    """Count the Chinese, Japanese and Korean characters, each of which says as much as two letters or more."""
    count = 0
    for byte in line:
        count += (byte >= _FIRST_WIDE) & (byte <= _LAST_WIDE)
    return count


@kernel
def _count_text(text: np.ndarray, classes: np.ndarray, short: int, counts: np.void) -> None:
    _count_hangul(text, counts)
    slots = 2 * _count_marks(text, classes, counts)
    lines, paragraphs = np.zeros(slots * 3 // 2, np.uint64), np.zeros(slots * 3 // 2, np.uint64)
    low, high = np.int64(0), len(text)  # paragraphs are those of the text without the spaces around it
    while low < high and classes[low] & SPACE:
        low += 1
    while high > low and classes[high - 1] & SPACE:
        high -= 1
    start, paragraph, paragraph_chars = np.int64(0), np.uint64(0), -1
    while start < len(text):
        first, last, end, following = line_at(classes, start)
        counts["lines"] += 1
        if start < end:
            value, chars = hash_and_length(text, start, end)
            repeated = _seen_before(lines, slots, value)
            counts["pieces"] += 1
            counts["repeated_pieces"] += repeated
            counts["repeated_piece_chars"] += chars * repeated
            if first < last:
                dotted = last - first >= 3 and text[last - 1] == text[last - 2] == text[last - 3] == _DOT
                counts["solid"] += 1
                counts["bulleted"] += text[first] == _HYPHEN or _is_mark(text, first, _BULLET)
                counts["trailing_off"] += dotted or _is_mark(text, last - 3, _ELLIPSIS)
                counts["terminated"] += classes[end - 1] & TERMINAL != 0
                counts["short"] += chars <= short and chars + _wide_chars(text[start:end]) <= short
                counts["repeated_solid_chars"] += chars * repeated
            if low < end and start < high:
                if start < low or end > high:
                    value, chars = hash_and_length(text, max(start, low), min(end, high))
                paragraph = (paragraph ^ paragraph >> np.uint64(31)) * np.uint64(0xFF51AFD7ED558CCD) + value
                paragraph_chars += chars + 1
        if paragraph_chars >= 0 and (start == end or end >= high):
            repeated = _seen_before(paragraphs, slots, paragraph)
            counts["paragraphs"] += 1
            counts["repeated_paragraphs"] += repeated
            counts["repeated_paragraph_chars"] += paragraph_chars * repeated
            paragraph, paragraph_chars = np.uint64(0), -1
        start = following
    if len(text):
        empty_ends = (classes[0] & BREAK != 0) + (classes[-1] & BREAK != 0)
        counts["pieces"] += empty_ends
        counts["repeated_pieces"] += empty_ends == 2


@kernel
def _count(values: np.ndarray, offsets: np.ndarray, classes: np.ndarray, short: int, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        start, end = offsets[row], offsets[row + 1]
        _count_text(values[start:end], classes[start:end], short, counts[row])


def count_lines(texts: Ragged, classes: np.ndarray, short: int = SHORT_LINE_CHARS) -> np.ndarray:
    """Return `LINE_COUNTS` for each text. A repeat is any occurrence but the first.

    A line is short if it has at most `short` characters. A Chinese, Japanese or Korean character counts as two.
    """
    counts = np.zeros(len(texts), LINE_COUNTS)
    _count(texts.values, texts.offsets, classes, short, counts)
    return counts


@kernel
def _row_hashes(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        hashes[row] = hash_and_length(values, offsets[row], offsets[row + 1])[0]
    return hashes


def row_hashes(rows: Ragged) -> np.ndarray:
    """Hash each row to 64 bits, fast enough for millions of short rows.

    Do not store these hashes; `hashes.digests` is for that.
    """
    return _row_hashes(rows.values, rows.offsets)
