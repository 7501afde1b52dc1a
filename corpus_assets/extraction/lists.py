"""Builds nested HTML lists from items that each state their depth, as in Word and in wikitext."""

from typing import NamedTuple


class Item(NamedTuple):
    depth: int
    number: int | None  # None for a bullet
    html: str


def nested_lists(items: list[Item]) -> str:
    """Return the HTML of successive items."""
    parts: list[str] = []
    open_lists: list[tuple[int, str]] = []  # the depth and tag of each
    for depth, number, html in items:
        tag = "ul" if number is None else "ol"
        while open_lists and open_lists[-1][0] >= depth and open_lists[-1] != (depth, tag):
            parts.append(f"</li></{open_lists.pop()[1]}>")
        if open_lists and open_lists[-1] == (depth, tag):
            parts.append("</li>")
        else:
            open_lists.append((depth, tag))
            parts.append(f"<{tag}>")
        parts.append(f"<li>{html}" if number is None else f'<li value="{number}">{html}')
    return "".join(parts + [f"</li></{tag}>" for _, tag in reversed(open_lists)])
