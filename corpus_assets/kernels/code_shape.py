"""These counts tell ordinary source code from data and minified files."""

import numpy as np

from corpus_assets.kernels.characters import BREAK, DIGIT, LETTER, TRAILING
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged

CODE_COUNTS = np.dtype([(name, np.int64) for name in ("chars", "lines", "line_chars", "longest_line", "alphanumeric")])


@kernel
def _count(offsets: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        chars = breaks = length = longest = alphanumeric = 0
        for char_class in classes[offsets[row] : offsets[row + 1]]:
            if not char_class & TRAILING:
                ends = char_class & BREAK != 0
                chars, breaks = chars + 1, breaks + ends
                alphanumeric += char_class & (LETTER | DIGIT) != 0
                length = 0 if ends else length + 1
                longest = max(longest, length)
        result = counts[row]
        result.chars, result.lines, result.line_chars = chars, breaks + (length > 0), chars - breaks
        result.longest_line, result.alphanumeric = longest, alphanumeric


def count_code(texts: Ragged, classes: np.ndarray) -> np.ndarray:
    """Return `CODE_COUNTS` for each text. Lines end as in `str.splitlines`, and CRLF counts as one character."""
    counts = np.zeros(len(texts), CODE_COUNTS)
    _count(texts.offsets, classes, counts)
    return counts
