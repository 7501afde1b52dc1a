"""Sets code apart as Markdown does."""

import re


def fenced(code: str, language: str = "") -> str:
    """Return `code` between fences that are longer than any within it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
