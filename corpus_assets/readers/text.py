"""Plain text: a document per line, per paragraph, per file, or between literal separators."""

import re
from collections.abc import Iterator
from functools import cache

import pyarrow.compute as pc

from corpus_assets.readers.files import Records, Span, UnreadableFile, open_text
from corpus_assets.readers.separators import LINE, Separator, open_span, split_records, too_large, without_blanks
from corpus_assets.readers.settings import Files

_BLANK_LINE = Separator(rb"\n[ \t\r]{0,256}\n", 258)


@cache
def _separator(name: str) -> Separator:
    if name in ("line", "blank_line"):
        return LINE if name == "line" else _BLANK_LINE
    literal = name.replace("\r\n", "\n").encode()
    pattern = rb"\r?\n".join(map(re.escape, literal.split(b"\n")))
    return Separator(pattern.removeprefix(rb"\r?"), 2 * len(literal))


def read_text(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    if settings.separator is None:
        raise UnreadableFile("say what ends a document: set separator to line, blank_line, file or a literal string")
    if settings.separator == "file":
        yield _whole_file(span, settings, fields[0])
        return
    separator = _separator(settings.separator)
    with open_span(span, settings, separator.find) as read:
        batches = split_records(read, separator.cut, settings.max_record_bytes, batch_bytes)
        for rows, problems in without_blanks(batches):
            texts = rows.strings()
            if separator is _BLANK_LINE:
                texts = pc.replace_substring_regex(texts.view("large_binary"), rb"\A([ \t\r]*\n)+", "").view(texts.type)
            if separator in (LINE, _BLANK_LINE):
                texts = pc.ascii_rtrim(texts, "\r\n")
            elif settings.separator.startswith(("\n", "\r\n")):
                texts = pc.ascii_rtrim(texts, "\r")
            if separator is not LINE:
                texts = pc.replace_substring(texts, "\r\n", "\n")
            yield Records(len(texts), {fields[0]: texts}, fields[:1], problems)


def _whole_file(span: Span, settings: Files, field: str) -> Records:
    limit = settings.max_record_bytes
    with open_text(span.file, settings) as stream:
        plain = not span.file.compression and settings.encoding == "utf-8"
        known_too_large = plain and span.file.size > limit
        data = b"" if known_too_large else stream.read((span.file.size if plain else limit) + 1)
    if known_too_large or len(data) > limit:
        return Records(1, {field: [None]}, [field], {0: too_large(limit)})
    return Records(1, {field: [data.replace(b"\r\n", b"\n")]}, [field])
