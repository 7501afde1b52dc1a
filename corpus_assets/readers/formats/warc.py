"""Web archives, WARC and WET, as Common Crawl publishes them. The fields are `url`, `date` and `text`.

Every record has a row. The documents are the extracted texts of a WET file, and a WARC's successful responses with text
content, as the decoded page. Any other record is skipped, with the cause.
"""

import codecs
import re
from collections.abc import Iterator
from email.message import Message
from typing import Any, NamedTuple

from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import too_large

_FIELDS = ["url", "date", "text"]
_TEXT_TYPES = re.compile(r"text/(?!css|javascript).*|application/xhtml\+xml")
_META_CHARSET = re.compile(rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?\s*([\w.:-]+)""")
_META_BYTES, _HEADER_BYTES = 4096, 1 << 16
_RECORD_COST = 200
# Browsers read these labels as the wider encodings, and pages rely on that.
_AS_BROWSERS_DO = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030"} | {
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


class _Outcome(NamedTuple):
    text: str | None = None
    skipped: str | None = None
    problem: str | None = None


class Warc(Reader):
    suffixes = (".warc", ".wet")
    aliases = ("wet",)
    binary = True

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return bool(re.match(rb"WARC/\d\.\d+\r?\nWARC-|WARC/\d\.\d+\r\n", head))

    def read(self, request: Request) -> Iterator[Records]:
        try:
            from fastwarc.warc import ArchiveIterator
        except ImportError:
            raise UnreadableFile(
                'reading WARC files needs fastwarc; run `pip install ".[web]"` in the corpus-assets folder'
            ) from None
        batch, size = _empty_batch(), 0
        for record in ArchiveIterator(request.content.open_bytes(), parse_http=False, stream_detect=False):
            text, skipped, problem = _outcome(record, request.max_record_bytes)
            if skipped:
                batch.skipped[batch.count] = skipped
            if problem:
                batch.problems[batch.count] = problem
            url = (record.headers.get("WARC-Target-URI") or "").strip("<>")  # wget puts it in brackets
            batch.columns["url"].append(None if skipped else url)
            batch.columns["date"].append(record.headers.get("WARC-Date"))
            batch.columns["text"].append(text)
            batch.count, size = batch.count + 1, size + len(text or "") + _RECORD_COST
            if size >= request.batch_bytes:
                yield batch
                batch, size = _empty_batch(), 0
        yield batch


def _empty_batch() -> Records:
    return Records(0, {field: [] for field in _FIELDS}, _FIELDS)


def _outcome(record: Any, limit: int) -> _Outcome:
    kind = record.headers.get("WARC-Type", "unknown")
    length = record.content_length
    block = record.reader.read(min(length, limit))
    if len(block) < min(length, limit) or "Content-Length" not in record.headers:
        raise EOFError("a record is incomplete")
    if kind not in ("response", "conversion", "resource"):
        return _Outcome(skipped=f"it is a {kind[:20]} record")
    if length > limit:
        return _Outcome(problem=too_large(limit))
    content_type = record.headers.get("Content-Type", "")
    if not record.is_http:
        own_log = kind == "resource" and not record.headers.get("WARC-Target-URI", "").strip("<").startswith("http")
        return _Outcome(skipped="it is not a web page") if own_log else _page(content_type, block)
    record.set_bytes_content(block)
    try:
        record.parse_http(auto_decode=_encodings_in(block))
        if not 200 <= (status := record.http_headers.status_code or 0) < 300:
            return _Outcome(skipped=f"its HTTP status is {status}")
        body = record.reader.read(limit + 1)
    except (OSError, ValueError) as error:
        return _Outcome(problem=f"its HTTP response is broken ({str(error)[:100]})")
    content_type = record.http_headers.get("Content-Type") or record.headers.get("WARC-Identified-Payload-Type", "")
    return _Outcome(problem=too_large(limit)) if len(body) > limit else _page(content_type, body)


def _encodings_in(response: bytes) -> Any:
    """Which of the declared encodings to undo. Some crawlers store a page decoded, under its original headers."""
    head, _, body = response[:_HEADER_BYTES].partition(b"\r\n\r\n")
    if chunk := re.match(rb"[0-9a-fA-F]+(;[^\r\n]*)? *\r\n", body):
        body = body[chunk.end() :] if re.search(rb"(?im)^transfer-encoding:.*chunked", head) else body
    if re.search(rb"(?im)^content-encoding: *(x-)?gzip", head) and not body.startswith(b"\x1f"):
        return "transfer" if chunk else "none"
    return "all" if chunk else "content"


def _page(content_type: str, body: bytes) -> _Outcome:
    """Decodes as a browser does: by the header's charset, or else the page's own, with U+FFFD for a bad byte."""
    header = Message()
    header["Content-Type"] = content_type
    if not content_type or not _TEXT_TYPES.fullmatch(header.get_content_type()):
        return _Outcome(skipped=f"its content is {header.get_content_type()[:60] if content_type else 'of no type'}")
    own = _META_CHARSET.search(body, 0, _META_BYTES) if "ml" in header.get_content_subtype() else None
    for label in filter(None, [header.get_content_charset(), own and own[1].decode()]):
        try:
            name = codecs.lookup(label).name
            return _Outcome(body.decode(_AS_BROWSERS_DO.get(name, name), "replace").removeprefix("\ufeff"))
        except (LookupError, ValueError):
            continue
    return _Outcome(body.decode("utf-8-sig", "replace"))
