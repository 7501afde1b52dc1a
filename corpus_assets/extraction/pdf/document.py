"""Renders a whole PDF as light Markdown."""

import bisect
import re

import pypdfium2 as pdfium

from corpus_assets.extraction.marks import fenced
from corpus_assets.extraction.no_document import NoDocument
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.extraction.pdf.blocks import BlockKind, TextBlock, blocks_of
from corpus_assets.extraction.pdf.columns import regions_of
from corpus_assets.extraction.pdf.glyphs import UNKNOWN, read_glyphs
from corpus_assets.extraction.pdf.hyphens import LineJoiner
from corpus_assets.extraction.pdf.lines import BULLETS, Line, lines_of
from corpus_assets.extraction.pdf.margins import Page, remove_margins
from corpus_assets.extraction.pdf.segments import Segment, segments_of, usual_size

_MOST_UNKNOWN = 0.05  # of the characters
_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_BULLET = re.compile(f"^[{BULLETS}] ?")


def pdf_text(data: bytes) -> str | NoDocument:
    """Return the text of all pages, in reading order and without running heads."""
    try:
        with pdfium.PdfDocument(data) as document:
            pages, turned = _read_pages(document)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            return NoDocument("it is encrypted; save a copy without the password")
        raise ParseError("it is cut short, damaged, or not a PDF; replace it or leave it out") from None
    body_size = usual_size(segment for page in pages for segment in page.segments)
    remove_margins(pages, body_size)
    parts = [part for page, others in zip(pages, turned, strict=True) for part in [page.segments, *others]]
    texts = [segment.text for part in parts for segment in part]
    if not texts:
        return NoDocument("it is a scan or a drawing, with no text; run OCR on it first")
    if sum(text.count(UNKNOWN) for text in texts) > _MOST_UNKNOWN * sum(map(len, texts)):
        raise ParseError("its fonts do not say which characters they draw; export it again, or run OCR on it")
    regions = [lines_of(region) for part in parts for region in regions_of(part)]
    return _rendered(list(blocks_of(regions, body_size)), LineJoiner(texts))


def _read_pages(document: pdfium.PdfDocument) -> tuple[list[Page], list[list[list[Segment]]]]:
    """Return each page, and apart from it the text that runs in other directions."""
    pages, turned = [], []
    for page in document:
        glyphs = read_glyphs(page)
        page.close()
        directions = [segments_of(direction) for direction in glyphs.directions] or [[]]
        pages.append(Page(directions[0], glyphs.top, glyphs.bottom))
        turned.append(directions[1:])
    return pages, turned


def _rendered(blocks: list[TextBlock], joiner: LineJoiner) -> str:
    heading_sizes = sorted({-round(block.lines[0].first.size) for block in blocks if block.kind is BlockKind.HEADING})
    parts: list[str] = []
    item_indents: list[float] = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        first = block.lines[0].first
        if block.kind is BlockKind.CODE:
            text = _code(block.lines)
        elif block.kind is BlockKind.TABLE:
            text = _table(block.lines, joiner)
        else:
            text = joiner.join([line.first.text for line in block.lines])
        if block.kind is BlockKind.HEADING:
            text = "#" * min(heading_sizes.index(-round(first.size)) + 1, 6) + " " + text
        if block.kind is BlockKind.ITEM:
            # An item far to the right starts another column, and is not nested.
            item_indents = [left for left in item_indents if 0.8 < (first.left - left) / first.size < 8] + [first.left]
            text = "  " * (len(item_indents) - 1) + _BULLET.sub("- ", text)
        else:
            item_indents = []
        if previous:
            is_list = previous.kind is block.kind is BlockKind.ITEM
            is_verse = block.close and {previous.kind, block.kind} <= {BlockKind.TEXT, BlockKind.ITEM}
            parts.append("\n" if is_list or is_verse else "\n\n")
        parts.append(text)
    return "".join(parts)


def _code(lines: list[Line]) -> str:
    """Rebuild the indents, the runs of spaces and the blank lines from where the characters stand."""
    margin, pitch = min(line.left for line in lines), lines[0].segments[0].pitch
    steps = [lower.bottom - upper.bottom for upper, lower in zip([lines[0], *lines], lines, strict=False)]
    leading = min([step for step in steps if step > pitch] + [1.5 * lines[0].first.size])
    rows = []
    for line, step in zip(lines, steps, strict=True):
        row, end = "\n" if step > 1.6 * leading else "", margin
        for segment in line.segments:
            row += " " * max(round((segment.left - end) / pitch), int(end > margin)) + segment.text
            end = segment.right
        rows.append(row)
    return fenced("\n".join(rows))


def _table(lines: list[Line], joiner: LineJoiner) -> str:
    """Put each cell under the column that it overlaps, so that an empty cell keeps its place."""
    most = max(len(line.cells) for line in lines)
    full = [line for line in lines if len(line.cells) == most]
    edges = [
        (max(line.cells[column][0].right for line in full) + min(line.cells[column + 1][0].left for line in full)) / 2
        for column in range(most - 1)
    ]
    rows = []
    for line in lines:
        texts: list[str] = []
        for place, cell in enumerate(line.cells):
            column = min(bisect.bisect(edges, cell[0].left + cell[0].size / 2), most - len(line.cells) + place)
            texts += [""] * (column - len(texts))
            texts.append(joiner.join([segment.text for segment in cell]).replace("|", r"\|"))
        rows.append("| " + " | ".join(texts + [""] * (most - len(texts))) + " |")
    return "\n".join(rows)
