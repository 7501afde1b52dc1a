"""Parses a page, and brings its tree close to what a browser displays. No style sheet is fetched."""

import re
from html import escape

import turbohtml
from turbohtml import Document, Element, Text

from corpus_assets.extraction.html.formulas import replace_formulas
from corpus_assets.extraction.html.styles import apply_classes, apply_inline_styles

_VOID_TAGS = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
_SELF_CLOSED = re.compile(rf"<(?!(?:{_VOID_TAGS})\b)([\w:]+)(\s[^<>]*)?/>")
_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)\]\]>")
_NO_TEXT = """
    head, title, script, style, template, svg:not(p *), canvas, audio, video, iframe, noembed, noframes, datalist,
    rt, rp, rtc"""
_SHOWN_IN_PLACE = "select, textarea, svg, p img[alt], td > img[alt]:only-child, li input[type=checkbox]"
# Well-known classes of what a style sheet hides, of icons, and of the numbers beside lines of code.
_FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text, .show-for-sr"
_UNSEEN = [
    f"span[class]:is({_FOR_SCREEN_READERS}, .mw-editsection, .MathJax_Preview, .linenos, .lineno, .line-numbers-rows)",
    f"a[class]:is({_FOR_SCREEN_READERS}, .headerlink)",
    f"label[class]:is({_FOR_SCREEN_READERS})",
    "[class*=material-]:is(.material-icons, [class^=material-symbols])",
    'pre span:is(.ln, .lnt, .linenumber, [style*="user-select:none"], [style*="user-select: none"])',
    "pre button",
    "td:is(.linenos, .gutter, .rouge-gutter, .blob-num, .crayon-nums, .lntd:first-child)",
]
_VOID, _UNMARKED = "img, input, source", "span, b, i, em, strong, code, picture"
_EMOJI = re.compile(r"[#*0-9]?[\u00a9\u00ae\u200d-\u2bff\ufe0f\U0001f000-\U0001faff]+")
_CELL_ALT_CHARS = 12  # a picture alone in a cell with so short an `alt` is a value, such as "Yes"


def parse_page(html: str, is_xhtml: bool = False) -> Document:
    if is_xhtml or html.startswith("<?xml"):  # an HTML parser would take <script/> for the start of a script
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
        html = _CDATA.sub(lambda section: escape(section[1], quote=False), html)
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def displayed(document: Document, css: str = "") -> Element:
    """Edit the tree and return its root. Hidden blocks stay, marked `hidden`, since a click may show them."""
    _place_streamed_parts(document)
    replace_formulas(document)
    apply_classes(document, css)
    document.remove(_NO_TEXT)
    for selector in _UNSEEN:
        for element in document.select(selector):
            element.extract()
    emoji = (picture for picture in document.select("img[alt]") if _EMOJI.fullmatch(picture.attr("alt") or ""))
    for picture in emoji:
        picture.replace_with(Text(picture.attr("alt") or ""))
    for element in document.select(_SHOWN_IN_PLACE):
        element.replace_with(Text(_shown_text(element)))
    apply_inline_styles(document)
    # The library drops what changes no text faster than the walk that follows would pass it.
    document.remove(_VOID).strip_tags(_UNMARKED)

    return document.root or Element("html")


def _shown_text(element: Element) -> str:
    """Return what a picture or a control says where it stands for a word of a sentence, and else a space."""
    if element.tag == "input":
        return "[x] " if element.checked else "[ ] "
    alt, is_in_cell = element.attr("alt") or "", isinstance(element.parent, Element) and element.parent.tag == "td"
    if is_in_cell and len(alt) <= _CELL_ALT_CHARS and element.tag == "img":
        return f" {alt} "
    before, after = element.previous_sibling, element.next_sibling
    if not all(isinstance(node, Text) and node.data.strip() for node in (before, after)):
        return " "
    if element.tag == "select":
        option = element.select_one("option[selected]") or element.select_one("option")
        return f" {option.text} " if option else " "
    return alt if element.tag == "img" else element.text or " "


def _place_streamed_parts(document: Document) -> None:
    """React sends late parts of a page hidden at its end, and a script moves each to where its template stands."""
    if parts := document.select('div[hidden][id^="S:"]'):
        places = {(place.attr("id") or "")[2:]: place for place in document.select("template[id]")}
        for part in parts:
            place = places.pop((part.attr("id") or "")[2:], None)
            if place is not None and part not in place.ancestors:
                del part.attrs["hidden"]
                place.replace_with(part)
