"""Gathers glyphs into segments: stretches of one line that have no wide gap in them."""

import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from corpus_assets.extraction.marks import marked_script
from corpus_assets.extraction.pdf.glyphs import Glyph
from corpus_assets.kernels.unicode import normalize

UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff]")
# Distances are in ems.
_WIDE_GAP, _WORD_GAP, _SAME_LINE, _LEVEL = 0.85, 0.22, 0.62, 0.4
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)


@dataclass(eq=False)
class Segment:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    pitch: float  # the width of a character if all are monospaced, and else 0
    word_gap: float  # the usual width of its spaces, or 0 if it has none

    @property
    def width(self) -> float:
        return self.right - self.left

    def is_level_with(self, other: "Segment") -> bool:
        return abs(self.baseline - other.baseline) < _LEVEL * max(self.size, other.size)


def usual_size(segments: Iterable[Segment]) -> float:
    """Return the font size that most of the characters have."""
    characters: dict[float, int] = defaultdict(int)
    for segment in segments:
        characters[round(segment.size, 1)] += len(segment.text)
    return max(characters, key=characters.__getitem__, default=10)


def segments_of(glyphs: list[Glyph]) -> list[Segment]:
    """Return the segments in the order of drawing."""
    runs: list[list[Glyph]] = []
    left = right = baseline = size = 0.0
    for glyph in glyphs:
        em = max(size, glyph.size)
        gap = max(glyph.left - right, left - glyph.right)
        # Raised and lowered text is smaller than its neighbour, or touches it.
        reach = _LEVEL if gap > 2 * _WORD_GAP * em and glyph.size == size else _SAME_LINE
        is_near = runs and (gap < _WIDE_GAP * em or _is_justified(runs[-1], glyph, gap))
        if is_near and abs(glyph.baseline - baseline) < reach * em:
            runs[-1].append(glyph)
            left, right = min(left, glyph.left), max(right, glyph.right)
            if glyph.size >= size:
                baseline, size = glyph.baseline, glyph.size
        else:
            runs.append([glyph])
            left, right, baseline, size = glyph.left, glyph.right, glyph.baseline, glyph.size
    return [_segment(_with_accents(run)) for run in _with_late_words(runs)]


def _is_justified(run: list[Glyph], following: Glyph, gap: float) -> bool:
    """Tell whether `gap` is like the run's last space. PDFium gives one space for the several that align a table."""
    if not following.follows_word or following.monospaced:
        return False
    spaces = (glyph.left - previous.right for glyph, previous in itertools.pairwise(reversed(run)) if glyph.after_space)
    return gap < 4 * run[-1].size and gap < 1.2 * next(spaces, gap)


def _with_late_words(runs: list[list[Glyph]]) -> list[list[Glyph]]:
    """Join the runs that touch on one baseline. Some programs draw all of a page's bold or linked words last."""
    by_baseline: dict[int, list[list[Glyph]]] = defaultdict(list)
    for run in runs:
        by_baseline[round(run[0].baseline)].append(run)
    for level in by_baseline.values():
        level.sort(key=lambda run: run[0].left)
        first = level[0]
        for run in level[1:]:
            if -0.2 < (run[0].left - first[-1].right) / run[0].size < 0.6:
                first += run
                run.clear()
            else:
                first = run
    return [run for run in runs if run]


def _with_accents(run: list[Glyph]) -> list[Glyph]:
    """Compose each letter with an accent that is drawn over it as a glyph of its own, as TeX's older fonts do."""
    composed = run[:1]
    for glyph in run[1:]:
        previous = composed[-1]
        accent, letter = (previous, glyph) if previous.text in _ACCENTS else (glyph, previous)
        if (
            accent.text in _ACCENTS
            and letter.text.isalpha()
            and letter.left < (accent.left + accent.right) / 2 < letter.right
        ):
            text = normalize("NFC", letter.text.replace("ı", "i") + _ACCENTS[accent.text])
            composed[-1] = letter._replace(text=text, after_space=previous.after_space)
        else:
            composed.append(glyph)
    return composed


def _segment(run: list[Glyph]) -> Segment:
    # The largest size that is more than a stray symbol's is the line's own; exponents may outnumber their bases.
    size = sorted(glyph.size for glyph in run)[-1 - len(run) // 4]
    baseline = statistics.median_low(glyph.baseline for glyph in run if glyph.size >= 0.95 * size)
    monospaced = all(glyph.monospaced and not UNSPACED.match(glyph.text) for glyph in run)
    pitch = statistics.median_low(glyph.right - glyph.left for glyph in run) if monospaced else 0
    spaced = [(run[0], "")] + [(glyph, _space(previous, glyph)) for previous, glyph in itertools.pairwise(run)]
    stretches = [
        (mark, "".join(space + glyph.text for glyph, space in group))
        for mark, group in itertools.groupby(spaced, lambda item: _script_mark(item[0], baseline, size))
    ]
    parts = [_marked(*stretch, following) for stretch, following in itertools.pairwise([*stretches, ("", "")])]
    gaps = [glyph.left - previous.right for (previous, _), (glyph, space) in itertools.pairwise(spaced) if space]
    # PDFium gives a character outside the Basic Multilingual Plane as two surrogates.
    text = "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("L^(A)TEX", "LaTeX")
    left, right = min(glyph.left for glyph in run), max(glyph.right for glyph in run)
    return Segment(text, left, right, baseline, size, pitch, statistics.median_low(gaps) if gaps else 0)


def _space(previous: Glyph, glyph: Glyph) -> str:
    gap = max(glyph.left - previous.right, previous.left - glyph.right) / max(glyph.size, previous.size)
    # PDFium takes the slant of an italic letter before an exponent for a space.
    starts_script = glyph.size < 0.92 * previous.size and abs(glyph.baseline - previous.baseline) > 1
    if gap < _WORD_GAP and (starts_script or not glyph.after_space):
        return ""
    # Justified Chinese and Japanese is stretched between its characters.
    return (
        ""
        if gap < _WORD_GAP * 2
        and UNSPACED.match(previous.text)
        and UNSPACED.match(glyph.text)
        and not glyph.after_space
        else " "
    )


def _script_mark(glyph: Glyph, baseline: float, size: float) -> str:
    rise, smaller = (baseline - glyph.baseline) / size, glyph.size < 0.92 * size
    if rise > (0.15 if smaller else 0.28):
        return "^"
    return "_" if rise < (-0.07 if smaller else -0.28) else ""


def _marked(mark: str, text: str, following: tuple[str, str]) -> str:
    """Mark raised or lowered text. `following` is the next run's mark and text."""
    if not mark or not (script := text.lstrip()):
        return text
    return text.removesuffix(script) + marked_script(mark, script, "" if following[0] else following[1][:1])
