"""Finds the raised and lowered text that a book sets by its style sheets, and its references to notes."""

import re

_SHIFT = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_CLASS_SELECTOR = re.compile(r"(?:span|a)?\.([\w-]+)")
_LEAF = re.compile(r"(<sup>|<sub>)?(<(span|a)\s([^<>]*)(?<!/)>[^<>]+</\3>)(</sup>|</sub>)?")
_CLASSES = re.compile(r"""\bclass\s*=\s*["']([^"']*)""")
_NOTE_REFERENCE = re.compile(r"noteref|footnote-ref")


def script_classes(css: str) -> dict[str, str]:
    """Return `sup` or `sub` for each class that is one."""
    classes = {}
    for rule in re.sub(r"(?s)/\*.*?\*/", "", css).split("}"):
        *_, selectors, declarations = ["", *rule.split("{")]
        if shift := _SHIFT.search(declarations):
            for selector in selectors.rpartition(";")[2].split(","):
                if named := _CLASS_SELECTOR.fullmatch(selector.strip()):
                    classes[named[1]] = shift[1][:3]
    return classes


def with_script_tags(html: str, classes: dict[str, str]) -> str:
    """Put `sup` or `sub` around such text, which would otherwise run into the word or number before it."""

    def tagged(leaf: re.Match[str]) -> str:
        names = found[1].split() if (found := _CLASSES.search(leaf[4])) else []
        tag = next((classes[name] for name in names if name in classes), None)
        tag = tag or ("sup" if _NOTE_REFERENCE.search(leaf[4]) else None)
        return f"<{tag}>{leaf[2]}</{tag}>" if tag and not (leaf[1] or leaf[5]) else leaf[0]

    return _LEAF.sub(tagged, html)
