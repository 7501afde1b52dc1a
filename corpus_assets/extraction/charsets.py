"""Decodes a web page's bytes as a browser does. turbohtml follows the WHATWG standard, and has Firefox's detector."""

import contextlib
import re

import turbohtml
from turbohtml.detect import detect  # importing it also registers the codecs that are named whatwg-*

from corpus_assets.extraction.parser_process import ParseError

_HEAD_BYTES = 32_000  # how far to look for a meta tag
_XML_LABEL = re.compile(rb"""<\?xml[^>]{1,100}encoding\s*=\s*["'](?!(?i:utf-16))([\w.:-]+)""")
_UTF8_CHARACTERS_PER_ERROR = 4  # text in a legacy charset has under 2
_NOT_ASCII = bytes(range(128, 256))
_MARKUP_AND_SPACE = re.compile(r"(?is)<(script|style)\b.*?(?:</\1|\Z)|<[^<>]*>|\s+")
# Some bytes of a legacy charset happen to be valid UTF-8, and menus are often in ASCII, so this is under a half.
_MOST_REPLACED = 1 / 3


def decode_page(page: bytes, charset: str | None = None) -> str:
    """Decode by the byte-order mark, else by `charset`, else by the page's own declaration, else by detection.

    Raise ParseError if the visible text is mostly U+FFFD.
    """
    return _decode(page, _labelled_encoding(page, charset) or _declared_encoding(page) or _detected_encoding(page))


def decode_plain_text(text: bytes, charset: str | None = None) -> str:
    """Decode as `decode_page` does, but without parsing the text for a declaration."""
    return _decode(text, _labelled_encoding(text, charset) or _detected_encoding(text))


def is_garbled(text: str) -> bool:
    """Tell whether text or HTML was decoded by the wrong charset, so that it is mostly U+FFFD."""
    if "\ufffd" not in text:
        return False
    visible = _MARKUP_AND_SPACE.sub("", text)
    return visible.count("\ufffd") > _MOST_REPLACED * len(visible)


def _labelled_encoding(data: bytes, label: str | None) -> str | None:
    """Return the encoding that the byte-order mark or the label names. An unknown label names none."""
    with contextlib.suppress(LookupError, ValueError):
        return _certain_encoding(data[:3], label)
    return _certain_encoding(data[:3])


def _declared_encoding(page: bytes) -> str | None:
    declaration = _XML_LABEL.match(page)
    return _certain_encoding(page[:_HEAD_BYTES]) or _labelled_encoding(b"", declaration and declaration[1].decode())


def _certain_encoding(head: bytes, label: str | None = None) -> str | None:
    document = turbohtml.parse(head, encoding=label, positions=False)
    return document.encoding if document.encoding_confidence == "certain" else None


def _detected_encoding(data: bytes) -> str:
    # One stray byte, or a cut within a character, would rule the true encoding out.
    text = data.decode(errors="replace")
    errors, not_ascii = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    if errors and not_ascii > _UTF8_CHARACTERS_PER_ERROR * errors:
        return "utf-8"
    uncut = data.rstrip(_NOT_ASCII)
    return detect(data if uncut.isascii() else uncut).encoding or "utf-8"


def _decode(data: bytes, encoding: str) -> str:
    text = data.decode(f"whatwg-{encoding}").removeprefix("\ufeff")
    if is_garbled(text):
        raise ParseError(f"its text is mostly U+FFFD when read as {encoding}, so its charset is declared wrongly")
    return text
