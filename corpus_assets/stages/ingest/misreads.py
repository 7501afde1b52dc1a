"""Detects documents that hold markup or data where the user probably expected prose or code."""

import re
from collections import Counter

from corpus_assets.extraction.html.sniffing import starts_as_page

_TAG = re.compile(
    rb"(?i)</?(p|div|span|a|br|li|ul|h[1-6]|table|t[dr]|body|head|img|meta|script|b|i|em|strong)\b[^<>]*>"
)
_XML = re.compile(rb"\s*<(\?xml|mediawiki)\s")
# An object, an array of objects or of strings, or one line of either when indented.
_JSON = re.compile(
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^\n]*"\s*[,\]]|\s*"[^"\n]*":\s*[\[{"\dtfn-]|\s*[\[\]{}],?\s*\Z'
)
_UNPRINTABLE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]|\xef\xbf\xbd")
_REMEDIES = {
    "JSON": "to read its fields, set format: json and no separator; for a field that holds messages, set chat",
    "HTML": "to keep the pages' main text, add html to the source's steps",
    "XML": "for a wiki dump, set format: mediawiki and no separator; convert other XML to JSON Lines",
    "binary data": "check format and encoding, or leave such files out",
}


def _kind(text: bytes) -> str | None:
    """Guess whether a text is binary data, JSON, XML or HTML. Return None for ordinary text."""
    if len(_UNPRINTABLE.findall(text)) * 20 > len(text):
        return "binary data"
    if _JSON.match(text):
        return "JSON"
    if _XML.match(text) and not starts_as_page(text):
        return "XML"
    return "HTML" if starts_as_page(text) or len(_TAG.findall(text)) > 1 + len(text) // 500 else None


def usual_kind(texts: list[bytes]) -> str | None:
    """Return the kind of markup or data that most of these document openings look like, or None."""
    return next((kind for kind, count in Counter(map(_kind, texts)).items() if 2 * count > len(texts)), None)


def misread_warning(texts: list[bytes]) -> str | None:
    """Return a warning, with its remedy, if most of the texts are markup or data, or if any is a whole web page."""
    if kind := usual_kind(texts):
        return f"its text is mostly {kind}, and is kept as that; {_REMEDIES[kind]}"
    if any(map(starts_as_page, texts)):
        return f"some of its documents are web pages, and are kept as HTML; {_REMEDIES['HTML']}"
    return None
