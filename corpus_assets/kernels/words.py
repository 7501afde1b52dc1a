"""Text is split into words nearly as spaCy's English tokenizer does, since the published quality rules count those.

Punctuation is split off both ends of a run of non-space characters. What remains is cut at hyphens, slashes and the
like, unless it is a URL or an email address. In a script without spaces, each character is a word.

A word is stored in 64 bits: a hash, its length in characters, whether it starts a line, and the classes in
`WORD_CLASSES` that any of its characters has.
"""

import numpy as np

from corpus_assets.kernels.characters import (
    BREAK,
    CLOSING,
    DIGIT,
    LETTER,
    LOWER,
    OPENING,
    QUOTE,
    REAL,
    SPACE,
    SYMBOL,
    TERMINAL,
    TRAILING,
    UNPUNCTUATED,
    UNSPACED,
    UPPER,
)
from corpus_assets.kernels.compiler import Index, kernel
from corpus_assets.kernels.ragged import Ragged, read_only

WORD_CLASSES = LETTER | REAL | TERMINAL | UNSPACED | UNPUNCTUATED
STARTS_LINE = BREAK
LENGTH_SHIFT, MAX_LENGTH = 6, 2**29 - 1
_HASH_BITS = np.uint64(2**64 - 2**35)

_DOT, _HYPHEN, _PLUS, _COMMA, _COLON, _SLASH, _AT, _PERCENT, _EQUALS, _BRACKET = b".-+,:/@%=)"
_JOINERS = tuple(b"-:/=<>~")


def _packed(spellings: str) -> np.ndarray:
    """Pack short, space-separated strings into sorted integers, for `_is_among` to search."""
    return np.sort([int.from_bytes(spelling.encode()) for spelling in spellings.split()])


_ABBREVIATIONS = _packed(
    "Mr. Mrs. Ms. Dr. Prof. Jr. St. Mt. Gen. Gov. Sen. Rep. Rev. Adm. Inc. Ltd. Co. co. Corp. Bros. vs. Ph.D. "
    "e.g. E.g. i.e. I.e. a.m. p.m. Jan. Feb. Mar. Apr. Jun. Jul. Aug. Sep. Sept. Oct. Nov. Dec. Calif. Fla. and/or"
)
_UNITS = _packed("km m cm mm nm in ft kg g mg t lb oz mph mb MB kb KB gb GB TB T G M K am pm")
_CLITICS = _packed("n't 'm 'd 'll 're 've n’t ’m ’d ’ll ’re ’ve")
_POSSESSIVES = _packed("'s 'S ’s ’S")


@kernel
def _is_among(text: np.ndarray, start: int, end: int, packed: np.ndarray) -> bool:
    if end - start > 7:
        return False
    number = 0
    for at in range(start, end):
        number = number << 8 | text[at]
    found = False
    for candidate in packed:
        found |= candidate == number
    return found


@kernel
def _opening_end(text: np.ndarray, classes: np.ndarray, start: int, end: int) -> int:
    """Return the end of the punctuation to split off the word's start, or `start` if there is none."""
    after = start + 1
    if text[start] == _DOT:
        while after < end and text[after] == _DOT:
            after += 1
        return after if after > start + 1 else start
    if not classes[start] & OPENING or (text[start] == _PLUS and after < end and classes[after] & DIGIT):
        return start
    while after < end and classes[after] & TRAILING:
        after += 1
    return after


@kernel
def _closing_start(text: np.ndarray, classes: np.ndarray, start: int, end: int) -> int:
    """Return the start of the punctuation, possessive or unit to split off the end of the word, or else `end`."""
    last = end - 1
    while last > start and classes[last] & TRAILING:
        last -= 1
    before = classes[last - 1] if last > start else np.uint16(0)
    if classes[last] & CLOSING:
        return last - 1 if before and text[last] == _COLON and text[last - 1] == _BRACKET else last
    if last == start:
        return end
    if text[last] == _DOT:
        if text[last - 1] == _DOT:
            while last > start and text[last - 1] == _DOT:
                last -= 1
            return last
        if before & (LOWER | DIGIT | CLOSING) or text[last - 1] in (_PERCENT, _HYPHEN, _PLUS):
            return last
        return last if before & UPPER and last - 1 > start and classes[last - 2] & UPPER else end
    if classes[last] & OPENING:
        return last if before & DIGIT and text[last] != _EQUALS else end
    for at in range(last, max(start, end - 5), -1):
        if classes[at - 1] & DIGIT and _is_among(text, at, end, _UNITS):
            return at
        if classes[at] & QUOTE and _is_among(text, at, end, _POSSESSIVES):
            return at
    return end


@kernel
def _is_address(text: np.ndarray, classes: np.ndarray, start: int, end: int) -> bool:
    """Tell whether the word is a host name, with an optional scheme or user before it and port or path after it."""
    dotted, letters, readable = False, 0, True  # of the host so far; `letters` is -1 unless its last label is a TLD
    at = start
    while at < end:
        byte = text[at]
        if byte == _AT or (byte == _COLON and at + 2 < end and text[at + 1] == text[at + 2] == _SLASH):
            dotted, letters, readable = False, 0, True
            at += 0 if byte == _AT else 2
        elif byte in (_SLASH, ord("?"), ord("#")) or (byte == _COLON and at + 2 < end and classes[at + 2] & DIGIT):
            break
        elif byte == _DOT:
            readable &= at > start and classes[at - 1] & (LETTER | DIGIT) != 0
            dotted, letters = True, 0
        elif classes[at] & LOWER:
            letters += letters >= 0
        else:
            readable &= classes[at] & (LETTER | DIGIT) != 0 or byte in (_HYPHEN, ord("_"))
            letters = -1
        at += 1
    return readable and dotted and letters >= 2


@kernel
def _inner_end(text: np.ndarray, classes: np.ndarray, at: int, end: int) -> int:
    """Return the end of the punctuation at `at` if it splits the word in two, or else `at`."""
    byte, after = text[at], at + 1
    while after < end and (classes[after] & TRAILING or (byte == _DOT and text[after] == _DOT)):
        after += 1
    general = byte == 0xE2 and after == at + 3 and text[at + 1] == 0x80  # the block of dashes and the ellipsis
    if classes[at] & SYMBOL or (byte == _DOT and after > at + 1) or (general and text[at + 2] == 0xA6):
        return after
    if after == end:
        return at
    left, right = classes[at - 1], classes[after]
    if left & DIGIT and byte in (_PLUS, _HYPHEN, ord("*"), ord("^")) and (right & DIGIT or text[after] == _HYPHEN):
        return after
    if byte == _DOT:
        return after if left & (LOWER | QUOTE) and right & (UPPER | QUOTE) else at
    if byte == _COMMA:
        return after if left & right & LETTER else at
    while byte == _HYPHEN and after < min(at + 3, end - 1) and text[after] == _HYPHEN:
        after += 1
    joining = byte in _JOINERS or (general and text[at + 2] in (0x93, 0x94))
    return after if joining and left & (LETTER | DIGIT) and classes[after] & LETTER else at


@kernel
def _cut_run(text: np.ndarray, classes: np.ndarray, start: int, end: int, cuts: np.ndarray) -> None:
    """Mark in `cuts` where words start within a run of non-space characters."""
    while start < end:
        if end - start == 2 and text[start + 1] == _DOT and classes[start] & LOWER:
            return
        if text[end - 1] in (_DOT, ord("r")) and _is_among(text, start, end, _ABBREVIATIONS):
            return
        if end - start == 2 and text[start] == _BRACKET and text[start + 1] == _COLON:
            return
        opened = _opening_end(text, classes, start, end)
        closed = _closing_start(text, classes, opened, end) if opened < end else end
        if opened == start and closed == end:
            break
        if opened > start and closed == end - 1 and _is_among(text, opened, end, _ABBREVIATIONS):
            closed = end
        cuts[opened] = cuts[closed] = True
        start, end = opened, closed
    address_checked = False
    at = start + 1
    while at < end:
        after = at
        if classes[at] & QUOTE and text[at] != _COMMA:
            clitic = at - 1 if text[at - 1] == ord("n") and text[end - 1] == ord("t") else at
            cuts[clitic] |= _is_among(text, clitic, end, _CLITICS)
        elif not classes[at] & (LETTER | DIGIT | TRAILING):
            after = _inner_end(text, classes, at, end)
        if after > at:
            if not address_checked and _is_address(text, classes, start, end):
                return
            cuts[at] = cuts[after] = address_checked = True
        at = max(after, at + 1)


@kernel
def _cut_unspaced(text: np.ndarray, classes: np.ndarray, start: int, end: int, cuts: np.ndarray) -> None:
    """Mark each character of a script without spaces as a word, and cut the text between them as usual."""
    for at in range(start, end):
        if classes[at] & UNSPACED:
            if start < at:
                _cut_run(text, classes, start, at, cuts)
            cuts[at] |= not classes[at] & TRAILING
            start = at + 1
        elif at == start:
            cuts[at] = True
    if start < end:
        _cut_run(text, classes, start, end, cuts)


@kernel
def _cut_text(text: np.ndarray, classes: np.ndarray, cuts: np.ndarray) -> None:
    """Mark the word starts that do not follow a space. Runs of plain letters, the usual case, are skipped."""
    size, at = np.uint64(len(text)), np.uint64(0)
    while True:
        while at < size and (classes[at] & SPACE != 0) | (classes[at] & ~(LOWER | UPPER) == LETTER | REAL):
            at += np.uint64(1)
        if at == size:
            return
        start, end, seen = np.int64(at), np.int64(at), 0
        while start and not classes[start - 1] & SPACE:
            start -= 1
        while end < len(text) and not classes[end] & SPACE:
            seen |= classes[end]
            end += 1
        # The commonest cases need no rules: a mark alone, and plain letters before a comma or a sure full stop.
        only_last = np.int64(at) == end - 1
        stop = text[at] == _DOT and end - start > 3 and classes[end - 2] & LOWER
        if only_last and (
            start == end - 1 or text[at] == _COMMA or (stop and (end - start > 6 or text[start] >= ord("a")))
        ):
            cuts[at] = True
        elif seen & UNSPACED:
            _cut_unspaced(text, classes, start, end, cuts)
        else:
            _cut_run(text, classes, start, end, cuts)
        at = np.uint64(end)


@kernel
def _pack(text: np.ndarray, classes: np.ndarray, cuts: np.ndarray, words: np.ndarray) -> Index:
    """Write the text's 64-bit words into `words`, and return their number.

    The loop has no branches, since the processor cannot predict where a word ends.
    """
    zero, low_bit = np.uint64(0), np.uint64(1)
    count, state, facts, in_word = zero, zero, np.uint64(STARTS_LINE), zero
    for at in range(len(text)):
        char_class = np.uint64(classes[at])
        solid = ~char_class // np.uint64(SPACE) & low_bit
        goes_on = in_word & solid & ~np.uint64(cuts[at])
        # A word's first byte clears what is known but for a break before it, and overwrites the entry of a space.
        state = ((state & zero - goes_on) + np.uint64(text[at]) + low_bit) * np.uint64(0x9E3779B97F4A7C15)
        facts &= zero - goes_on | np.uint64(STARTS_LINE) & in_word - low_bit
        facts += (~char_class // np.uint64(TRAILING) & low_bit) << np.uint64(LENGTH_SHIFT)
        facts |= char_class & np.uint64(WORD_CLASSES | STARTS_LINE)
        count -= goes_on
        words[count] = state & _HASH_BITS | facts
        count += solid
        in_word = solid
    return np.int64(count)


@kernel
def _split(values: np.ndarray, offsets: np.ndarray, all_classes: np.ndarray, longest: int) -> tuple[np.ndarray, ...]:
    words, edges = np.empty(len(values) + 1, np.uint64), np.zeros(len(offsets), np.int64)
    cuts = np.zeros(longest + 1, np.uint8)
    count = 0
    for row in range(len(offsets) - 1):
        text, classes = values[offsets[row] : offsets[row + 1]], all_classes[offsets[row] : offsets[row + 1]]
        cuts[: len(text) + 1] = False
        _cut_text(text, classes, cuts)
        count += _pack(text, classes, cuts, words[count:])
        edges[row + 1] = count
    return words[:count], edges


def split_words(texts: Ragged, classes: np.ndarray) -> Ragged:
    """Split each text into 64-bit words. `classes` is the result of `characters.classify` for `texts`."""
    return Ragged(*_split(texts.values, texts.offsets, classes, int(texts.lengths.max(initial=0))))


WORD_COUNTS = np.dtype(
    [(name, np.int64) for name in ("real", "real_chars", "with_letter", "unspaced", "unpunctuated", "sentences")]
)


@kernel
def _count(values: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        real = real_chars = with_letter = unspaced = unpunctuated = sentences = 0
        ended = False
        for word in values[offsets[row] : offsets[row + 1]].view(np.int64):
            length, is_real = word >> LENGTH_SHIFT & MAX_LENGTH, word & REAL != 0
            real += is_real
            real_chars += length * is_real
            with_letter += word & LETTER != 0
            unspaced += word & UNSPACED != 0
            unpunctuated += word & UNPUNCTUATED != 0
            starts = (word & STARTS_LINE != 0) | (ended & is_real)
            sentences += starts
            ended = (ended & (not starts)) | ((word & TERMINAL != 0) & (length == 1))
        result = counts[row]
        result.real, result.real_chars, result.with_letter = real, real_chars, with_letter
        result.unspaced, result.unpunctuated, result.sentences = unspaced, unpunctuated, sentences


def count_words(words: Ragged) -> np.ndarray:
    """Return `WORD_COUNTS` for each row of words.

    A sentence starts with each line, and at the first real word after terminal punctuation.
    """
    counts = np.zeros(len(words), WORD_COUNTS)
    _count(words.values, words.offsets, counts)
    return counts


@kernel
def _count_present(values: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        for wanted_word in wanted:
            for word in values[offsets[row] : offsets[row + 1]]:
                if word | np.uint64(STARTS_LINE) == wanted_word:
                    counts[row] += 1
                    break
    return counts


def count_present(words: Ragged, wanted: np.ndarray) -> np.ndarray:
    """Count how many of the distinct `wanted` words occur in each row."""
    return _count_present(words.values, words.offsets, read_only(np.unique(wanted | np.uint64(STARTS_LINE))))
