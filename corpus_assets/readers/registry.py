"""Picks the reader for a file, and names the file in whatever goes wrong."""

import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.readers.columnar import read_arrow, read_parquet
from corpus_assets.readers.delimited import read_delimited
from corpus_assets.readers.fields import missing_field
from corpus_assets.readers.files import COMPRESSIONS, InputFile, Records, Span, UnreadableFile
from corpus_assets.readers.json_records import read_json
from corpus_assets.readers.settings import Files
from corpus_assets.readers.text import read_text
from corpus_assets.readers.token_files import read_flat, read_megatron

_SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "json": (".jsonl", ".ndjson", ".json"),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "text": (".txt", ".text", ".md", ".rst"),
}
_READERS: dict[str, Callable[[Span, Any, list[str], int], Iterator[Records]]] = {
    "parquet": read_parquet,
    "arrow": read_arrow,
    "json": read_json,
    "csv": read_delimited,
    "tsv": read_delimited,
    "text": read_text,
    "megatron": read_megatron,
    "flat": read_flat,
}
_TEXTUAL = ("json", "csv", "tsv", "text")


class ReadFailure(CorpusError):
    """Reading failed in a way that, over a network, may pass."""


def format_of(name: str) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name states."""
    stem, suffix = os.path.splitext(name.lower())
    if compression := COMPRESSIONS.get(suffix):
        suffix = os.path.splitext(stem)[1]
    return next((format for format, suffixes in _SUFFIXES.items() if suffix in suffixes), None), compression


def divisible(file: InputFile, settings: Files) -> bool:
    """Whether a reader can begin in the middle of the file."""
    if file.format in ("json", "text"):
        return not file.compression and settings.encoding == "utf-8" and settings.separator != "file"
    return file.format in ("parquet", "megatron", "flat")


@contextmanager
def naming_failures(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UnreadableFile as error:
        raise CorpusError(f"{file.name}: {error}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise CorpusError(f"{file.name}: cannot open it ({error.strerror or error}); check that it is there") from None
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        kind = " in ".join(filter(None, [file.format, file.compression]))
        remedy = "set encoding to what it is in" if isinstance(error, UnicodeError) else "replace it or leave it out"
        raise ReadFailure(
            f"{file.name}: it is cut short, damaged, or not {kind} ({str(error).strip()[:200]}); {remedy}"
        ) from None


def read_records(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    """The span's records. A header or schema must have all `fields`, and some JSON record the first.

    The empty name is never required.
    """
    file = span.file
    if file.size == 0 and settings.separator != "file":
        return
    with naming_failures(file):
        if file.compression and file.format not in _TEXTUAL:
            raise UnreadableFile(f"{file.format} files cannot be read through {file.compression}; decompress it")
        for records in _READERS[file.format](span, settings, fields, batch_bytes):
            missing = [field for field in fields if field and field not in records.columns]
            if missing and file.format != "json":
                raise missing_field(file.name, missing[0], records.available)
            if records.count:
                yield records
