"""gigatoken may encode some texts differently from `tokenizers`, whose Unicode tables are older. This finds them.

Our own tables are at least as new as gigatoken's. So the two can differ only on a character that `tokenizers`
classifies or normalizes differently from our tables.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np
import pyarrow.compute as pc
from tokenizers import Regex, normalizers

from corpus_assets.kernels import unicode
from corpus_assets.kernels.lexer import CODE_POINTS, wide_characters
from corpus_assets.kernels.ragged import Ragged

_LAST_NORMALIZED = 0x2FFFF
_LAST_MARK, _FIRST_MARK = "\u0345", "\u0334"  # the highest and the lowest combining class


class DisputedCharacters:
    """Finds the characters on which the two encoders may disagree. Each is checked once, regardless of its context."""

    def __init__(self, normalized: bool) -> None:
        self._judged = np.zeros(CODE_POINTS, bool)
        self._disputed = np.zeros(CODE_POINTS, bool)
        if normalized:
            self._disputed[_normalized_otherwise()] = True

    def rows_in(self, texts: Ragged) -> np.ndarray:
        """Return a mask of the texts that hold a disputed character."""
        points = wide_characters(texts)
        new = points[~self._judged[points]]
        self._disputed[_classed_otherwise(new.tolist())] = True
        self._judged[new] = True
        disputed = points[self._disputed[points]]
        if not len(disputed):
            return np.zeros(len(texts), bool)
        pattern = "[" + "".join(map(chr, disputed.tolist())) + "]"
        return pc.match_substring_regex(texts.strings(), pattern).to_numpy(zero_copy_only=False)


def _classed_otherwise(points: Iterable[int]) -> list[int]:
    """Return the code points that the regular expressions of `tokenizers` put in another category than our tables."""
    by_category = defaultdict(list)
    for character in map(chr, points):
        by_category[unicode.category(character)].append(character)
    left = ""
    for category, characters in by_category.items():
        left += _remover_of(category).normalize_str("".join(characters))
    return list(map(ord, left))


@cache
def _remover_of(category: str) -> normalizers.Normalizer:
    return normalizers.Replace(Regex(rf"\p{{{category}}}+"), "")


@cache
def _normalized_otherwise() -> list[int]:
    """Return the characters that `tokenizers` fails to reorder or decompose, and one part of each decomposition.

    The part reveals a decomposed spelling, which `tokenizers` would fail to compose.
    """
    reference, points = normalizers.NFD(), []
    for character in filter(unicode.changes_in_normalization, map(chr, range(_LAST_NORMALIZED + 1))):
        between_marks = _LAST_MARK + character + _FIRST_MARK
        if reference.normalize_str(between_marks) != unicode.normalize("NFD", between_marks):
            # Any one part gives a decomposed spelling away. The others may be common marks, such as U+0307.
            points += [ord(character), ord(max(unicode.normalize("NFD", character)))]
    return points
