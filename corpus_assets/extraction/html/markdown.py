"""Renders the kept blocks as light Markdown. Marks are added, but no character of the text is escaped or changed."""

import re
from collections.abc import Iterator

from corpus_assets.extraction.html.blocks import CODE, HEADINGS, LINE_BREAK, RUN, PageBlock
from corpus_assets.extraction.html.tables import is_data_table, rows_of, table_grid
from corpus_assets.extraction.marks import fenced, roman_numeral

_LINE_BREAKS = re.compile(f" ?{LINE_BREAK} ?")
_BLANK_LINES = re.compile(r"\n\s*\n")
_LISTS = ("ul", "ol", "menu", "dir")
_MAX_INDENT = 40


class _Code(str):
    """A fenced block. It is never indented, so that its lines stay the author's."""


Parts = list[str]  # paragraphs, items and code, which line ends join. An empty one is a blank line


def render(page: PageBlock) -> str:
    return "\n".join(_parts(page))


def _parts(block: PageBlock) -> Parts:
    while block.tag in ("div", "p") and len(block.children) == 1 and block.children[0].kept:
        block = block.children[0]
    tag = block.tag
    if tag == RUN:
        return [_run_text(block.text)]
    if tag == CODE:
        return [_Code(fenced(re.sub(r"\A\s*\n", "", block.text).rstrip()))]
    if tag in _LISTS:
        return _list(block)
    if tag == "table" and is_data_table(block):
        return _table(block)
    parts: Parts = []
    for child in block.children:
        if child.kept and (child_parts := _parts(child)):
            is_sublist = tag == "li" and child.tag in _LISTS
            parts += child_parts if not parts or is_sublist else ["", *child_parts]
    if parts and tag in HEADINGS:
        return [f"{'#' * int(tag[1])} {_on_one_line(parts)}"]
    if tag == "blockquote":
        return [f"> {part}" if part and not isinstance(part, _Code) else part for part in parts]
    return parts


def _run_text(text: str) -> str:
    if "  " in text or not text.isprintable():  # unlike that of `str`, this split leaves no-break spaces alone
        text = b" ".join(text.encode().split()).decode()
    if LINE_BREAK in text:
        text = _BLANK_LINES.sub("\n\n", _LINE_BREAKS.sub("\n", text))
    return text.strip(" \n")


def _on_one_line(parts: Parts) -> str:
    """Join the parts by spaces. Code alone keeps its lines."""
    return " ".join(
        f"\n{part}\n" if isinstance(part, _Code) else re.sub(r" *\n[\n ]*", " ", part.strip(" "))
        for part in parts
        if part
    )


def _list(block: PageBlock) -> Parts:
    parts: Parts = []
    markers, has_paragraphs = _markers(block), False
    for child in block.children:
        marker = next(markers) if child.tag == "li" else None
        if child.kept and (item := _item(child, marker)):
            parts += ["", *item] if has_paragraphs else item
            has_paragraphs = "" in item
    return parts


def _item(block: PageBlock, marker: str | None) -> Parts:
    if marker:
        return _with_marker(marker, parts) if (parts := _parts(block)) else []
    if block.tag in _LISTS:  # browsers indent a list that lies directly in a list
        return _indented(_list(block), 2)
    wraps_items = any(child.tag == "li" for child in block.children)
    return _list(block) if wraps_items else _parts(block)


def _with_marker(marker: str, item: Parts) -> Parts:
    if isinstance(item[0], _Code):
        item = ["", *item]
    first, *rest = _indented(item, len(marker) + 1)
    return [f"{marker} {first.lstrip(' ')}".rstrip(" "), *rest]


def _indented(parts: Parts, width: int) -> Parts:
    indent = " " * width
    return [
        part
        if isinstance(part, _Code) or not part or part.startswith(" " * _MAX_INDENT)
        else indent + re.sub(r"\n(?=.)", "\n" + indent, part)
        for part in parts
    ]


def _markers(block: PageBlock) -> Iterator[str]:
    """Yield each item's marker as a browser shows it. Items that are left out count too."""
    items = [child.element for child in block.children if child.tag == "li"]
    step = 1 if block.element.attr("reversed") is None else -1
    number = _integer(block.element.attr("start"), 1 if step == 1 else len(items))
    for item in items:
        number = _integer(item.attr("value"), number)
        yield f"{_numeral(number, block.element.attr('type') or '1')}." if block.tag == "ol" else "-"
        number += step


def _integer(attribute: str | None, default: int) -> int:
    return int(match[0]) if (match := re.match(r"\s*-?[0-9]{1,9}", attribute or "")) else default


def _numeral(number: int, style: str) -> str:
    if style in ("a", "A") and 0 < number <= 26:
        return chr(ord(style) + number - 1)
    if style not in ("i", "I") or not 0 < number < 4000:
        return str(number)
    return roman_numeral(number).upper() if style == "I" else roman_numeral(number)


def _table(table: PageBlock) -> Parts:
    captions = [_parts(child) for child in table.children if child.tag == "caption" and child.kept]
    rows = rows_of(table)
    lines: Parts = []
    for row, cells in zip(rows, table_grid(rows), strict=True):
        texts = [_on_one_line(_parts(cell)) if cell and cell.kept else "" for cell in cells]
        if not row.kept or not any(texts):
            continue
        line = f"| {' | '.join(texts)} |"
        lines.append(_Code(line) if "\n" in line else line)
        if len(lines) == 1 and all(cell.tag == "th" or not cell.size for cell in row.children):
            lines.append("|" + " --- |" * len(texts))
    return [part for caption in captions if caption for part in (*caption, "")] + lines
