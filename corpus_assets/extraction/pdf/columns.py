"""Cuts a page into regions that are read one after another: columns, and the stretches that span them."""

import bisect
import itertools
import re
import statistics
from collections import Counter

from corpus_assets.extraction.pdf.segments import Segment, usual_size

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
_LEAST_WIDTH = 8  # of a column, in ems


def regions_of(segments: list[Segment]) -> list[list[Segment]]:
    """Return the regions in reading order. Within each, the segments keep the order of drawing."""
    starts = Counter(round(segment.left) for segment in segments if segment.width > _LEAST_WIDTH * segment.size)
    for edge in sorted(left for left, count in starts.items() if count >= 2)[1:]:
        if regions := _cut_at(segments, edge):
            return regions
    return [segments] if segments else []


def _cut_at(segments: list[Segment], edge: float) -> list[list[Segment]]:
    """Return the regions if a column starts at `edge` anywhere on the page, and else none."""
    gutter = edge - 3
    spanning = [segment.baseline for segment in segments if segment.left < gutter < segment.right]
    spanning = sorted(spanning + _wide_table(segments, gutter))
    bands: list[list[Segment]] = [[] for _ in range(2 * len(spanning) + 1)]
    for segment in segments:
        above = bisect.bisect_left(spanning, segment.baseline - 2)
        spans = above < len(spanning) and spanning[above] < segment.baseline + 2
        bands[2 * above + spans].append(segment)
    regions: list[list[Segment]] = []
    undivided: set[Segment] = set()
    for band in bands:
        sides = [[segment for segment in band if (segment.left < gutter) == is_left] for is_left in (True, False)]
        if not _are_columns([segment for segment in band if segment.left < edge + 3 * segment.size], gutter):
            undivided.update(band)
            continue
        if 2 * sum(bool(_RIGHT_TO_LEFT.search(segment.text)) for segment in band) > len(band):
            sides.reverse()
        regions += regions_of([segment for segment in segments if segment in undivided])
        regions += regions_of(sides[0]) + regions_of(sides[1])
        undivided.clear()
    return regions and regions + regions_of([segment for segment in segments if segment in undivided])


def _wide_table(segments: list[Segment], gutter: float) -> list[float]:
    """Return the baselines of a table that is drawn straight across a page whose larger part is drawn by column."""
    across = [
        first.baseline
        for first, second in itertools.pairwise(segments)
        if first.right <= gutter <= second.left and first.is_level_with(second)
    ]
    if not across:
        return []
    top, bottom = min(across) - 2, max(across) + 2
    right = [segment.baseline for segment in segments if segment.left >= gutter]
    within = {baseline for baseline in right if top < baseline < bottom}
    return list(within) if 2 * len(within) < len(set(right)) else []


def _are_columns(segments: list[Segment], gutter: float) -> bool:
    """Tell two columns of running text from those of a table, whose lines are short, uneven or each a new phrase."""
    left = [segment for segment in segments if segment.left < gutter]
    right = [segment for segment in segments if segment.left >= gutter]
    if len(left) < 3 or len(right) < 2:
        return False
    # Columns are drawn one after the other, or line by line across the page. A table is drawn cell by cell.
    crossings = sum((first.left < gutter) != (second.left < gutter) for first, second in itertools.pairwise(segments))
    if 2 < crossings < 1.7 * min(len(left), len(right)) - 1:
        return False
    # A row with further cells on the left belongs to a table, whose last column may read like running text.
    if crossings > 2 and sum(first.is_level_with(second) for first, second in itertools.pairwise(left)) >= len(right):
        return False
    widths = []
    for side in (left, right):
        width = statistics.quantiles([segment.width for segment in side], n=10, method="inclusive")[-1]
        full = [segment for segment in side if segment.width > 0.75 * width]
        if width < _LEAST_WIDTH * usual_size(side) or 2 * _length(full) < _length(side):
            return False
        widths.append(width)
    lines = [segment for segment in left + right if segment.width > 0.5 * min(widths)]
    continued = sum(
        segment.text[0].isalpha() and not segment.text[0].isupper() and not segment.pitch for segment in lines
    )
    is_prose = 4 * continued >= len(lines) or _are_staggered(left, right)
    return min(widths) > 0.7 * max(widths) and is_prose


def _are_staggered(left: list[Segment], right: list[Segment]) -> bool:
    """Tell whether the sides' lines are mostly on baselines of their own, which the cells of a table are not."""
    baselines = {round(segment.baseline) for segment in left}
    return 2 * sum(round(segment.baseline) in baselines for segment in right) < len(right)


def _length(segments: list[Segment]) -> int:
    return sum(len(segment.text) for segment in segments)
