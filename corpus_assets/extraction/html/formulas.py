"""Replaces each formula by its TeX, once. Pages often hold a formula three times: as source, MathML and a picture."""

import re
from urllib.parse import unquote

from turbohtml import Document, Element, Text

from corpus_assets.extraction.marks import escaped_for_tex, tex_on_one_line

_SCRIPTS = 'script[type^="math/tex" i]'
_PICTURES = """
    img:is(.tex, .latex, .math, .equation, .formula, .formulaInl, .formulaDsp, .ztext-math, [class*=mwe-math],
    [class*=ql-img], [src*=latex], [src*=mimetex], [src*=mathtex], [src*="/_images/math/"], [src^="_images/math/"])"""
# What MathJax 2 draws beside a script.
_DRAWING = re.compile(r"MathJax(_\w+)?\b|mjx-chtml")
# These hold all the forms of one formula.
_WRAPPERS = ".katex, .mwe-math-element, mjx-container, .MathJax, .MathJax_SVG, .MathJax_CHTML"
_DRAWN_ONLY = "span:is(.katex, .MathJax_SVG, .ql-formula, [data-tex], [data-latex])"
_TEX_ATTRIBUTES = ("data-tex", "data-latex", "data-value")
UNREAD_FORMULA = "[formula]"  # stands for one whose source the page lacks, since its drawn glyphs would mislead
_DISPLAYED = '[display=block], [display=true], [type*="mode=display"], .katex-display > *'
_DELIMITED = re.compile(r"(?s)\$\$?(.*?)\$\$?|\\[(\[](.*)\\[)\]]|\{\\(?:display|text)style\b(.*)\}")
_LAYOUTS = {
    "mfrac": r"\frac{%s}{%s}",
    "mroot": r"\sqrt[%s]{%s}",
    "msup": "%s^{%s}",
    "msub": "%s_{%s}",
    "msubsup": "%s_{%s}^{%s}",
    "munder": r"\underset{%s}{%s}",
    "mover": r"\overset{%s}{%s}",
    "munderover": "%s_{%s}^{%s}",
}
_BASE_COMES_LAST = ("mroot", "munder", "mover")
_CAPTION = re.compile(r"[^\\^_={}+<>]*[^\W\d]{3} [^\\^_={}+<>]*")  # words, and nothing of TeX
_INVISIBLE_OPERATORS = dict.fromkeys(range(0x2061, 0x2065), " ")


def replace_formulas(document: Document) -> None:
    """Put `$TeX$`, or `$$TeX$$` for a displayed formula, in the place of all its forms."""
    for script in document.select(_SCRIPTS):
        for sibling in list(script.previous_siblings):
            if isinstance(sibling, Element) and _DRAWING.match(sibling.attr("class") or ""):
                sibling.extract()
            elif not isinstance(sibling, Text) or sibling.data.strip():
                break
        _replace(script, script, script.text)
    for math in list(document.iter_elements(["math", "mml:math", "m:math"])):
        source = math.select_one('annotation[encoding*="tex" i]:not([encoding^=text])')
        tex = (source and source.text.strip()) or math.attr("alttext") or mathml_to_tex(math)
        whole = math.closest(_WRAPPERS) or math
        while isinstance(parent := whole.parent, Element) and parent.tag == "span" and _holds_only(parent, whole):
            whole = parent  # which may be hidden, since a picture stands beside it
        picture = whole.next_sibling
        if isinstance(picture, Element) and picture.tag == "img" and picture.matches(_PICTURES):
            picture.extract()
        _replace(whole, math, tex)
    for picture in document.select(_PICTURES):
        if not _CAPTION.fullmatch(tex := picture.attr("alt") or ""):
            _replace(picture, picture, tex or _tex_in_address(picture))
    for drawing in [*document.select(_DRAWN_ONLY), *document.select("mjx-container")]:
        tex = next(filter(None, map(drawing.attr, _TEX_ATTRIBUTES)), "")
        if tex:
            _replace(drawing, drawing, tex)
        elif not drawing.text.strip().startswith("$") and drawing.parent is not None:
            drawing.replace_with(Text(UNREAD_FORMULA))


def _tex_in_address(picture: Element) -> str:
    """Return the TeX of a picture that a service draws from its address."""
    address = picture.attr("src") or ""
    return unquote(address.partition("?")[2]) if "codecogs" in address or "mimetex" in address else ""


def _holds_only(parent: Element, child: Element) -> bool:
    return all(node == child or (isinstance(node, Text) and not node.data.strip()) for node in parent.children)


def _replace(whole: Element, formula: Element, tex: str) -> None:
    if delimited := _DELIMITED.fullmatch(tex.strip()):
        tex = "".join(delimited.groups(""))
    tex = tex_on_one_line(tex)
    dollars = "$$" if formula.matches(_DISPLAYED) or whole.matches(_DISPLAYED) else "$"
    outer = whole.text if whole.tag == "span" else ""
    before, after = (" " if edge.isspace() else "" for edge in (outer[:1], outer[-1:]))
    if whole.parent is not None:
        whole.replace_with(Text(f"{before}{dollars}{tex}{dollars}{after}" if tex else ""))


def mathml_to_tex(element: Element) -> str:
    """Spell presentation MathML as TeX. Symbols stay the Unicode characters that they are."""
    tag = element.tag.rpartition(":")[2]
    children = [child for child in element.children if isinstance(child, Element)]
    if not children:
        text = _symbols(element.text)
        return rf"\text{{{text}}}" if tag == "mtext" and text else text
    if any(isinstance(child, Text) and child.data.strip() for child in element.children):  # text outside any token
        mixed = (mathml_to_tex(child) if isinstance(child, Element) else _symbols(child.text) for child in element)
        return " ".join(filter(None, mixed))
    parts = list(map(mathml_to_tex, children))
    if (layout := _LAYOUTS.get(tag)) and layout.count("%s") == len(parts):
        if tag in _BASE_COMES_LAST:
            parts.reverse()
        elif tag != "mfrac" and len(children[0]) > 1:
            parts[0] = f"{{{parts[0]}}}"
        return layout % tuple(parts)
    match tag:
        case "semantics" | "maction":
            return parts[0]
        case "mphantom":
            return ""
        case "msqrt":
            return rf"\sqrt{{{' '.join(parts)}}}"
        case "mfenced":
            opening, closing = element.attr("open", "("), element.attr("close", ")")
            separator = (element.attr("separators", ",") or " ")[0]
            return re.sub(r"^\{|\}$", r"\\\g<0>", f"{opening}{separator.join(parts)}{closing}")
        case "mmultiscripts":
            return _with_scripts(children, parts)
        case "mtable":
            return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
        case "mtr" | "mlabeledtr":
            return " & ".join(parts)
    return " ".join(filter(None, parts))


def _symbols(text: str) -> str:
    return escaped_for_tex(text.translate(_INVISIBLE_OPERATORS).strip())


def _with_scripts(children: list[Element], parts: list[str]) -> str:
    """Spell a base with pairs of subscript and superscript after it, and before it past `mprescripts`."""
    tags = [child.tag.rpartition(":")[2] for child in children]
    divide = tags.index("mprescripts") if "mprescripts" in tags else len(parts)

    def scripts(pairs: list[str]) -> str:
        return "".join(f"{'_^'[place % 2]}{{{script}}}" for place, script in enumerate(pairs) if script)

    before = scripts(parts[divide + 1 :])
    return ("{}" + before if before else "") + parts[0] + scripts(parts[1:divide])
