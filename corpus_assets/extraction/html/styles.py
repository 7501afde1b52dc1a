"""Turns the styles, classes and roles that matter to text into the tags and attributes that mean the same."""

import re
from functools import lru_cache

from turbohtml import Document, Element, Text

from corpus_assets.extraction.html.tags import BLOCK_TAGS, holds_blocks

_STYLE = re.compile(
    r"(?:^|;)\s*(?:(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden)|(?P<div>display\s*:\s*(?:block|flex|grid))"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))|(?P<lines>white-space\s*:\s*(?:pre|break-spaces))"
    r"|(?P<del>text-decoration(?:-line)?\s*:[^;]*line-through))"
)
_SHIFT = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_CLASS_SELECTOR = re.compile(r"(?:span|a|small)?\.([\w-]+)")
_NOTE_REFERENCE = r"a:is([epub\:type=noteref], [role=doc-noteref], .noteref, .footnote-ref)"
# Each selector is run alone, since one that names a tag is answered from an index.
_TAGS_BY_SELECTOR = {
    # Code in a table or in a `div` for each line: GitHub, Doxygen, CodeMirror, Crayon and SyntaxHighlighter.
    "table:is(.js-file-line-container, .highlight:has(.blob-code))": "pre",
    "div:is(.fragment:has(> .line), .cm-content, .CodeMirror-code, .crayon-pre)": "pre",
    ".syntaxhighlighter td.code": "pre",
    "pre span:is(.line, .code-line):not(span *)": "div",
    "span:is(.sup, .superscript):not(sup *, :has(sup))": "sup",
    "span:is(.sub, .subscript):not(sub *, :has(sub))": "sub",
}
_TAGS_BY_ROLE = {"table": "table", "rowgroup": "tbody", "row": "tr", "columnheader": "th"}
_TAGS_BY_ROLE |= dict.fromkeys(["cell", "rowheader", "gridcell"], "td")
_MARKED_ALREADY = frozenset([*BLOCK_TAGS, "sup", "sub", "del", "s", "img"])


def apply_classes(document: Document, css: str) -> None:
    """Apply well-known classes and roles, and the rules of `css` and the page's own sheets that raise or lower text."""
    css += "".join(sheet.text for sheet in document.select("style"))
    shifts = {f'[class~="{name}"]': shift for name, shift in _shifted_classes(css).items()} | {_NOTE_REFERENCE: "super"}
    for selector, shift in shifts.items():
        for element in document.select(selector):
            if not element.closest("sup, sub") and not element.select_one("sup, sub"):
                element.attrs["style"] = f"vertical-align: {shift}; {element.attr('style') or ''}"
    for selector, tag in _TAGS_BY_SELECTOR.items():
        for element in document.select(selector):
            element.tag = tag
    for table in document.select("[role=table]:not(table)"):
        for element in [table, *table.select("[role]")]:
            element.tag = _TAGS_BY_ROLE.get(element.attr("role") or "", element.tag)
    for element in document.select("[class*=whitespace-pre]:not(pre, pre *)"):
        element.attrs["style"] = "white-space: pre-wrap"


def _shifted_classes(css: str) -> dict[str, str]:
    """Return `super` or `sub` for each class that a rule of its own shifts so."""
    classes = {}
    for shift in _SHIFT.finditer(css):
        opening = css.rfind("{", 0, shift.start())
        selectors = re.split(r"[{};]|\*/", css[max(opening - 500, 0) : max(opening, 0)])[-1]
        for selector in selectors.split(","):
            if named := _CLASS_SELECTOR.fullmatch(selector.strip()):
                classes[named[1]] = shift[1]
    return classes


def apply_inline_styles(document: Document) -> None:
    """Apply each `style` attribute, and remove the inline elements that are hidden."""
    for element in document.select("[style]"):
        if not (effects := _effects(element.attr("style") or "")):
            continue
        if "hidden" in effects:
            element.attrs["hidden"] = ""
        if "lines" in effects and "\n" in element.text.strip() and not element.closest("pre"):
            _keep_lines(element)
        if element.tag in ("span", "font") and "div" in effects:
            element.tag = "div"
        elif (tags := effects & {"sup", "sub", "del"}) and element.tag not in _MARKED_ALREADY:
            element.wrap_children(Element(max(tags)))
    for element in document.select("[hidden]"):
        if element.tag not in BLOCK_TAGS and not holds_blocks(element):
            element.extract()
    for struck in document.iter_elements(["del", "s", "strike"]):
        for block in struck.select("p, li, h1, h2, h3, h4, h5, h6"):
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
