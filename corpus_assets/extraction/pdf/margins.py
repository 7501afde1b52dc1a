"""Removes running heads, footers and page numbers, which show by coming back in the same place."""

import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from corpus_assets.extraction.pdf.segments import Segment

_ROMAN = r"\b(?=[ivxl])l?x{0,3}(?:ix|iv|v?i{0,3})\b"
_NUMBER = re.compile(rf"(?<!\d)\d{{1,5}}(?!\d)|{_ROMAN}(?<=\w)")
_PAGE_NUMBER = re.compile(
    rf"[-–—\[( ]*(?:(?i:page|seite|p\.) ?)?(\d{{1,4}}|{_ROMAN})(?: ?(?:/|of|von) ?\d+)?[-–—\]) ]*"
)
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}
_MARGIN = 0.2  # of the page's height
_MOST_ROWS = 3  # in one header or footer


@dataclass
class Page:
    segments: list[Segment]
    top: float
    bottom: float


class _Row(NamedTuple):
    """A line in a page's margin that white space sets apart from the body."""

    page: int
    place: int  # its distance from the nearer edge: positive from the top, negative from the bottom
    segments: list[Segment]


def remove_margins(pages: list[Page], body_size: float) -> None:
    """Remove the running heads and page numbers from `pages`."""
    rows = [row for number, page in enumerate(pages) for row in _margin_rows(number, page)]
    in_margins = {segment for row in rows for segment in row.segments}
    # Where no page has anything else, the lines near the edge are the text, however alike they are.
    if all(segment in in_margins for page in pages for segment in page.segments):
        rows = [row for row in rows if all(_PAGE_NUMBER.fullmatch(segment.text) for segment in row.segments)]
    for alike in _by_place(rows):
        running = {id(row) for row in _running(alike, len(pages), body_size)}
        # The head of a short chapter occurs once, where the other pages have theirs.
        sizes = {round(row.segments[0].size) for row in alike if id(row) in running}
        usual = len(running) >= 3 and len(running) >= 0.6 * len(alike)
        for row in alike:
            if id(row) in running or (usual and round(row.segments[0].size) in sizes):
                pages[row.page].segments = [kept for kept in pages[row.page].segments if kept not in row.segments]


def _by_place(rows: list[_Row]) -> Iterator[list[_Row]]:
    alike: list[_Row] = []
    for row in sorted(rows, key=lambda row: row.place):
        if alike and row.place - alike[0].place > 2:
            yield alike
            alike = []
        alike.append(row)
    yield alike


def _margin_rows(number: int, page: Page) -> Iterator[_Row]:
    lines: list[list[Segment]] = []
    for segment in sorted(page.segments, key=lambda segment: segment.baseline):
        if lines and segment.is_level_with(lines[-1][0]):
            lines[-1].append(segment)
        else:
            lines.append([segment])
    steps = [lower[0].baseline - upper[0].baseline for upper, lower in itertools.pairwise(lines)]
    leading = statistics.median_low(steps) if len(steps) > 4 else 0
    for edge, inward, gaps in [(page.top, lines, steps), (page.bottom, lines[::-1], steps[::-1])]:
        held = []
        for line, gap in zip(inward[:_MOST_ROWS], [*gaps, page.bottom - page.top], strict=False):
            if abs(line[0].baseline - edge) > _MARGIN * (page.bottom - page.top):
                break
            held.append(_Row(number, round(line[0].baseline - edge), sorted(line, key=lambda segment: segment.left)))
            if gap > max(min(1.3 * leading, 2.8 * line[0].size), 1.6 * line[0].size):
                yield from held
                break


def _running(rows: list[_Row], page_count: int, body_size: float) -> list[_Row]:
    """Return those of the rows in one place that repeat, or that count along with the pages."""
    by_key: dict[Hashable, list[_Row]] = defaultdict(list)
    running = []
    for row in rows:
        text = " ".join(segment.text for segment in row.segments)
        by_key[text, round(row.segments[0].size)].append(row)
        if row.segments[0].size > 1.15 * body_size:  # headings may count along too, as on slides
            continue
        is_sentence = row.place > 0 and text.endswith(".") and text.count(" ") > 3
        for number in () if is_sentence else _NUMBER.finditer(text):
            by_key[text[: number.start()], text[number.end() :], _value(number[0]) - row.page].append(row)
        for segment in {row.segments[0], row.segments[-1]}:
            # A footnote's number may also stand apart at the start of the last line.
            is_note = row.place < 0 and segment is not row.segments[-1] and row.segments[1].left - segment.right < 30
            if (numbered := _PAGE_NUMBER.fullmatch(segment.text)) and not is_note:
                by_key[_value(numbered[1]) - row.page].append(row)
                if len(row.segments) == 1 and _value(numbered[1]) <= page_count:
                    running.append(row)
    for repeats in by_key.values():
        numbers = sorted({row.page for row in repeats})
        if any(later - earlier <= 2 for earlier, later in itertools.pairwise(numbers)):
            running += repeats
    return running


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN_VALUES[letter] for letter in number]
    return sum(
        -value if value < following else value for value, following in zip(values, [*values[1:], 0], strict=True)
    )
