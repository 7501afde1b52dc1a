"""Reads WARC and WET web archives, as Common Crawl publishes them.

The fields are `url`, `date`, `incomplete` and `text`.

Every record has a row. The documents are the extracted texts of a WET file, and a WARC's successful responses with text
content, as the decoded page. Any other record is skipped, with the cause.
"""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.extraction.html.sniffing import starts_as_page
from corpus_assets.extraction.media_types import HTML, MEDIA_TYPE, PLAIN
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.readers.detection import is_binary
from corpus_assets.readers.protocol import Division, Reader, Records, Request
from corpus_assets.readers.separators import too_large
from corpus_assets.readers.warc_ranges import divide_warc, open_range
from corpus_assets.readers.warc_records import RECORD_START, WarcRecord, warc_records

_FIELDS = ["url", "date", "incomplete", "text"]
_TEXT_TYPES = re.compile(r"text/(?!css|javascript).*|application/xhtml\+xml|unknown")
_MEDIA_TYPE = re.compile(r"[\w-]+/[\w.+-]+")
_CHARSET = re.compile(r"""(?i)charset\s?=\s?["']?([\w.:-]+)""")
_MARKUP_TYPES = {"text/html": HTML, "application/xhtml+xml": HTML, "text/xml": None, "unknown": None}
_RECORD_COST = 200
_SNIFFED_BYTES = 2048


class _Outcome(NamedTuple):
    text: str | None = None
    media_type: str | None = None
    incomplete: bool = False
    skipped: str | None = None
    problem: str | None = None


class Warc(Reader):
    suffixes = (".warc", ".wet")
    aliases = ("wet",)
    binary = True
    divides_in_place = True
    version = 2

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return bool(RECORD_START.match(head) or re.match(rb"WARC/\d\.\d+\r\n", head))

    def divide(self, request: Request, size: int) -> Division | None:
        return divide_warc(request, size)

    def read(self, request: Request) -> Iterator[Records]:
        if not find_spec("brotli"):  # without it, pages in that compression would be lost
            raise CorpusError(
                f"{request.content.name}: reading WARC files needs brotli; "
                'run `pip install ".[web]"` in the corpus-assets folder'
            )
        batch, size = _empty_batch(), 0
        for record in warc_records(open_range(request), request.max_record_bytes):
            outcome = _outcome(record, request.max_record_bytes)
            if outcome.skipped:
                batch.skipped[batch.count] = outcome.skipped
            if outcome.problem:
                batch.problems[batch.count] = outcome.problem
            cut_by_crawler = "warc-truncated" in record.fields or "warc-segment-number" in record.fields
            batch.columns["url"].append(None if outcome.skipped else _url(record))
            batch.columns["date"].append(record.fields.get("warc-date"))
            batch.columns["incomplete"].append(outcome.incomplete or cut_by_crawler)
            batch.columns["text"].append(outcome.text)
            batch.columns[MEDIA_TYPE].append(outcome.media_type)
            batch.count, size = batch.count + 1, size + len(outcome.text or "") + _RECORD_COST
            if size >= request.batch_bytes:
                yield batch
                batch, size = _empty_batch(), 0
        yield batch


def _empty_batch() -> Records:
    return Records(0, {field: [] for field in [*_FIELDS, MEDIA_TYPE]}, _FIELDS)


def _url(record: WarcRecord) -> str:
    return record.fields.get("warc-target-uri", "").strip("<>")  # wget puts it in brackets


def _outcome(record: WarcRecord, max_bytes: int) -> _Outcome:
    from corpus_assets.readers.http_responses import decompressed, parse_response

    kind = record.fields.get("warc-type", "unknown")
    if kind not in ("response", "conversion", "resource"):
        return _Outcome(skipped=f"it is a {kind[:20]} record")
    if record.problem:
        return _Outcome(problem=record.problem)
    content_type = record.fields.get("content-type", "")
    response = parse_response(record.block) if kind == "response" else None
    if response is None:
        if content_type.lower().startswith("application/http"):
            return _Outcome(problem="its HTTP response has no status line")
        if kind != "conversion" and not _url(record).startswith("http"):
            return _Outcome(skipped="it is not a web page")
        return _page(record.block, content_type, "utf-8" if kind == "conversion" else None)
    if not 200 <= response.status < 300:
        return _Outcome(skipped=f"its HTTP status is {response.status}")
    if response.body is None:
        return _Outcome(problem="the sizes of its HTTP chunks are wrong")
    body = decompressed(response.body, response.fields.get("content-encoding", ""), max_bytes + 1)
    if len(body) > max_bytes:
        return _Outcome(problem=too_large(max_bytes))
    content_type = response.fields.get("content-type") or record.fields.get("warc-identified-payload-type", "")
    return _page(body, content_type)._replace(incomplete=response.incomplete)


def _page(body: bytes, content_type: str, default_charset: str | None = None) -> _Outcome:
    from corpus_assets.extraction.charsets import decode_page, decode_plain_text

    if not content_type and not starts_as_page(body[:_SNIFFED_BYTES]):
        return _Outcome(skipped="its content is of no type")
    # Servers misspell this header in many ways, so its two parts are sought wherever they stand.
    stated = named[0].lower() if (named := _MEDIA_TYPE.search(content_type[:200])) else "unknown"
    charset = label[1].lower() if (label := _CHARSET.search(content_type)) else default_charset
    if not _TEXT_TYPES.fullmatch(stated):
        return _Outcome(skipped=f"its content is {stated[:60]}")
    if is_binary(body[:_SNIFFED_BYTES], charset or "utf-8"):
        return _Outcome(problem=f"it is binary data, though its type is {stated[:60]}")
    media_type = _MARKUP_TYPES.get(stated, PLAIN)
    try:
        return _Outcome((decode_plain_text if media_type == PLAIN else decode_page)(body, charset), media_type)
    except ParseError as error:
        return _Outcome(problem=str(error))
