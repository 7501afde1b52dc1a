"""Renders a docx file as light Markdown: its body, and then its footnotes and endnotes."""

import itertools
import re
from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element

from corpus_assets.extraction.html.page import whole_text
from corpus_assets.extraction.lists import Item, nested_lists
from corpus_assets.extraction.no_document import NoDocument
from corpus_assets.extraction.packages import Package, part_name
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.extraction.word.numbering import BULLET, Numbering
from corpus_assets.extraction.word.runs import NOT_SHOWN, RunRenderer
from corpus_assets.extraction.word.styles import Styles, is_on, value_of

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # the container of encrypted documents, and of Word 97's


class _CodeLine(str):
    """The HTML of a paragraph of code."""


def docx_text(data: bytes) -> str | NoDocument:
    """Return the text without headers, footers and comments."""
    if data.startswith(_COMPOUND_FILE):
        return NoDocument("it is encrypted, or in Word's old format; save it as .docx without a password")
    package = Package(data)
    main = _related_parts(package, "").get("officeDocument", "word/document.xml")
    if (body := package.xml(main).find("body")) is None:
        raise ParseError("it is not a Word document; rename it or leave it out")
    related = _related_parts(package, main)

    def part(kind: str) -> Element:
        name = related.get(kind, f"word/{kind}.xml")
        return package.xml(name) if name in package else Element(kind)

    renderer = _Renderer(Styles(part("styles")), Numbering(part("numbering")))
    texts = [whole_text(renderer.html(body))]
    if renderer.runs.is_within_field_code:
        raise ParseError("a field in it never ends, and would hide the text after it; open and save it again in Word")
    notes = {(note.tag, note.get("id")): note for kind in ("footnotes", "endnotes") for note in part(kind)}
    for key, number in list(renderer.runs.notes.items()):
        if key in notes:
            texts.append(f"[^{number}]: {whole_text(renderer.html(notes[key]))}")
    return "\n\n".join(texts)


def _related_parts(package: Package, name: str) -> dict[str, str]:
    """Return the parts that the part `name` refers to, by kind."""
    relations = part_name(name, f"_rels/{name.rpartition('/')[2]}.rels")
    links = package.xml(relations) if relations in package else Element("Relationships")
    return {link.get("Type", "").rpartition("/")[2]: part_name(name, link.get("Target", "")) for link in links}


def _children(parent: Element, *tags: str) -> Iterator[Element]:
    """Yield the elements with these tags, through wrappers such as content controls and tracked insertions."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in NOT_SHOWN:
            yield from _children(child, *tags)


class _Renderer:
    def __init__(self, styles: Styles, numbering: Numbering) -> None:
        self._styles, self._numbering, self.runs = styles, numbering, RunRenderer(styles)

    def html(self, container: Element) -> str:
        """Render the paragraphs and tables of the body, a cell, a note or a text box."""
        parts = []
        for kind, group in itertools.groupby(self._blocks(container), type):
            blocks: list = list(group)
            if kind is Item:
                parts.append(nested_lists(blocks))
            else:
                parts.append("<pre>" + "\n".join(blocks) + "</pre>" if kind is _CodeLine else "".join(blocks))
        return "".join(parts)

    def _blocks(self, container: Element) -> Iterator[str | Item]:
        carried = ""  # the text of paragraphs whose ends were deleted, which joins the next
        for element in _children(container, "p", "tbl", "altChunk"):
            if element.tag == "altChunk":
                raise ParseError("it holds text that Word has yet to import; open it in Word and save it")
            if element.tag == "tbl":
                yield f"<p>{carried}</p>{self._table(element)}"
                carried = ""
                continue
            carried += self.runs.html(element)
            if all(element.find(f"pPr/rPr/{change}") is None for change in ("del", "moveFrom")):
                yield self._paragraph(element, carried)
                carried = ""
            boxes, self.runs.text_boxes = self.runs.text_boxes, []
            yield from map(self.html, boxes)
        yield f"<p>{carried}</p>"

    def _paragraph(self, paragraph: Element, html: str) -> str | Item:
        list_id = self._styles.lookup(paragraph, "pPr/numPr/numId")
        depth = int(self._styles.lookup(paragraph, "pPr/numPr/ilvl") or 0)
        label = self._numbering.next_label(list_id, depth) if list_id else ""
        labelled = f"{escape(label)} {html}" if label not in ("", BULLET) else html
        if level := self._styles.heading_level(paragraph):
            return f"<h{level}>{labelled}</h{level}>"
        if label:
            number = re.fullmatch(r"([1-9][0-9]{0,8})\.", label)
            return Item(depth, int(number[1]), html) if number else Item(depth, None, labelled)
        if self._styles.is_code(paragraph):
            return _CodeLine(html)
        return f"<blockquote>{html}</blockquote>" if self._styles.is_quote(paragraph) else f"<p>{html}</p>"

    def _table(self, table: Element) -> str:
        rows = []
        for row in _children(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            tag = "th" if is_on(value_of(row, "trPr/tblHeader")) else "td"
            cells = [f"<{tag}></{tag}>"] * min(int(value_of(row, "trPr/gridBefore") or 0), 63)
            for cell in _children(row, "tc"):
                span = int(value_of(cell, "tcPr/gridSpan") or 1)
                cells.append(f'<{tag} colspan="{span}">{self.html(cell)}</{tag}>')
            rows.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table>{''.join(rows)}</table>"
