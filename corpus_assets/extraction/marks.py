"""The marks of light Markdown that every kind of document gets alike."""

import re

_NEEDS_NO_MARK = re.compile(r"(\[[^\[\]]+\])+|[®™©℠]")  # a footnote's label, or a sign that is always raised


def fenced(code: str, language: str = "") -> str:
    """Return `code` between fences that are longer than any within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def marked_script(mark: str, script: str, next_character: str) -> str:
    """Put `^` or `_` before raised or lowered text, and brackets where its end would not show: `H_2O`, but `x_(i)y`."""
    if mark == "^" and _NEEDS_NO_MARK.fullmatch(script):
        return script
    if script.lstrip("+-−").isdigit():
        ends_plainly = not next_character.isdigit()
    else:
        ends_plainly = (len(script) == 1 or script.isalnum()) and not next_character.isalnum()
    return mark + (script if ends_plainly else f"({script})")
