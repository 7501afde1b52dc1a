"""Parses a page, and brings its tree close to what a browser displays. No style sheet is read, only the markup."""

import re

import turbohtml
from turbohtml import Document, Element, Text

from corpus_assets.extraction.html.formulas import replace_formulas

BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p plaintext pre search section
    summary table tbody td tfoot th thead tr ul xmp""".split()
)
_VOID_TAGS = "area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr"
_SELF_CLOSED = re.compile(rf"<(?!(?:{_VOID_TAGS})\b)([\w:]+)(\s[^<>]*)?/>")
_NO_TEXT = """
    head, title, script, style, template, svg, canvas, audio, video, iframe, noembed, noframes, datalist, rt, rp, rtc"""
_CONTROLS = "select, textarea"
# Well-known classes of what a style sheet hides, of icons, and of the numbers beside lines of code.
_UNSEEN = """
    :is(span, a, i, label):is(.sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text, .show-for-sr),
    .headerlink, .mw-editsection, .material-icons, [class*=material-symbols], pre button, .MathJax_Preview,
    .linenos, .lineno, td.gutter, .rouge-gutter, .line-numbers-rows, .blob-num, .crayon-nums, pre .line-number:not(code)"""
_STYLE = re.compile(
    r"(?:^|;)\s*(?:(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden)|(?P<div>display\s*:\s*(?:block|flex|grid))"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))|(?P<lines>white-space\s*:\s*(?:pre|break-spaces)))"
)
_ANY_BLOCK = "div, p, ul, ol, table, section, h1, h2, h3"


def parse_displayed(html: str, is_xhtml: bool = False) -> Element:
    """Return the page's root. Hidden blocks stay, with the attribute `hidden`, since a script may show them."""
    if is_xhtml or html.startswith("<?xml"):  # an HTML parser would take <script/> for the start of a script
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    document = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    replace_formulas(document)
    document.remove(_NO_TEXT).remove(_UNSEEN)
    for control in document.select(_CONTROLS):
        control.replace_with(Text(" "))
    _apply_styles(document)
    return document.root or Element("html")


def holds_blocks(element: Element) -> bool:
    return element.select_one(_ANY_BLOCK) is not None


def _apply_styles(document: Document) -> None:
    """Turn the inline styles that matter to text into the tags and attributes that mean the same."""
    for element in document.select("[style]"):
        effects = {match.lastgroup for match in _STYLE.finditer((element.attr("style") or "").lower())}
        if "hidden" in effects:
            element.attrs["hidden"] = ""
        if "lines" in effects and "\n" in element.text.strip() and not element.closest("pre"):
            _keep_lines(element)
        if element.tag in ("span", "font") and (tags := effects & {"sup", "sub", "div"}):
            element.tag = str(max(tags, key=str))
    for element in document.select("[hidden]"):
        if element.tag not in BLOCK_TAGS and not holds_blocks(element):
            element.extract()
    for code in document.select("code"):
        # Some highlighters style `code` itself as a block.
        if "\n  " in code.text and code.attr("class") and _is_alone(code) and not code.closest("pre"):
            code.tag = "pre"


def _is_alone(element: Element) -> bool:
    parent = element.parent
    return isinstance(parent, Element) and parent.tag != "p" and parent.text.strip() == element.text.strip()


def _keep_lines(element: Element) -> None:
    """Make indented lines a block of code, and put `br` between other lines."""
    if element.tag in ("div", "code") and "\n " in element.text.strip() and not element.select_one("p"):
        element.tag = "pre"
        return
    for text in [node for node in element.descendants if isinstance(node, Text) and "\n" in node.data]:
        first, *others = text.data.split("\n")
        text.replace_with(Text(first), *(node for line in others for node in (Element("br"), Text(line))))
