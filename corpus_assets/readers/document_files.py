"""Defines the base of the PDF, docx, EPUB and notebook readers, which parse each file in a separate process."""

import posixpath
from collections.abc import Iterator
from typing import ClassVar

from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE
from corpus_assets.extraction.no_document import NoDocument
from corpus_assets.extraction.parser_process import ParseError, parse_isolated
from corpus_assets.readers.content import DECOMPRESSION_ERRORS
from corpus_assets.readers.libraries import missing_library
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import too_large

# A parser's CPU time. The limit is there to end a hang, so it is generous.
BASE_SECONDS, SECONDS_PER_MEGABYTE, MOST_SECONDS = 20, 100, 1800


def time_limit(size: int) -> int:
    """Return the CPU seconds that parsing this many bytes may take."""
    return min(BASE_SECONDS + SECONDS_PER_MEGABYTE * size // 1_000_000, MOST_SECONDS)


class DocumentReader(Reader):
    """Reads a format in which each file is one document. A broken file costs only that record."""

    binary = renders = one_document = True
    same_fields = False

    # As `module:function`. It takes the file's bytes, and returns text or `NoDocument`, or raises `ParseError`.
    parser: ClassVar[str]

    def read(self, request: Request) -> Iterator[Records]:
        field = request.fields[0]
        records = Records(1, {field: [None], MEDIA_TYPE: [EXTRACTED]}, [field])
        try:
            text = self._parse(request)
        except ParseError as error:
            records.problems[0] = str(error)
        else:
            if isinstance(text, NoDocument):
                records.skipped[0] = text.cause
            else:
                records.columns[field] = [text]
        yield records

    def _parse(self, request: Request) -> str | NoDocument:
        if posixpath.basename(request.content.name).startswith("~$"):
            return NoDocument("it is the lock file of an open document")
        if cause := missing_library(self.libraries):
            return NoDocument(cause)
        try:
            data = request.content.open_bytes().read(request.max_record_bytes + 1)
        except DECOMPRESSION_ERRORS as error:
            if not request.content.compression or getattr(error, "errno", None):
                raise
            raise ParseError(f"it cannot be decompressed ({error}); replace it or leave it out") from None
        if len(data) > request.max_record_bytes:
            raise ParseError(too_large(request.max_record_bytes))
        return parse_isolated(self.parser, data, timeout=time_limit(len(data))) if data else ""
