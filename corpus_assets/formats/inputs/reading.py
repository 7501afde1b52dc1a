"""Picks the reader for a file, and names the file in whatever goes wrong."""

import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.formats.inputs.columnar import read_arrow, read_parquet
from corpus_assets.formats.inputs.delimited import read_delimited
from corpus_assets.formats.inputs.files import COMPRESSIONS, InputFile, Records, Span, UnreadableFile
from corpus_assets.formats.inputs.json_records import read_json
from corpus_assets.formats.inputs.text import read_text
from corpus_assets.formats.inputs.token_files import read_flat, read_megatron
from corpus_assets.recipe.sources import Files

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


def missing_field(where: str, field: str, available: list[str]) -> CorpusError:
    shown = ", ".join(repr(name[:60]) for name in available[:30]) or "none"
    return CorpusError(f"{where}: no record has the field {field!r}; the fields found are {shown}; name one of them")


def format_of(name: str) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name states."""
    path = PurePosixPath(name.lower())
    compression = COMPRESSIONS.get(path.suffix)
    suffix = PurePosixPath(path.stem).suffix if compression else path.suffix
    return next((format for format, suffixes in _SUFFIXES.items() if suffix in suffixes), None), compression


def divisible(file: InputFile, settings: Files) -> bool:
    """Whether a reader can begin in the middle of the file."""
    if file.format in ("json", "text"):
        return not file.compression and settings.encoding == "utf-8" and settings.separator != "file"
    return file.format in ("parquet", "megatron", "flat")


def read_records(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    """The span's records. It is an error if none that can be read has the first of `fields`, unless that is empty."""
    file = span.file
    if file.size == 0 and settings.separator != "file":
        return
    lacking: list[str] | None = None
    found = not fields[0]
    unparsed: list[str] = []  # the problems of the first records, until one parses
    parsed = span.start > 0 or file.format != "json"
    try:
        if file.compression and file.format not in _TEXTUAL:
            raise UnreadableFile(f"{file.format} files cannot be read through {file.compression}; decompress it")
        for records in _READERS[file.format](span, settings, fields, batch_bytes):
            found = found or fields[0] in records.columns
            if not found and (file.format != "json" or records.count > len(records.problems)):
                lacking = records.available
                if file.format != "json":
                    break
            parsed = parsed or records.count > len(records.problems)
            unparsed = [] if parsed else [*unparsed, *records.problems.values()][:2]
            if records.count:
                yield records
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
    if len(unparsed) > 1:
        raise CorpusError(
            f"{file.name}: none of its records can be read, so it is not what its name says: {unparsed[0]}"
        )
    if lacking is not None and not found and (span.start == 0 or file.format != "json"):
        raise missing_field(file.name, fields[0], lacking)
