"""Reads a page's characters from PDFium, with their places and fonts."""

import ctypes
import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from corpus_assets.kernels.unicode import normalize

UNKNOWN = "\ufffd"
_MONOSPACED = re.compile(
    r"(?i)mono(?!type)|courier|consol|typewriter|menlo|monaco|nimbusmon|code|(cm|sf|ec|tx|t1x)\w?\w?tt"
)
_FIXED_PITCH = 1
_SLANT = 0.1  # in quarter turns. Text that is further off the page's axes is a watermark or part of a drawing
_LIGATURES = {code: normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# TeX's bitmap fonts have no table of characters, but its two text encodings fix the places of these.
_TEX_CODES = {
    **dict(enumerate(["ff", "fi", "fl", "ffi", "ffl"], 11)),
    **dict(enumerate(["ff", "fi", "fl", "ffi", "ffl"], 27)),
    **{16: "“", 17: "”", 21: "–", 22: "—"},
}
_SYMBOL_BULLETS = {0xF0B7, 0xF0A7, 0xF0D8, 0xF076, 0xF0FC}  # Word takes its bullets from symbol fonts


class Glyph(NamedTuple):
    """A character on a page that is turned so that it reads from left to right. `baseline` grows downward."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    monospaced: bool
    after_space: bool
    follows_word: bool  # one space character, drawn in the same string, parts it from the glyph before


class _Style(NamedTuple):
    size: float
    monospaced: bool
    turns: int | None  # quarter turns against the clock, or None for slanted text


class PageGlyphs(NamedTuple):
    directions: list[list[Glyph]]  # in the order of drawing, for each direction of writing, the commonest first
    top: float  # the page's edges, as baselines of the commonest direction
    bottom: float


def read_glyphs(page: pdfium.PdfPage) -> PageGlyphs:
    """Return the characters that lie on the page."""
    text_page = page.get_textpage()
    handle, box, x, y = text_page.raw, raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    west, south, east, north = page.get_bbox()
    styles: dict[int, _Style] = {}
    by_turns: dict[int, list[Glyph]] = defaultdict(list)
    after_space, last_address, last_index = False, 0, 0
    for index in range(text_page.count_chars()):
        text = _character(handle, index)
        if text.isspace():
            after_space = after_space or text not in "\r\n"
            continue
        if not (text_object := raw.FPDFText_GetTextObject(handle, index)):
            continue
        address = ctypes.addressof(text_object.contents)
        size, monospaced, turns = styles.get(address) or styles.setdefault(address, _style(handle, index))
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        if turns is None or box.top < south or box.bottom > north:
            continue
        place = _turned(turns, box.left, box.bottom, box.right, box.top, x.value, y.value)
        is_next = after_space and address == last_address and index == last_index + 2
        follows_word = is_next and not raw.FPDFText_IsGenerated(handle, index - 1)
        size = size or max(box.top - box.bottom, 1)
        by_turns[turns].append(Glyph(text, *place, size, monospaced, after_space, follows_word))
        after_space, last_address, last_index = False, address, index
    text_page.close()
    ranked = sorted(by_turns, key=lambda turns: -len(by_turns[turns]))
    corners = [_turned(ranked[0] if ranked else 0, 0, 0, 0, 0, *corner)[2] for corner in [(west, south), (east, north)]]
    return PageGlyphs([by_turns[turns] for turns in ranked], min(corners), max(corners))


def _turned(
    turns: int, west: float, south: float, east: float, north: float, x: float, y: float
) -> tuple[float, float, float]:
    """Return the left edge, right edge and baseline of a box with its origin at `x` and `y`."""
    if turns % 2:
        return (south, north, x) if turns == 1 else (-north, -south, -x)
    return (west, east, -y) if turns == 0 else (-east, -west, y)


def _character(handle: Any, index: int) -> str:
    code = raw.FPDFText_GetUnicode(handle, index)
    if 32 <= code < 127:
        return chr(code)
    if raw.FPDFText_IsHyphen(handle, index) == 1:
        return "-"
    if code < 32 and raw.FPDFText_HasUnicodeMapError(handle, index) == 1:
        return _TEX_CODES.get(code, UNKNOWN)
    if code in _SYMBOL_BULLETS:
        return "•"
    if (code < 0xA0 and code not in (9, 10, 13)) or code in (0xFFFE, 0xFFFF) or code > 0x10FFFF:
        return UNKNOWN
    return _LIGATURES.get(code) or chr(code)


def _style(handle: Any, index: int) -> _Style:
    matrix, name, flags = raw.FS_MATRIX(), ctypes.create_string_buffer(200), ctypes.c_int()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), flags)
    turns = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    height = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    size = abs(raw.FPDFText_GetFontSize(handle, index)) * height
    monospaced = bool(flags.value & _FIXED_PITCH or _MONOSPACED.search(name.value.decode("latin-1").split("+")[-1]))
    # A bitmap font may be scaled by a matrix of its own, which leaves the stated size near zero.
    return _Style(
        size if size > 1.5 else 0, monospaced, round(turns) % 4 if abs(turns - round(turns)) < _SLANT else None
    )
