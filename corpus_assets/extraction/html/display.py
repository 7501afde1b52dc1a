"""Parses a page, and brings its tree close to what a browser displays. No style sheet is fetched."""

import re
from functools import lru_cache
from html import escape

import turbohtml
from turbohtml import Document, Element, Text

from corpus_assets.extraction.html.formulas import replace_formulas
from corpus_assets.extraction.html.style_sheets import shifted_classes

_BLOCK_NAMES = """
    address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p plaintext pre search section
    summary table tbody td tfoot th thead tr ul xmp"""
BLOCK_TAGS = frozenset(_BLOCK_NAMES.split())
_VOID_TAGS = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
_SELF_CLOSED = re.compile(rf"<(?!(?:{_VOID_TAGS})\b)([\w:]+)(\s[^<>]*)?/>")
_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)\]\]>")
_NO_TEXT = """
    head, title, script, style, template, svg:not(p *), canvas, audio, video, iframe, noembed, noframes, datalist,
    rt, rp, rtc"""
_SHOWN_IN_PLACE = "select, textarea, svg, p img[alt], td > img[alt]:only-child, li input[type=checkbox]"
# Well-known classes of what a style sheet hides, of icons, and of the numbers beside lines of code.
_UNSEEN = """
    pre button, pre span:is(.ln, .lnt, .linenumber, [style*="user-select:none"], [style*="user-select: none"]),
    :is(span, a, i, label)[class]:is(
        .sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text, .show-for-sr, .headerlink, .mw-editsection,
        .MathJax_Preview, .material-icons, [class^=material-symbols], .linenos, .lineno, .line-numbers-rows),
    table.lntable td:first-child, td:is(.linenos, .gutter, .rouge-gutter, .blob-num, .crayon-nums)"""
_EMOJI = re.compile(r"[#*0-9]?[\u00a9\u00ae\u200d-\u2bff\ufe0f\U0001f000-\U0001faff]+")
_NOTE_REFERENCE = r"a:is([epub\:type=noteref], [role=doc-noteref], .noteref, .footnote-ref)"
_EQUIVALENT_TAGS = {
    # Code in a table or in a `div` for each line: GitHub, Doxygen, CodeMirror, SyntaxHighlighter and Crayon.
    "table.js-file-line-container, table.highlight:has(.blob-code), div.fragment:has(> .line)": "pre",
    "div:is(.cm-content, .CodeMirror-code, .crayon-pre), .syntaxhighlighter td.code": "pre",
    "pre span:is(.line, .code-line):not(span *)": "div",
    "span:is(.sup, .superscript)": "sup",
    "span:is(.sub, .subscript)": "sub",
    ":is(div, span)[role=table]": "table",
    ":is(div, span)[role=rowgroup]": "tbody",
    ":is(div, span)[role=row]": "tr",
    ":is(div, span):is([role=cell], [role=rowheader], [role=gridcell])": "td",
    ":is(div, span)[role=columnheader]": "th",
}
_CELL_ALT_CHARS = 12  # a picture alone in a cell with so short an `alt` is a value, such as "Yes"
_STYLE = re.compile(
    r"(?:^|;)\s*(?:(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden)|(?P<div>display\s*:\s*(?:block|flex|grid))"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))|(?P<lines>white-space\s*:\s*(?:pre|break-spaces))"
    r"|(?P<del>text-decoration(?:-line)?\s*:[^;]*line-through))"
)


def parse_page(html: str, is_xhtml: bool = False) -> Document:
    if is_xhtml or html.startswith("<?xml"):  # an HTML parser would take <script/> for the start of a script
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
        html = _CDATA.sub(lambda section: escape(section[1], quote=False), html)
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def displayed(document: Document, css: str = "") -> Element:
    """Edit the tree and return its root. Hidden blocks stay, marked `hidden`, since a click may show them."""
    _place_streamed_parts(document)
    replace_formulas(document)
    _mark_shifted_classes(document, css)
    _retag(document)
    document.remove(_NO_TEXT).remove(_UNSEEN)
    for element in document.select(_SHOWN_IN_PLACE):
        element.replace_with(Text(_shown_text(element)))
    _apply_styles(document)
    return document.root or Element("html")


def holds_blocks(element: Element) -> bool:
    return next(element.iter_elements(BLOCK_TAGS), None) is not None


def _retag(document: Document) -> None:
    """Give the tag that means the same to elements whose class or role is all that shows their meaning."""
    for element in document.select(", ".join(_EQUIVALENT_TAGS)):
        tag = next(tag for selector, tag in _EQUIVALENT_TAGS.items() if element.matches(selector))
        if tag not in ("sup", "sub") or not (element.closest(tag) or element.select_one(tag)):
            element.tag = tag
    for element in document.select("[class*=whitespace-pre]:not(pre, pre *)"):
        element.attrs["style"] = "white-space: pre-wrap"


def _shown_text(element: Element) -> str:
    """Return what a picture or a control says where it stands for a word of a sentence, and else a space."""
    if element.tag == "input":
        return "[x] " if element.checked else "[ ] "
    alt, is_in_cell = element.attr("alt") or "", isinstance(element.parent, Element) and element.parent.tag == "td"
    if is_emoji(alt) or (is_in_cell and len(alt) <= _CELL_ALT_CHARS and element.tag == "img"):
        return f" {alt} " if is_in_cell else alt
    before, after = element.previous_sibling, element.next_sibling
    if not all(isinstance(node, Text) and node.data.strip() for node in (before, after)):
        return " "
    if element.tag == "select":
        option = element.select_one("option[selected]") or element.select_one("option")
        return f" {option.text} " if option else " "
    return alt if element.tag == "img" else element.text or " "


def is_emoji(alt: str) -> bool:
    return bool(_EMOJI.fullmatch(alt))


def _mark_shifted_classes(document: Document, css: str) -> None:
    """Give a `style` to references to notes, and to text that `css` or the page's own sheets raise or lower."""
    css += "".join(sheet.text for sheet in document.select("style"))
    shifts = {f'[class~="{name}"]': shift for name, shift in shifted_classes(css).items()} | {_NOTE_REFERENCE: "super"}
    for selector, shift in shifts.items():
        for element in document.select(selector):
            if not element.closest("sup, sub") and not element.select_one("sup, sub"):
                element.attrs["style"] = f"vertical-align: {shift}; {element.attr('style') or ''}"


def _place_streamed_parts(document: Document) -> None:
    """React sends late parts of a page hidden at its end, and a script moves each to where its template stands."""
    if parts := document.select('div[hidden][id^="S:"]'):
        places = {(place.attr("id") or "")[2:]: place for place in document.select("template[id]")}
        for part in parts:
            place = places.pop((part.attr("id") or "")[2:], None)
            if place is not None and part not in place.ancestors:
                del part.attrs["hidden"]
                place.replace_with(part)


def _apply_styles(document: Document) -> None:
    """Turn the inline styles that matter to text into the tags and attributes that mean the same."""
    for element in document.select("[style]"):
        if not (effects := _effects(element.attr("style") or "")):
            continue
        if "hidden" in effects:
            element.attrs["hidden"] = ""
        if "lines" in effects and "\n" in element.text.strip() and not element.closest("pre"):
            _keep_lines(element)
        if element.tag in ("span", "font") and "div" in effects:
            element.tag = "div"
        elif (tags := effects & {"sup", "sub", "del"}) and element.tag not in (
            *BLOCK_TAGS,
            "sup",
            "sub",
            "del",
            "s",
            "img",
        ):
            element.wrap_children(Element(max(tags)))
    for element in document.select("[hidden]"):
        if element.tag not in BLOCK_TAGS and not holds_blocks(element):
            element.extract()
    for block in document.select(":is(del, s, strike) > :is(p, div, h1, h2, h3, h4, h5, h6), :is(del, s) > * > li"):
        block.wrap_children(Element("del"))
    for code in document.select("code:not(pre *)"):
        # Some highlighters style `code` itself as a block.
        if ("\n  " in code.text or code.select_one("br")) and _is_alone(code):
            code.tag = "pre"


@lru_cache(10_000)
def _effects(style: str) -> frozenset[str]:
    return frozenset(str(match.lastgroup) for match in _STYLE.finditer(style.lower()))


def _is_alone(element: Element) -> bool:
    parent = element.parent
    return isinstance(parent, Element) and parent.tag == "div" and parent.text.strip() == element.text.strip()


def _keep_lines(element: Element) -> None:
    """Make indented lines a block of code, and put `br` between other lines."""
    if element.tag in ("div", "code", "p") and "\n  " in element.text.strip() and not element.select_one("p"):
        element.tag = "pre"
        return
    for text in [node for node in element.descendants if isinstance(node, Text) and "\n" in node.data]:
        first, *others = text.data.split("\n")
        text.replace_with(Text(first), *(node for line in others for node in (Element("br"), Text(line))))
