"""Tells tables of data from tables that lay a page out, and places their cells."""

import re

from corpus_assets.extraction.html.blocks import CODE, HEADINGS, PageBlock

_MAX_CELL_SIZE = 1000  # of a table of data that has no header
_SECTIONS = ("thead", "tbody", "tfoot")


def rows_of(table: PageBlock) -> list[PageBlock]:
    """Return the table's own rows. Those of a section that is left out count as left out."""
    rows = []
    for child in table.children:
        if child.tag in _SECTIONS:
            rows += child.children if child.kept else []
        elif child.tag == "tr":
            rows.append(child)
    return rows


def is_data_table(table: PageBlock) -> bool:
    """Tell whether the columns carry meaning. A table of one column, or one around whole passages, only lays out."""
    rows = rows_of(table)
    if table.element.attr("role") == "presentation" or all(len(row.children) < 2 for row in rows):
        return False
    cells = [cell for row in rows for cell in row.children]
    if any(cell.tag == "th" for cell in cells):
        return max(cell.size for cell in cells) < 10 * _MAX_CELL_SIZE
    if sum(cell.size > 0 for cell in cells) < 2 or max(cell.size for cell in cells) > _MAX_CELL_SIZE:
        return False
    return not any(block.tag in ("table", CODE, *HEADINGS) for cell in cells for block in cell.walk())


def table_grid(rows: list[PageBlock]) -> list[list[PageBlock | None]]:
    """Return each row's cells by column, with None where a cell from the left or from above reaches in."""
    # Pages say colspan="100" for "all", so spans end at a width that real cells could need.
    widest = 2 * max(len(row.children) for row in rows)
    covered_until: dict[int, int] = {}  # by column, the first row that no earlier cell reaches
    grid = []
    for number, row in enumerate(rows):
        cells: list[PageBlock | None] = []
        for cell in row.children:
            while covered_until.get(len(cells), 0) > number:
                cells.append(None)
            width = max(min(_span(cell, "colspan"), widest - len(cells)), 1)
            covered_until |= dict.fromkeys(range(len(cells), len(cells) + width), number + _span(cell, "rowspan"))
            cells += [cell, *[None] * (width - 1)]
        while covered_until.get(len(cells), 0) > number:
            cells.append(None)
        grid.append(cells)
    used = max((column + 1 for cells in grid for column, cell in enumerate(cells) if cell), default=0)
    return [cells[:used] for cells in grid]


def _span(cell: PageBlock, attribute: str) -> int:
    return int(match[0]) if (match := re.match(r"\s*[1-9][0-9]{0,4}", cell.element.attr(attribute) or "")) else 1
