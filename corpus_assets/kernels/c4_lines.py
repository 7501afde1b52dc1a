"""C4's line rules decide which lines stay, what is cut from them, and which lines get their document dropped."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.characters import QUOTE, SPACE, TERMINAL, TRAILING, UNPUNCTUATED, UNSPACED
from corpus_assets.kernels.compiler import Index, kernel
from corpus_assets.kernels.lines import line_at
from corpus_assets.kernels.ragged import Ragged, read_only

_FOLDED = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_EDIT, _CITATION_NEEDED = np.frombuffer(b"[edit]", np.uint8), np.frombuffer(b"[citation needed]", np.uint8)
_LANE_STARTS, _LANE_ENDS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_ENDINGS = tuple(b".?!\"'")


class LineRules(NamedTuple):
    max_word_chars: int
    min_words: int
    citations: bool
    terminal_punctuation: bool


@kernel
def _holds(text: np.ndarray, at: int, end: int, phrase: np.ndarray, fold: bool) -> bool:
    """Tell whether `phrase` occurs at `at` and fits before `end`. With `fold`, the text's ASCII is lowercased first."""
    if at + len(phrase) > end:
        return False
    for index in range(len(phrase)):
        if (_FOLDED[text[at + index]] if fold else text[at + index]) != phrase[index]:
            return False
    return True


@kernel
def _citation_end(text: np.ndarray, at: int, end: int) -> int:
    """Return the end of the citation mark, such as `[1]`, that starts at `at`. Return `at` if none starts there."""
    after = at + 1
    while after < end and ord("0") <= text[after] <= ord("9"):
        after += 1
    if after < end and text[after] == ord("]"):
        return after + 1
    if _holds(text, at, end, _EDIT, False):
        return at + len(_EDIT)
    return at + len(_CITATION_NEEDED) if _holds(text, at, end, _CITATION_NEEDED, False) else at


@kernel
def _copy_line(
    line: np.ndarray, classes: np.ndarray, target: np.ndarray, citations: bool, trim: bool
) -> tuple[Index, Index, Index, int]:
    """Copy a line to `target`, leaving out citation marks if `citations` is set.

    With `trim`, also drop the spaces that the marks leave at the line's start. Return the copy's length, its length
    without trailing spaces, the classes of its last character, and the union of all characters' classes.
    """
    seen, bracketed = 0, False
    for index in range(len(line)):
        target[index] = line[index]
        seen |= classes[index]
        bracketed |= line[index] == ord("[")
    if not (bracketed and citations):
        return len(line), len(line), np.int64(classes[-1]) if len(line) else 0, seen
    at, length, solid_length, last_class = np.uint64(0), np.uint64(0), np.uint64(0), 0
    while at < len(line):
        if line[at] == ord("["):
            after = np.uint64(_citation_end(line, np.int64(at), len(line)))
            if after > at:
                at = after
                continue
        target[length], last_class = line[at], classes[at]
        solid = last_class & SPACE == 0
        length += np.uint64(solid | (length > 0) | (not trim))
        solid_length = length if solid else solid_length
        at += np.uint64(1)
    return np.int64(length), np.int64(solid_length), last_class, seen


@kernel
def _may_hold_word_over(classes: np.ndarray, limit: int) -> bool:
    """Tell cheaply whether a line may hold a word of more than `limit` characters.

    Such a word always covers a whole aligned block of half that many bytes.
    """
    block = limit // 2 + 1
    for end in range(block, len(classes) + 1, block):
        at = end - block
        while at < end and not classes[at] & SPACE:
            at += 1
        if at == end:
            return True
    return False


@kernel
def _has_fitting_words(classes: np.ndarray, rules: LineRules) -> bool:
    """Tell whether a line has enough space-separated words, and none that is too long.

    Two characters of a script without spaces count as one word.
    """
    halves, length, suspect = 0, 0, _may_hold_word_over(classes, rules.max_word_chars)
    for at in range(len(classes)):
        inside = classes[at] & (SPACE | UNSPACED) == 0
        halves += 2 * (inside & (length == 0)) + (classes[at] & (UNSPACED | TRAILING) == UNSPACED)
        length = (length + (classes[at] & TRAILING == 0)) * inside
        if length > rules.max_word_chars:
            return False
        if halves >= 2 * rules.min_words and not suspect:
            return True
    return halves >= 2 * rules.min_words


@kernel
def _ends_well(line: np.ndarray, last_class: int, seen: int) -> bool:
    """Tell whether a line ends in terminal punctuation other than `...`, or is in a script that uses none."""
    if seen & UNPUNCTUATED:
        return True
    if not len(line) or (len(line) >= 3 and line[-1] == line[-2] == line[-3] == ord(".")):
        return False
    return line[-1] in _ENDINGS or last_class & (TERMINAL | QUOTE if seen & UNSPACED else TERMINAL) != 0


def _phrase_masks(phrases: Ragged) -> np.ndarray:
    """Build the shift-and masks that match the last 8 bytes of each phrase. Phrases share 8 lanes of 8 bits."""
    masks = np.zeros(256, np.uint64)
    for number in range(len(phrases)):
        backwards = phrases[number][::-1]
        for distance in range(8):
            fitting = backwards[distance] == _FOLDED if distance < len(backwards) else slice(None)
            masks[fitting] |= np.uint64(1 << (number % 8 * 8 + 7 - distance))
    return read_only(masks)


@kernel
def _first_phrase(line: np.ndarray, phrases: np.ndarray, edges: np.ndarray, masks: np.ndarray) -> int:
    """Return the index of the first listed phrase that the line holds, or the number of phrases if it holds none."""
    found, state = len(edges) - 1, ~np.uint64(0)
    for at in range(len(line)):
        state = (state << np.uint64(1) | _LANE_STARTS) & masks[line[at]]
        if state & _LANE_ENDS:
            for number in range(found):
                phrase = phrases[edges[number] : edges[number + 1]]
                if len(phrase) <= at + 1 and _holds(line, at + 1 - len(phrase), len(line), phrase, True):
                    found = number
                    break
    return found


@kernel
def _clean(
    values: np.ndarray,
    offsets: np.ndarray,
    all_classes: np.ndarray,
    rules: LineRules,
    phrases: np.ndarray,
    phrase_edges: np.ndarray,
    masks: np.ndarray,
) -> tuple[np.ndarray, ...]:
    kept, edges = np.empty(len(values) + 1, np.uint8), np.zeros(len(offsets), np.int64)
    hits = np.zeros((len(offsets) - 1, len(phrase_edges) - 1), np.int64)
    size = 0
    for row in range(len(hits)):
        text, classes = values[offsets[row] : offsets[row + 1]], all_classes[offsets[row] : offsets[row + 1]]
        start, solid_end = np.int64(0), size
        while start < len(text):
            at, last, _, start = line_at(classes, start)
            if not _has_fitting_words(classes[at:last], rules):
                continue
            line_start = size + (size > edges[row])
            length, solid_length, last_class, seen = _copy_line(
                text[at:last], classes[at:last], kept[line_start:], rules.citations, size == edges[row]
            )
            line = kept[line_start : line_start + length]
            if rules.terminal_punctuation and not _ends_well(line, last_class, seen):
                continue
            phrase = _first_phrase(line, phrases, phrase_edges, masks)
            if phrase < hits.shape[1]:
                hits[row, phrase] += 1
                continue
            if line_start > size:
                kept[size] = ord("\n")
            size = line_start + length
            solid_end = line_start + solid_length if solid_length else solid_end
        edges[row + 1] = size = solid_end
    return kept[:size], edges, hits


def clean_lines(texts: Ragged, classes: np.ndarray, rules: LineRules, phrases: list[str]) -> tuple[Ragged, np.ndarray]:
    """Keep each text's lines that pass `rules` and hold none of `phrases`, ignoring ASCII case, and trim them.

    Also return the number of lines that each phrase removed from each text. A line that holds several phrases is
    counted for the first in the list.
    """
    folded = Ragged.from_texts([phrase.encode().lower().decode() for phrase in phrases])
    values, offsets, hits = _clean(
        texts.values, texts.offsets, classes, rules, folded.values, folded.offsets, _phrase_masks(folded)
    )
    return Ragged(values, offsets), hits
