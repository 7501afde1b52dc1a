"""Divides a WARC file into ranges of its stored bytes, and opens such a range.

The edges come from parsing the file, and not from searching it, since a page may itself hold a WARC record.
"""

from dataclasses import replace
from typing import BinaryIO, cast

from corpus_assets.readers.content import Cursor, StoredBytes
from corpus_assets.readers.gzip_members import MemberStream
from corpus_assets.readers.protocol import Division, Request
from corpus_assets.readers.warc_records import record_starts

_GZIP = "gzip"  # the layout of a file whose ranges are runs of gzip members
_MOST_RECORDS_IN_MEMBER = 1000  # beyond this, the file is taken to be compressed as a whole


def divide_warc(request: Request, size: int) -> Division | None:
    """Find ranges of about `size` stored bytes. Return None if the file's compression can only be read whole."""
    content, edges, last_boundary = request.content, [0], 0
    if content.compression not in (None, _GZIP):
        return None
    members = MemberStream(content) if content.compression else None
    stream = cast(BinaryIO, members or content.open_bytes())
    for number, start in enumerate(record_starts(stream, request.max_record_bytes), 1):
        if (stored := members.member_at(start) if members else start) is not None:
            last_boundary = stored
            if stored - edges[-1] >= size:
                edges.append(stored)
        elif not last_boundary and number > _MOST_RECORDS_IN_MEMBER:
            break
    if members and not last_boundary:
        return None
    return Division([*edges, content.stored.size], content.compression or "")


def open_range(request: Request) -> BinaryIO:
    """Open the decompressed bytes of the whole file, or of a range that `divide_warc` gave."""
    content = request.content
    if request.whole and not request.layout:
        return content.open_bytes()
    stop = content.stored.size if request.stop is None else request.stop
    stream = cast(BinaryIO, Cursor(content.stored))
    stored = StoredBytes(stream, stop - request.start, content.stored.local, offset=request.start)
    return replace(content, stored=stored, compression=request.layout or None).open_bytes()
