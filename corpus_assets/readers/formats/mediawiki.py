"""Reads MediaWiki's XML dumps and exports. The fields are `title`, `id`, `date` and `text`.

Every page has a row. The documents are the articles, each as its last revision. Any other page is skipped.
"""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any
from xml.etree.ElementTree import Element

from corpus_assets.errors import CorpusError
from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE
from corpus_assets.extraction.no_document import NoDocument
from corpus_assets.extraction.parser_process import ParseError, parse_isolated
from corpus_assets.extraction.xml_trees import parse_xml
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.document_files import time_limit
from corpus_assets.readers.libraries import missing_library
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import Separator, read_range, split_records

_FIELDS = ["title", "id", "date", "text"]
# A page's own "<" is always escaped, so each page can be cut out and parsed alone.
_PAGE_START = Separator(b"<page>", 6)
_PAGE_END, _DUMP_END = b"</page>", b"</mediawiki>"
_HEAD_BYTES = 64_000
_NAMESPACE = re.compile(r'<namespace key="(-?\d+)"[^<>]*>([^<>]+)<')
_FILES, _CATEGORIES = "6", "14"
_PARSER = "corpus_assets.extraction.wiki.wikitext:page_text"


class MediaWiki(Reader):
    libraries = ("mwparserfromhell", "turbohtml")
    renders = True

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return bool(re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<mediawiki[\s>]", head))

    def divisible(self, name: str) -> bool:
        return True

    def read(self, request: Request) -> Iterator[Records]:
        head = request.content.open_text().read(_HEAD_BYTES)
        if not self.recognizes(head):
            raise UnreadableFile("it does not start with <mediawiki>, so it is not a wiki dump; fix format or files")
        if cause := missing_library(self.libraries):
            raise CorpusError(f"{request.content.name}: it is a MediaWiki dump, and {cause}")
        namespaces = {key: unescape(name) for key, name in _NAMESPACE.findall(head.decode(errors="replace"))}
        batch, size = _empty_batch(), 0
        for page, problem in _pages(request):
            values: dict[str, Any] = {MEDIA_TYPE: EXTRACTED}
            try:
                if problem:
                    raise ParseError(problem)
                tree = parse_xml(page, "the page")
                values |= {"title": tree.findtext("title"), "id": tree.findtext("id")}
                revision = max(tree.findall("revision")[::-1], key=_date, default=Element("revision"))
                values["date"], text = _date(revision) or None, _text(tree, revision, namespaces)
                if isinstance(text, NoDocument):
                    batch.skipped[batch.count] = text.cause
                else:
                    values["text"] = text
            except ParseError as error:
                batch.problems[batch.count] = str(error)
            for name, column in batch.columns.items():
                column.append(values.get(name))
            batch.count, size = batch.count + 1, size + len(page)
            if size >= request.batch_bytes:
                yield batch
                batch, size = _empty_batch(), 0
        yield batch


def _empty_batch() -> Records:
    return Records(0, {name: [] for name in [*_FIELDS, MEDIA_TYPE]}, _FIELDS)


def _pages(request: Request) -> Iterator[tuple[bytes, str | None]]:
    """Yield the XML of each page that starts in the request's range, with the reason if it is unreadable."""
    read = read_range(request.content.open_text(), request, _PAGE_START.find)
    is_header, record = request.start == 0, b""
    for rows, problems in split_records(read, _PAGE_START.cut, request.max_record_bytes, request.batch_bytes):
        for row in range(len(rows)):
            record = rows[row].tobytes()
            if not is_header and (record or row in problems):
                yield b"<page>" + record.partition(_PAGE_END)[0] + _PAGE_END, problems.get(row)
            is_header = False
    if not request.whole:
        size = request.content.stored.size
        record = request.content.stored.read_at(max(size - 1000, 0), 1000)
    if record and not record.rstrip().endswith(_DUMP_END):
        raise UnreadableFile("it is a MediaWiki dump that is cut short; download it again")


def _date(revision: Element) -> str:
    return revision.findtext("timestamp", "")


def _text(page: Element, revision: Element, namespaces: dict[str, str]) -> str | NoDocument:
    title, wikitext = page.findtext("title", ""), revision.findtext("text", "")
    # Exports from before 2011 show the namespace in the title alone.
    prefixed = (key for key, name in namespaces.items() if title.startswith(f"{name}:"))
    if (namespace := page.findtext("ns") or next(prefixed, "0")) != "0":
        return NoDocument(f"it is in the namespace {namespaces.get(namespace, namespace)[:60]}, and no article")
    if page.find("redirect") is not None or re.match(r"(?i)\s*#redirect\s*:?\s*\[\[", wikitext):
        return NoDocument("it is a redirect")
    if (model := revision.findtext("model", "wikitext")) != "wikitext":
        return NoDocument(f"it holds {model[:60]}, and no wikitext")
    unshown = [
        "file",
        "image",
        "category",
        *(namespaces[key].lower() for key in (_FILES, _CATEGORIES) if key in namespaces),
    ]
    return parse_isolated(_PARSER, title, wikitext, frozenset(unshown), timeout=time_limit(len(wikitext)))
