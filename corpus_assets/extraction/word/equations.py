"""Spells Word's equations (Office Math Markup) as TeX. Symbols stay the Unicode characters that they are."""

import re
from xml.etree.ElementTree import Element

from corpus_assets.extraction.marks import escaped_for_tex
from corpus_assets.extraction.word.styles import is_on, value_of

# By element: its TeX, and the children that fill it in.
_LAYOUTS = {
    "f": (r"\frac{%s}{%s}", "num den"),
    "sSup": ("%s^{%s}", "e sup"),
    "sSub": ("%s_{%s}", "e sub"),
    "sSubSup": ("%s_{%s}^{%s}", "e sub sup"),
    "sPre": ("{}_{%s}^{%s}%s", "sub sup e"),
    "func": ("%s %s", "fName e"),
    "limLow": (r"\underset{%s}{%s}", "lim e"),
    "limUpp": (r"\overset{%s}{%s}", "lim e"),
}
_ACCENTS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0305": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u20d7": "vec",
}


def equation_tex(element: Element | None) -> str:
    """Return the TeX of an `oMath` element, or of a part of one."""
    if element is None or element.tag.endswith("Pr") or element.tag in ("del", "moveFrom"):
        return ""

    def part(name: str) -> str:
        return equation_tex(element.find(name))

    def setting(name: str, default: str = "") -> str:
        value = value_of(element, f"{element.tag}Pr/{name}")
        return default if value is None else value

    match element.tag:
        case "t":
            return _escaped(element.text or "")
        case "f" if setting("type") == "noBar":
            return rf"{{{part('num')} \atop {part('den')}}}"
        case tag if tag in _LAYOUTS:
            layout, names = _LAYOUTS[tag]
            parts = {name: part(name) for name in names.split()}
            if tag.startswith("sS") and not re.fullmatch(r"\w|\d+|[^\W\d_]+|\([^()]*\)", parts["e"]):
                parts["e"] = f"{{{parts['e']}}}"
            return layout % tuple(parts.values())
        case "rad":
            return rf"\sqrt[{part('deg')}]{{{part('e')}}}" if part("deg") else rf"\sqrt{{{part('e')}}}"
        case "nary":
            limits = [
                (mark, part(name))
                for mark, name in [("_", "sub"), ("^", "sup")]
                if not is_on(setting(f"{name}Hide", "0"))
            ]
            return (
                setting("chr", "∫") + "".join(f"{mark}{{{limit}}}" for mark, limit in limits if limit) + " " + part("e")
            )
        case "d":
            inner = setting("sepChr", "|").join(map(equation_tex, element.iterfind("e")))
            return _escaped(setting("begChr", "(")) + inner + _escaped(setting("endChr", ")"))
        case "acc":
            accent = setting("chr", "\u0302")
            return (
                rf"\{_ACCENTS[accent]}{{{part('e')}}}"
                if accent in _ACCENTS
                else rf"\overset{{{accent}}}{{{part('e')}}}"
            )
        case "bar":
            return rf"\{'over' if setting('pos') == 'top' else 'under'}line{{{part('e')}}}"
        case "groupChr":
            return rf"\{'over' if setting('pos') == 'top' else 'under'}set{{{setting('chr', '⏟')}}}{{{part('e')}}}"
        case "m" | "eqArr":
            rows = [row.findall("e") for row in element.iterfind("mr")] or [[row] for row in element.iterfind("e")]
            return (
                r"\begin{matrix}" + r" \\ ".join(" & ".join(map(equation_tex, row)) for row in rows) + r"\end{matrix}"
            )
    return "".join(map(equation_tex, element))


def _escaped(text: str) -> str:
    return escaped_for_tex(text.replace("\u200b", ""))
