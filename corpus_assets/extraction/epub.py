"""Renders an EPUB book as light Markdown, in the order of its spine."""

from corpus_assets.extraction.charsets import decode_page
from corpus_assets.extraction.html.page import whole_text
from corpus_assets.extraction.no_document import NoDocument
from corpus_assets.extraction.packages import Package, part_name
from corpus_assets.extraction.parser_process import ParseError

_CONTAINER, _ENCRYPTION = "META-INF/container.xml", "META-INF/encryption.xml"


def epub_text(data: bytes) -> str | NoDocument:
    """Return the text of the book's chapters, without its navigation document."""
    package = Package(data)
    chapters = _chapters(package)
    if _ENCRYPTION in package:  # it also lists fonts that are merely obfuscated
        references = package.xml(_ENCRYPTION).iter("CipherReference")
        if {part_name("", reference.get("URI", "")) for reference in references} & set(chapters):
            return NoDocument("it is encrypted; use a copy without DRM")
    sheets = (package.read(name).decode(errors="replace") for name in package.names() if name.endswith(".css"))
    css = "".join(sheets)
    texts = (whole_text(decode_page(package.read(chapter)), css) for chapter in chapters)
    return "\n\n".join(filter(None, texts)) or NoDocument(
        "it is a scan or a drawing, with no text; run OCR on it first"
    )


def _chapters(package: Package) -> list[str]:
    root_file = package.xml(_CONTAINER).find(".//rootfile[@full-path]")
    if root_file is None:
        raise ParseError(f"its {_CONTAINER} names no book; replace it or leave it out")
    contents_name = part_name("", root_file.attrib["full-path"])
    contents = package.xml(contents_name)
    items = {item.get("id"): item for item in contents.iterfind("manifest/item")}
    chapters = []
    for reference in contents.iterfind("spine/itemref"):
        if (item := items.get(reference.get("idref"))) is None:
            raise ParseError(
                f"its spine names {reference.get('idref')!r:.100}, which it lacks; replace it or leave it out"
            )
        if "nav" not in item.get("properties", "").split() and not item.get("media-type", "").startswith("image/"):
            chapters.append(part_name(contents_name, item.get("href", "")))
    return list(dict.fromkeys(chapters))
