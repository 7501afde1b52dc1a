"""Looks up the properties that a paragraph or a run has from its style."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

_CODE_STYLE = re.compile(r"(?i)\b(source ?code|code|preformatted|macro text|listing)\b(?! of)")
_CODE_FONT = re.compile(r"(?i)courier|consolas|\bmono\b|menlo|monaco|lucida console")
_LONGEST_CHAIN = 20  # styles may be based on each other in a circle


def value_of(element: Element | None, path: str) -> str | None:
    """Return the `val` of the element at `path`. One that has none is a switch that is on."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "true")


def is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId"): style for style in root.iterfind("style")}

    def lookup(self, element: Element, path: str) -> str | None:
        """Return a property such as `pPr/outlineLvl`, from the paragraph or run itself or else from its style."""
        values = (value_of(holder, path) for holder in [element, *self._chain(element)])
        return next((value for value in values if value is not None), None)

    def heading_level(self, paragraph: Element) -> int | None:
        # A style's id is translated, and its name is not.
        for name in self._names(paragraph)[:1]:
            if heading := re.fullmatch(r"(?i)heading ?([1-9])|title", name):
                return min(int(heading[1] or 1), 6)
        level = self.lookup(paragraph, "pPr/outlineLvl") or "9"
        return min(int(level) + 1, 6) if level.isdecimal() and int(level) < 9 else None

    def is_code(self, paragraph: Element) -> bool:
        """Tell whether the style says so, or the author chose a monospaced font for all of the paragraph."""
        fonts = [run.find("rPr/rFonts") for run in paragraph.iter("r") if run.find("t") is not None]
        is_monospaced = bool(fonts) and all(
            font is not None and _CODE_FONT.search(font.get("ascii", "")) for font in fonts
        )
        return is_monospaced or any(map(_CODE_STYLE.search, self._names(paragraph)))

    def is_quote(self, paragraph: Element) -> bool:
        return any(re.fullmatch(r"(?i)(intense )?quot(e|ations)|block text", name) for name in self._names(paragraph))

    def _names(self, paragraph: Element) -> list[str]:
        names = [value_of(style, "name") or "" for style in self._chain(paragraph)]
        return names or [value_of(paragraph, "pPr/pStyle") or ""]

    def _chain(self, element: Element) -> Iterator[Element]:
        style_id = value_of(element, "pPr/pStyle") or value_of(element, "rPr/rStyle")
        for _ in range(_LONGEST_CHAIN):
            if style_id is None or (style := self._styles.get(style_id)) is None:
                return
            yield style
            style_id = value_of(style, "basedOn")
