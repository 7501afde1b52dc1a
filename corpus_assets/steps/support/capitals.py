"""Puts text that is rich in capitals into lower case, for models that have mostly seen ordinary case."""

import numpy as np

from corpus_assets.kernels.characters import LETTER, LOWER, TRAILING, UPPER, classify
from corpus_assets.kernels.ragged import Ragged

# Of the letters. Ordinary prose has fewer, even in German, and Title Case has more.
_MAX_ORDINARY_CAPITALS = 0.1


def in_ordinary_case(texts: list[str]) -> list[str]:
    """Return the texts, in lower case where they have more capitals than ordinary prose does."""
    rows = Ragged.from_texts(texts)
    classes = classify(rows)
    letters = rows.sum_by_row(np.flatnonzero(classes & (LETTER | TRAILING) == LETTER))
    capitals = rows.sum_by_row(np.flatnonzero(classes & (UPPER | LOWER | TRAILING) == UPPER))
    unusual = capitals > _MAX_ORDINARY_CAPITALS * letters
    return [_lowered(text) if lower else text for text, lower in zip(texts, unusual, strict=True)]


def _lowered(text: str) -> str:
    # Turkish and Azerbaijani pair I with ı, and İ with i. A place name or two does not make a text one of them.
    if 4 * text.count("İ") > text.count("I"):
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()
