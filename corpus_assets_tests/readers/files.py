"""Writes small PDFs, Word files, books, notebooks and wiki dumps."""

import json
from html import escape
from typing import NamedTuple

from corpus_assets_tests.support.downloads import zipped

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:m="urn:math" xmlns:mc="urn:mc"'
# The font `L` draws a ligature for "@" and an acute accent for "#". The font `U` names no characters.
_FONTS = {
    "H": "/BaseFont/Helvetica/Encoding/WinAnsiEncoding",
    "C": "/BaseFont/Courier/Encoding/WinAnsiEncoding",
    "L": "/BaseFont/Helvetica/Encoding<</Differences[35/acute 64/fi]>>",
    "U": "/BaseFont/Helvetica/Encoding<</Differences[1/g1/g2/g3/g4]>>",
}


class Drawn(NamedTuple):
    """Text at a place on a page of 600 by 800 points. `y` counts from the top."""

    x: float
    y: float
    text: str
    size: float = 10
    font: str = "H"
    turn: str = "1 0 0 1"


def column(lines, x=60, y=200, **style):
    """Set the lines one under another. An empty one leaves its space."""
    return [Drawn(x, y + 12 * number, line, **style) for number, line in enumerate(lines) if line]


def pdf(*pages, trailer=""):
    fonts = "".join(f"/{name}<</Type/Font/Subtype/Type1{keys}>>" for name, keys in _FONTS.items())
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for page in pages:
        content = "0 0 9 9 re f\n" + "".join(
            f"BT /{font} {size} Tf {turn} {x} {800 - y} Tm <{text.encode('cp1252').hex()}> Tj ET\n"
            for x, y, text, size, font, turn in page
        )
        keys = f"/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>>>/Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page/Parent 2 0 R{keys}>>", f"<</Length {len(content)}>>stream\n{content}\nendstream"]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return (
        f"{body}{table}trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF".encode()
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(*runs, properties=""):
    """A run is XML, or plain text."""
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(xml if xml[0] == '<' else run(xml) for xml in runs)}</w:p>"


def docx(*blocks, **parts):
    parts["document"] = f"<w:body>{''.join(blocks)}</w:body>"
    return zipped({f"word/{name}.xml": f"<w:{name} {_WORD}>{xml}</w:{name}>" for name, xml in parts.items()})


def epub(*chapters, **more):
    """The zip file and the manifest list the chapters backward."""
    numbers = range(len(chapters))
    manifest = "".join(f'<item id="c{number}" href="text/part%20{number}.xhtml"/>' for number in reversed(numbers))
    manifest += '<item id="nav" href="nav.xhtml" properties="nav"/>'
    spine = '<itemref idref="nav"/>' + "".join(f'<itemref idref="c{number}"/>' for number in numbers)
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>{}</body></html>'
    parts = {
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="b/b.opf"/></rootfiles></container>',
        "b/b.opf": f'<package xmlns="urn:opf"><manifest>{manifest}</manifest><spine>{spine}</spine></package>',
        "b/nav.xhtml": page.format("Contents"),
    }
    texts = {f"b/text/part {number}.xhtml": page.format(chapters[number]) for number in reversed(numbers)}
    return zipped(parts | texts | more)


def cell(kind, text, *outputs):
    return {"cell_type": kind, "source": text.splitlines(keepends=True), "outputs": outputs}


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}}, indent=1).encode()


def wiki_page(title, *revisions, namespace=0, more=""):
    history = "".join(
        f"<revision><timestamp>{2020 + number}</timestamp><text>{escape(text)}</text></revision>"
        for number, text in enumerate(revisions)
    )
    return f"  <page>\n<title>{title}</title><ns>{namespace}</ns><id>7</id>{more}{history}</page>\n"


def wiki_dump(*pages):
    names = '<namespace key="1">Diskussion</namespace><namespace key="14" case="first-letter">Kategorie</namespace>'
    return f'<mediawiki xmlns="urn:export">\n<siteinfo>{names}</siteinfo>\n{"".join(pages)}</mediawiki>\n'.encode()
