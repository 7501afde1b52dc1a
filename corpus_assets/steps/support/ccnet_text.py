"""Normalizes text as CCNet (Wenzek et al. 2020) does before scoring it, which is what its KenLM models expect."""

from functools import cache

from corpus_assets.kernels import unicode

# Each plain spelling, with the marks that it stands for. CCNet takes the full-width digit 1 for a quote too, but by
# then every digit is a 0.
_PLAIN_MARKS = {
    '"': "„“”«»「」《》",
    "'": "´’",
    ",": "，、",
    "-": "–━►",
    ":": "∶：",
    " - ": "—",
    ". ": "．",
    "...": "…",
    **dict(zip(".?!();~<>[]%", "。？！（）；～〈〉【】％", strict=True)),
}
_BY_CATEGORY = {"Mn": "", "Cc": "", "Nd": "0"}
_PLANES = (range(0x20000), range(0xE0000, 0xE1000))  # no accent, control or digit lies elsewhere


def ccnet_normalized(text: str) -> str:
    """Return the text in lower case, with 0 for each digit, plain punctuation, and no accents or control characters.

    Line breaks are control characters, so the result is a single line.
    """
    return unicode.normalize("NFD", text.strip().lower()).translate(_replacements())


@cache
def _replacements() -> dict[int, str]:
    categories = {point: unicode.category(chr(point)) for plane in _PLANES for point in plane}
    table = {point: _BY_CATEGORY[category] for point, category in categories.items() if category in _BY_CATEGORY}
    return table | {ord(mark): plain for plain, marks in _PLAIN_MARKS.items() for mark in marks}
