"""Finds the classes that a style sheet raises or lowers. Without a mark, such text runs into its neighbours."""

import re

_SHIFT = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_CLASS_SELECTOR = re.compile(r"(?:span|a|small)?\.([\w-]+)")


def shifted_classes(css: str) -> dict[str, str]:
    """Return `super` or `sub` for each class that a rule of its own shifts so."""
    classes = {}
    for shift in _SHIFT.finditer(css):
        opening = css.rfind("{", 0, shift.start())
        selectors = re.split(r"[{};]|\*/", css[max(opening - 500, 0) : max(opening, 0)])[-1]
        for selector in selectors.split(","):
            if named := _CLASS_SELECTOR.fullmatch(selector.strip()):
                classes[named[1]] = shift[1]
    return classes
