"""Puts a region's segments on lines, in reading order. A row of a table is one line, even if its cells wrap."""

import re
from dataclasses import dataclass, replace

from corpus_assets.extraction.pdf.segments import Segment

BULLETS = "•◦▪▫■□●○‣⁃∙·►▶➢"
_NUMBERING = r"\(?(?:\d{1,3}|[a-z]|[ivx]{1,5})[.)]|\[\d{1,3}\]"
LIST_MARKER = re.compile(rf"[{BULLETS}]|(?:[-–*∗]|{_NUMBERING})(?= )")
_LABEL = re.compile(rf"[-–*∗o{BULLETS}]|{_NUMBERING}|[A-Z]\.|\^\S+|[⁰¹²³⁴-⁹]+")
_SECTION_NUMBER = re.compile(r"[\dA-Z]\d?(\.\d+)*\.?")
_MOST_CELL_LINES = 12

Cell = list[Segment]  # its lines


@dataclass(eq=False)
class Line:
    cells: list[Cell]
    segments: list[Segment]  # as they were drawn, for the spacing of code

    @property
    def first(self) -> Segment:
        return self.cells[0][0]

    @property
    def left(self) -> float:
        return min(segment.left for segment in self.segments)

    @property
    def right(self) -> float:
        return max(segment.right for segment in self.segments)

    @property
    def bottom(self) -> float:
        return max(cell[-1].baseline for cell in self.cells)

    @property
    def is_row(self) -> bool:
        return len(self.cells) > 1

    @property
    def is_code(self) -> bool:
        return (
            bool(self.segments[0].pitch)
            and all(len(cell) == 1 for cell in self.cells)
            and (
                all(segment.pitch for segment in self.segments) or self.cells[-1][0].text.startswith(("#", "//", "/*"))
            )
        )


def lines_of(segments: list[Segment]) -> list[Line]:
    """Follow the order of drawing, which keeps a table's cells whole, except where it goes back up the page."""
    lines: list[Line] = []
    for segment in segments:
        if (start := _row_start(lines, segment)) is not None:
            for wrapped in lines[start + 1 :]:
                _wrap(lines[start], wrapped)
            del lines[start + 1 :]
            _extend(lines[start], segment)
        else:
            lines.append(Line([[segment]], [segment]))
    rows: list[Line] = []
    for line in _from_the_top(lines):
        if rows and _continues_cell(rows[-1], line):
            _wrap(rows[-1], line)
        else:
            rows.append(line)
    return rows


def _row_start(lines: list[Line], segment: Segment) -> int | None:
    """Return the place of the line that `segment` goes on with: one about level with it, if all since is beside it."""
    if lines and segment.right < lines[-1].left and segment.is_level_with(lines[-1].first):
        return len(lines) - 1  # written from right to left
    start = None
    for place in reversed(range(max(len(lines) - _MOST_CELL_LINES, 0), len(lines))):
        line = lines[place]
        drop = (segment.baseline - line.first.baseline) / segment.size
        if line.right > segment.left + 0.3 * segment.size or drop > 0.7:
            break
        # Cells may be centred in their row, so that a taller one starts higher.
        if drop > (-2.5 if line.is_row else -0.7):
            start = place
    return start


def _extend(line: Line, segment: Segment) -> None:
    line.segments.append(segment)
    last = line.cells[-1][-1]
    gap, em = max(segment.left - last.right, last.left - segment.right), max(last.size, segment.size)
    is_label = len(line.segments) == 2 and (
        _LABEL.fullmatch(last.text)
        or (gap < 1.6 * em and _SECTION_NUMBER.fullmatch(last.text) and segment.text[0].isalpha())
    )
    # A justified line may be stretched, most of all after a sentence.
    widest_space = max(1.1 * em, 3.2 * max(last.word_gap, segment.word_gap))
    if len(line.cells[-1]) > 1 or not segment.is_level_with(last) or not (is_label or gap < widest_space):
        line.cells.append([segment])
        return
    pitch = segment.pitch if last.pitch else 0
    left, right = min(last.left, segment.left), max(last.right, segment.right)
    longer = max(last, segment, key=lambda part: part.width)
    line.cells[-1][-1] = replace(longer, text=f"{last.text} {segment.text}", left=left, right=right, pitch=pitch)


def _wrap(row: Line, line: Line) -> None:
    row.cells[-1] += [segment for cell in line.cells for segment in cell]
    row.segments += line.segments


def _continues_cell(row: Line, line: Line) -> bool:
    last = row.cells[-1][-1]
    is_below = 0 < line.first.baseline - last.baseline < 1.45 * last.size
    shifts = (line.left - row.cells[-1][0].left, (line.left + line.right - last.left - last.right) / 2)
    is_aligned = min(map(abs, shifts)) < 0.5 * last.size and line.left > row.cells[0][0].right  # flush left or centred
    return row.is_row and not (row.is_code or line.is_row) and is_below and is_aligned


@dataclass
class _Block:
    lines: list[Line]
    left: float
    right: float


def _from_the_top(lines: list[Line]) -> list[Line]:
    """Move each block of lines before the first that was drawn earlier and lies wholly under it."""
    blocks: list[_Block] = []
    for line in lines:
        if blocks and 0 < line.first.baseline - blocks[-1].lines[-1].bottom < 1.8 * line.first.size:
            block = blocks[-1]
            block.lines.append(line)
            block.left, block.right = min(block.left, line.left), max(block.right, line.right)
        else:
            blocks.append(_Block([line], line.left, line.right))
    ordered: list[_Block] = []
    for block in blocks:
        bottom = block.lines[-1].bottom + 0.8 * block.lines[-1].first.size
        under = (
            place
            for place, other in enumerate(ordered)
            if other.left < block.right and block.left < other.right and other.lines[0].first.baseline > bottom
        )
        ordered.insert(next(under, len(ordered)), block)
    return [line for block in ordered for line in block.lines]
