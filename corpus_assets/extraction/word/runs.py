"""Renders the inside of a paragraph as HTML, with tracked changes accepted."""

import itertools
from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element

from corpus_assets.extraction.word.equations import equation_tex
from corpus_assets.extraction.word.styles import Styles, is_on, value_of

# Deleted and moved text, a second form of a drawing, ruby readings, and settings.
NOT_SHOWN = frozenset(["del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"])
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "<br/>", "cr": "<br/>", "noBreakHyphen": "-"}
_SCRIPT_TAGS = {"superscript": "sup", "subscript": "sub"}
_NOTE_KINDS = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
# The font Symbol draws these in the places of other characters.
_SYMBOL = {
    **dict(
        enumerate(
            " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x20
        )
    ),
    **dict(enumerate("ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xA1)),
    **dict(enumerate("⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑", 0xC4)),
}
_WINGDINGS = {
    0x4A: "☺",
    0x6F: "☐",
    0xA8: "☐",
    0xA7: "▪",
    0xDF: "←",
    0xE0: "→",
    0xE8: "➔",
    0xFB: "✗",
    0xFC: "✓",
    0xFD: "☒",
    0xFE: "☑",
}
_SYMBOL_FONTS = {"Symbol": _SYMBOL, "Wingdings": _WINGDINGS}


class RunRenderer:
    """Renders paragraphs, and gathers the notes and text boxes that they refer to."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self.notes: dict[tuple[str, str], int] = {}  # the number of each, by its kind and id
        self.text_boxes: list[Element] = []
        self._open_fields: list[bool] = []  # for each, whether its instruction has yet to end

    @property
    def is_within_field_code(self) -> bool:
        return any(self._open_fields)

    def html(self, paragraph: Element) -> str:
        parts = []
        # Word cuts a run wherever an edit or a spelling check began, even within an exponent.
        for tag, pieces in itertools.groupby(
            (piece for piece in self._pieces(paragraph, "") if piece[1]), lambda piece: piece[0]
        ):
            html = "".join(html for _, html in pieces)
            for name in tag.split():
                html = f"<{name}>{html}</{name}>"
            parts.append(html)
        return "".join(parts)

    def _pieces(self, parent: Element, tag: str) -> Iterator[tuple[str, str]]:
        """Yield each piece of HTML with the tags that it belongs in, the innermost first."""
        for element in parent:
            if element.tag == "fldChar":
                self._follow_field(element.get("fldCharType"))
                if entries := element.findall("ffData/ddList/listEntry"):
                    chosen = int(value_of(element, "ffData/ddList/result") or 0)
                    yield tag, escape(entries[chosen % len(entries)].get("val", ""))
            elif element.tag == "r":
                if not is_on(self._styles.lookup(element, "rPr/vanish")):
                    yield from self._pieces(element, self._tag_of(element))
            elif element.tag in NOT_SHOWN or self.is_within_field_code:
                continue
            elif element.tag == "t":
                font = parent.find("rPr/rFonts")
                yield tag, escape(_in_font(element.text or "", "" if font is None else font.get("ascii", "")))
            elif element.tag in ("sym", "symEx"):
                yield tag, escape(_in_font(chr(int(element.get("char", "FFFD"), 16)), element.get("font", "")))
            elif element.tag in _CHARACTERS:
                yield "", _CHARACTERS[element.tag]
            elif element.tag in _NOTE_KINDS:
                note = _NOTE_KINDS[element.tag], element.get("id", "")
                yield "", f"[^{self.notes.setdefault(note, len(self.notes) + 1)}]"
            elif element.tag == "oMath":
                dollars, tex = "$$" if parent.tag == "oMathPara" else "$", equation_tex(element).strip()
                yield "", tex and escape(dollars + tex + dollars) + (" " if parent.tag == "oMathPara" else "")
            elif element.tag == "OLEObject":
                yield "", "[formula]" if element.get("ProgID", "").startswith("Equation") else "[object]"
            elif element.tag == "txbxContent":
                self.text_boxes.append(element)
            else:
                yield from self._pieces(element, tag)

    def _follow_field(self, event: str | None) -> None:
        if event == "begin":
            self._open_fields.append(True)
        elif self._open_fields:
            self._open_fields[-1:] = [False] if event == "separate" else []

    def _tag_of(self, run: Element) -> str:
        is_struck = any(is_on(self._styles.lookup(run, f"rPr/{name}")) for name in ("strike", "dstrike"))
        return self._script_tag(run) + (" s" if is_struck else "")

    def _script_tag(self, run: Element) -> str:
        if tag := _SCRIPT_TAGS.get(self._styles.lookup(run, "rPr/vertAlign") or ""):
            return tag
        # Text may also be raised by hand, in half points. Smaller shifts only align it.
        shift = value_of(run, "rPr/position") or ""
        return (
            "" if not shift.removeprefix("-").isdecimal() or abs(int(shift)) < 6 else "sup" if int(shift) > 0 else "sub"
        )


def _in_font(text: str, font: str) -> str:
    """Return the characters that a symbol font draws. Word stores them as bytes, or moved up to U+F000."""
    if (drawn := _SYMBOL_FONTS.get(font)) is None:
        return text
    codes = (ord(character) - 0xF000 if "\uf000" <= character <= "\uf0ff" else ord(character) for character in text)
    return "".join(chr(code) if code > 0xFF or code == 0x20 else drawn.get(code, "\ufffd") for code in codes)
