"""Parses an HTTP response as a crawler stored it. Its headers may describe a body that the crawler has decoded."""

import io
import re
from typing import NamedTuple

from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError

from corpus_assets.readers.warc_records import HEADER_END, parse_fields

_STATUS = re.compile(rb"(?i)\s*HTTP/[\d.]+ +(\d{3})")
_CHUNK_SIZE = re.compile(rb"(?:\r\n)?([0-9a-fA-F]{1,8}) *(?:;[^\r\n]*)?\r\n")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MAGIC_NUMBERS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_SNIFFED_BYTES = 512
_PARTIAL_CONTENT = 206


class Response(NamedTuple):
    status: int
    fields: dict[str, str]
    body: bytes | None  # out of its chunks, but perhaps compressed. None if the chunks are broken
    incomplete: bool


def parse_response(block: bytes) -> Response | None:
    """Parse an HTTP response, skipping interim ones such as 100 Continue. Return None if `block` is not one."""
    start, status = 0, 100
    while status < 200:
        if not (status_line := _STATUS.match(block, start)):
            return None
        end = HEADER_END.search(block, status_line.end())
        status, start = int(status_line[1]), end.end() if end else len(block)
        fields = parse_fields(block[status_line.end() : start])
    body: bytes | None = block[start:]
    if "chunked" in fields.get("transfer-encoding", "").lower():
        body, incomplete = _join_chunks(block[start:])
    else:
        stated = fields.get("content-length", "")
        incomplete = bool(re.fullmatch(r"[0-9]{1,18}", stated)) and len(block) - start < int(stated)
    return Response(status, fields, body, incomplete or status == _PARTIAL_CONTENT)


def _join_chunks(body: bytes) -> tuple[bytes | None, bool]:
    """Decode a chunked body. Return it (None if the chunk sizes are wrong) and whether the last chunk is missing.

    A body that is not in chunks stays as it is.
    """
    chunks, position = list[bytes](), 0
    while size_line := _CHUNK_SIZE.match(body, position):
        size = int(size_line[1], 16)
        position = size_line.end() + size
        if not size and body.endswith(b"\r\n"):
            return b"".join(chunks), False
        chunks.append(body[size_line.end() : position])
    if not chunks:
        return body, False
    return (None if len(body) - position > len(b"\r\nffffffff\r") else b"".join(chunks)), True


def decompressed(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    """Return up to `max_bytes` of the body, decompressed if it really is compressed, whatever the header says."""
    for declared in (content_encoding, ""):  # some servers compress twice
        if not _CONTROL_BYTE.search(body, 0, _SNIFFED_BYTES):
            break
        # Common Crawl's files of August 2018 have a line end too many before the body.
        packed = body.removeprefix(b"\r\n")
        encoding = next((name for magic, name in _MAGIC_NUMBERS.items() if packed.startswith(magic)), declared)
        try:
            stream = HTTPResponse(io.BytesIO(packed), {"content-encoding": encoding}, preload_content=False)
            body = stream.read(max_bytes) or body
        except DecodeError:
            break
    return body
