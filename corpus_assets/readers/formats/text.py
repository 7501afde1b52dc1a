"""Reads plain text, with a document per line, per paragraph, per file, or between literal separators."""

import io
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import pyarrow.compute as pc

from corpus_assets.extraction.html.sniffing import starts_as_page
from corpus_assets.extraction.media_types import HTML, MEDIA_TYPE
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import LINE, Read, Separator, read_range, split_records, too_large, without_blanks
from corpus_assets.readers.whole_files import decode_saved_page, media_type_of, unread_format

_BLANK_LINE = Separator(rb"\n[ \t\r]{0,256}\n", 258)
_END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>")
_DRAFT_BYTES = 1_000_000
_LINE_END_BYTES = 8192


class PlainText(Reader):
    suffixes = (".txt", ".text", ".md", ".rst")
    version = 3
    libraries = ("turbohtml",)

    separator: str | None = None
    """What divides a file into documents: `line`, `blank_line`, `file`, or any literal string."""

    def divisible(self, name: str) -> bool:
        return self.separator != "file"

    def read(self, request: Request) -> Iterator[Records]:
        field = request.fields[0]
        if self.separator is None:
            raise UnreadableFile(
                "it seems to be plain text, so say what ends a document: set separator to line, blank_line, file or a "
                "literal string. If it is a table, set format"
            )
        if self.separator == "file":
            yield _whole_file(request)
            return
        separator = _separator(self.separator)
        stream = request.content.open_text()
        read = _with_line_feeds(stream, read_range(request.content.open_text(), request, separator.find))
        batches = split_records(read, separator.cut, request.max_record_bytes, request.batch_bytes)
        for rows, problems in without_blanks(batches):
            texts = rows.strings()
            if separator is _BLANK_LINE:
                texts = pc.replace_substring_regex(texts.view("large_binary"), rb"\A([ \t\r]*\n)+", "").view(texts.type)
            if separator in (LINE, _BLANK_LINE):
                texts = pc.ascii_rtrim(texts, "\r\n")
            elif self.separator.startswith(("\n", "\r\n")):
                texts = pc.ascii_rtrim(texts, "\r")
            if separator is not LINE:
                texts = pc.replace_substring(texts, "\r\n", "\n")
            yield Records(len(texts), {field: texts}, [field], problems)

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        stream = request.content.open_text()
        head = _with_line_feeds(stream, stream.read)(_DRAFT_BYTES).replace(b"\r\n", b"\n").strip()
        for token in _END_TOKENS:
            # One within a line may be a mention, and </s> is HTML too.
            at_edges = len(re.findall(rb"(?m)^%b|%b$" % ((re.escape(token.encode()),) * 2), head))
            if at_edges > 2 or (token != "</s>" and (at_edges or head.count(token.encode()) > 1)):
                return {"separator": token}
        breaks = len(re.findall(rb"\n\s*\n", head))
        # A few stray blank lines in a file of one document a line do not make paragraphs.
        if breaks > 2 and breaks * 200 > head.count(b"\n"):
            return {"separator": "blank_line"}
        # Short lines that mostly stop within a sentence are those of one wrapped text.
        lines = head.split(b"\n", 200)[:200]
        wrapped = 2 * sum(len(line) <= 100 and line[-1:].isalpha() for line in lines) > len(lines)
        return {"separator": "file" if wrapped and re.search(rb"[.!?]\Z", head) else "line"}


@cache
def _separator(name: str) -> Separator:
    if name in ("line", "blank_line"):
        return LINE if name == "line" else _BLANK_LINE
    literal = name.replace("\r\n", "\n").encode()
    pattern = rb"\r?\n".join(map(re.escape, literal.split(b"\n")))
    return Separator(pattern.removeprefix(rb"\r?"), 2 * len(literal))


def _with_line_feeds(unread: io.BufferedReader, read: Read) -> Read:
    """Wrap `read` to turn CR into LF, if the file's start shows that CR alone ends its lines."""
    head = unread.peek()[:_LINE_END_BYTES]
    if b"\n" in head or head.count(b"\r") < 2:
        return read
    return lambda count: read(count).replace(b"\r", b"\n")


def _whole_file(request: Request) -> Records:
    stream, field, limit = request.content.open_text(), request.fields[0], request.max_record_bytes
    read, blocks, size = _with_line_feeds(stream, stream.read), [], 0
    while size <= limit and (block := read(1 << 16)):
        blocks.append(block)
        size += len(block)
    if size > limit:
        return Records(1, {field: [None]}, [field], {0: too_large(limit)})
    data, media_type = b"".join(blocks).replace(b"\r\n", b"\n"), media_type_of(request.content.name)
    records = Records(1, {field: [data], MEDIA_TYPE: [media_type]}, [field])
    if cause := unread_format(request.content.name, data):
        return Records(1, {field: [None]}, [field], skipped={0: cause})
    is_page = media_type == HTML or (media_type is None and starts_as_page(data[:_LINE_END_BYTES]))
    if is_page and request.content.encoding == "utf-8":
        try:
            records.columns[field] = [decode_saved_page(data)]
        except ParseError as error:
            records.problems[0] = str(error)
    return records
