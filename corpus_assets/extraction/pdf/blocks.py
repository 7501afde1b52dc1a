"""Groups a document's lines into blocks: paragraphs, headings, list items, tables and code."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from corpus_assets.extraction.pdf.lines import BULLETS, LIST_MARKER, Line
from corpus_assets.extraction.pdf.segments import UNSPACED

_SENTENCE_END = re.compile(r"[.!?:;。！？：][\"'”’)\]]*(\^\S+)?$")
_RAISED = re.compile(r"[\^⁰¹²³⁴-⁹]")
_NOTE_MARK = re.compile(rf"{_RAISED.pattern}|[*∗†‡]|\d{{1,3}}[ .]")
_LEADER = re.compile(r"(\. ?){5}")
HEADING_SIZE = 1.14  # times the body's


class BlockKind(Enum):
    TEXT = auto()
    HEADING = auto()
    ITEM = auto()
    TABLE = auto()
    CODE = auto()


@dataclass
class TextBlock:
    kind: BlockKind
    lines: list[Line]
    close: bool  # it starts on the next line after the block before it, with no space or indent


@dataclass
class _Placed:
    """A line, with what its region says about it."""

    line: Line
    indent: float  # from the region's left margin
    room: float  # to the region's right margin
    step: float | None  # down from the line before it; None at the top of a region


def blocks_of(regions: list[list[Line]], body_size: float) -> Iterator[TextBlock]:
    """Yield the blocks in order. Footnotes wait for the end of the paragraph that they interrupt."""
    grouper = _Grouper(body_size, _usual_leading(regions, body_size))
    return grouper.group([_without_notes(lines, body_size) for lines in regions if lines])


def _usual_leading(regions: list[list[Line]], body_size: float) -> float:
    """Return the distance between the lines of a paragraph, in ems."""
    steps = Counter(
        round((lower.first.baseline - upper.bottom) / body_size, 1)
        for lines in regions
        for upper, lower in itertools.pairwise(lines)
        if abs(lower.first.size - body_size) < 0.5
        and not (lower.is_row or LIST_MARKER.match(lower.first.text) or _SENTENCE_END.search(upper.first.text))
        and upper.first.width > 10 * body_size
    )
    return next((step for step, _ in steps.most_common() if 1 <= step <= 2.5), 1.2)


def _without_notes(lines: list[Line], body_size: float) -> tuple[list[Line], list[Line]]:
    """Return a region's body and its footnotes."""
    start = len(lines)
    while start and lines[start - 1].first.size < 0.95 * body_size:
        start -= 1
    marked = (place for place in range(start, len(lines)) if _NOTE_MARK.match(lines[place].first.text))
    start = next(marked, len(lines)) if start else len(lines)
    return lines[:start], lines[start:]


def _placed(lines: list[Line]) -> Iterator[_Placed]:
    # Code and addresses may overrun the margin.
    rights = sorted(line.right for line in lines)
    left, right = min(line.left for line in lines), rights[-1 - len(rights) // 15]
    for previous, line in zip([None, *lines], lines, strict=False):
        step = line.first.baseline - previous.bottom if previous else None
        # A step far up leads to a column that was not recognized as one.
        is_top = step is None or step < -3 * line.first.size
        yield _Placed(line, line.left - left, right - line.right, None if is_top else step)


@dataclass
class _Grouper:
    body_size: float
    leading: float

    def group(self, regions: list[tuple[list[Line], list[Line]]]) -> Iterator[TextBlock]:
        block, previous, notes = None, None, list[Line]()
        for body, footnotes in regions:
            for current in _placed(body):
                if block and previous and self._continues(block, previous, current):
                    block.lines.append(current.line)
                else:
                    if block:
                        yield block
                    close = bool(previous and not notes and self._is_close(previous, current))
                    yield from self._notes(notes)
                    block, notes = TextBlock(self._kind(current.line), [current.line], close), []
                previous = current
            notes += footnotes
        if block:
            yield block
        yield from self._notes(notes)

    def _notes(self, lines: list[Line]) -> Iterator[TextBlock]:
        return self.group([(lines, [])]) if lines else iter(())

    def _kind(self, line: Line) -> BlockKind:
        if line.is_code:
            return BlockKind.CODE
        if line.is_row:
            return BlockKind.TABLE
        text = line.first.text
        if line.first.size > HEADING_SIZE * self.body_size and re.search(r"\w\w", text) and not _LEADER.search(text):
            return BlockKind.HEADING
        return BlockKind.ITEM if LIST_MARKER.match(text) else BlockKind.TEXT

    def _is_next_line(self, previous: _Placed, current: _Placed) -> bool:
        size = max(previous.line.first.size, current.line.first.size)
        return current.step is not None and 0 < current.step < (self.leading + 0.17) * size

    def _is_close(self, previous: _Placed, current: _Placed) -> bool:
        return (
            self._is_next_line(previous, current) and current.indent < previous.indent + 0.5 * current.line.first.size
        )

    def _continues(self, block: TextBlock, previous: _Placed, current: _Placed) -> bool:
        kind, size = self._kind(current.line), current.line.first.size
        if block.kind in (BlockKind.CODE, BlockKind.TABLE):
            is_near = current.step is None or 0 < current.step < 4 * size
            return is_near and (kind is block.kind or (block.kind is BlockKind.TABLE and current.line.is_row))
        if (
            abs(size - previous.line.first.size) > (0.2 if kind is BlockKind.CODE else 0.08) * size
            or current.line.is_row
        ):
            return False
        if block.kind is BlockKind.HEADING:
            return (
                current.step is not None and 0 < current.step < 1.5 * size and not current.line.first.text[0].isdigit()
            )
        if current.step is not None and not self._is_next_line(previous, current):
            return False
        return self._wraps(block, previous, current, kind)

    def _wraps(self, block: TextBlock, previous: _Placed, current: _Placed, kind: BlockKind) -> bool:
        """Tell whether the line before ended for lack of room, and not because its author ended it."""
        before, after = previous.line.first, current.line.first
        ends_sentence = bool(_SENTENCE_END.search(before.text))
        is_next_note = _RAISED.match(block.lines[0].first.text) and _RAISED.match(after.text)
        if after.text[0] in BULLETS or _LEADER.search(before.text) or is_next_note:
            return False
        shift = (current.indent - previous.indent) / after.size
        if kind is BlockKind.ITEM and (
            ends_sentence or abs(shift) > 0.5 or (block.kind is BlockKind.ITEM and len(block.lines) == 1)
        ):
            return False
        hangs = (
            len(block.lines) == 1 and (block.kind is BlockKind.ITEM or not ends_sentence) and kind is not BlockKind.CODE
        )
        outdents = shift < -0.5 and len(block.lines) > 1 and current.step is not None
        if (shift > 0.5 and not hangs and (current.step is not None or ends_sentence)) or (outdents and ends_sentence):
            return False
        if current.step is None and ends_sentence:
            return False
        letters = 2 if UNSPACED.match(after.text) else len(after.text.split(" ", 1)[0]) + 1
        first_word = after.width * letters / len(after.text)
        region_width = previous.indent + before.width + previous.room
        is_long = before.width > min(12 * before.size, max(7 * before.size, 0.4 * region_width))
        if is_long and previous.room < first_word + (0 if ends_sentence else 0.08 * before.width):
            return True
        if kind is not BlockKind.TEXT:
            return False
        # Abstracts, quotations and captions are narrower than their region.
        widest = max(after.width, statistics.median(line.first.width for line in block.lines[-5:]))
        if len(block.lines) > 1 and is_long and abs(before.right - block.lines[-2].first.right) < 0.1 * before.size:
            return True
        is_broken = bool(re.search(r"\w[-‐\xad]$", before.text))
        return (
            after.text[0].islower() and not ends_sentence and (is_broken or (is_long and before.width > 0.7 * widest))
        )
