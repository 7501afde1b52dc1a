"""Reads a span's records: opens the file, goes through its archives, and calls the reader of each thing inside."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from typing import NamedTuple

import pyarrow as pa

from corpus_assets.errors import DISK_FULL, DamagedFile, ResumableError
from corpus_assets.readers.archives import ARCHIVE_ERRORS, MAX_NESTING, members_of
from corpus_assets.readers.content import DECOMPRESSION_ERRORS, ExpansionLimit, FileContent, StoredBytes, UnreadableFile
from corpus_assets.readers.detection import FileType, identify, is_document, is_note, require_text, stated_by
from corpus_assets.readers.fields import missing_field
from corpus_assets.readers.files import InputFile, Span, open_raw, path_fields
from corpus_assets.readers.member_survey import SURVEY_AFTER_MEMBERS, survey_members
from corpus_assets.readers.protocol import Records, Request
from corpus_assets.readers.settings import Files
from corpus_assets.runtime.places import place

NOT_TEXT = "it is not text"
_STRAY_DOCUMENT = "it is a document, which only a source with separator: file and no format reads"
_SPAN_MARGIN = 1 << 20  # readers look this far around a range for the edges of its records


class Leaf(NamedTuple):
    """Represents a file, or an archive member at any depth, that is not itself an archive."""

    content: FileContent
    format: str | None  # None if it is not text, and in no format
    member: str = ""


@contextmanager
def worded_failures(name: str) -> Iterator[None]:
    """Turn any read failure inside the block into a CorpusError that names the file.

    It is a `DamagedFile` unless the system failed, as a network file system may: that says nothing about the file.
    """
    try:
        yield
    except UnreadableFile as error:
        raise DamagedFile(f"{name}: {error}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise DamagedFile(f"{name}: cannot open it ({error.strerror or error}); check that it is there") from None
    except (ValueError, pa.ArrowException, *DECOMPRESSION_ERRORS, *ARCHIVE_ERRORS) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) in DISK_FULL:
            raise
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL is a seek to a bad offset
            raise ResumableError(f"{name}: cannot read it ({error.strerror}); fix that, and build again") from None
        kind = " in ".join(filter(None, stated_by(name))) or "in the format that it seems"
        remedy = "set encoding to what it is in" if isinstance(error, UnicodeError) else "replace it or leave it out"
        raise DamagedFile(
            f"{name}: it is cut short, damaged, or not {kind} ({str(error).strip()[:200]}); {remedy}"
        ) from None


@contextmanager
def open_content(file: InputFile, settings: Files) -> Iterator[FileContent]:
    """Open an input file as it is stored. Read failures inside the block become errors that name the file."""
    with worded_failures(file.name), open_raw(file, settings.storage_options) as stream:
        stored = StoredBytes(stream, file.size, local=not file.remote, remote=file.remote)
        limit, path = ExpansionLimit(file.size, settings.max_expansion), None if file.remote else file.location
        yield FileContent(file.name, stored, limit, None, settings.encoding, path, file.serves_ranges)


def leaves_of(
    content: FileContent, kind: FileType, settings: Files, name: str, member: str = "", depth: int = 0
) -> Iterator[Leaf]:
    """Yield a plain file itself, or the wanted members of an archive, recursively. `name` is the input file's."""
    if not kind.archive:
        if not member or is_wanted(member, settings):
            yield Leaf(content, kind.format, member)
        return
    if depth == MAX_NESTING:
        raise UnreadableFile(f"its archives nest more than {MAX_NESTING} deep; unpack the outer ones")
    for inner in members_of(content, kind.archive):
        path = f"{member}/{inner.name}" if member else inner.name
        if stated_by(path).format and not is_wanted(path, settings):
            continue
        with worded_failures(f"{name}/{path}"):
            yield from leaves_of(inner, identify(inner, settings), settings, name, path, depth + 1)


def is_wanted(member: str, settings: Files) -> bool:
    """Tell whether the source reads this archive member."""
    if settings.members:
        return any(fnmatchcase(member.lower(), pattern.lower()) for pattern in settings.members)
    return settings.whole_files or not is_note(member)


@contextmanager
def _open_span(span: Span, settings: Files) -> Iterator[tuple[FileContent, FileType]]:
    file, part = span.file, span.part
    if part and part.copy:
        with open(copy := os.fspath(place(part.copy)), "rb") as stream, worded_failures(file.name):
            limit = ExpansionLimit(file.size, settings.max_expansion)
            stored, encoding = StoredBytes(stream, part.size, local=True), "utf-8" if part.format else settings.encoding
            content = FileContent(part.member or file.name, stored, limit, None, encoding, copy)
            yield content, FileType(part.format) if part.format else FileType(archive="tar")
        return
    with open_content(file, settings) as content:
        if span.whole:
            yield content, identify(content, settings)
            return
        stop = span.start + span.size + _SPAN_MARGIN
        content.stored.expect([range(_SPAN_MARGIN), range(max(span.start - _SPAN_MARGIN, 0), stop)])
        yield content, FileType(part.format if part else file.format)


def read_records(
    span: Span, settings: Files, fields: list[str], batch_bytes: int, all_fields: bool = False
) -> Iterator[Records]:
    """Yield a span's records in batches, with those of `fields` that they have.

    A file with a header or schema must have the first of `fields`.
    """
    name, member, layout = span.file.name, *((span.part.member, span.part.layout) if span.part else ("", ""))
    with ExitStack() as stack:
        index = stack.enter_context(open_content(span.file.index, settings)) if span.file.index else None
        content, kind = stack.enter_context(_open_span(span, settings))
        stop = None if kind.archive else span.stop
        for number, leaf in enumerate(leaves_of(content, kind, settings, name, member)):
            if kind.archive and number == SURVEY_AFTER_MEMBERS:
                survey_members(content, kind.archive, span.file.size, settings)
            limits = (batch_bytes, settings.max_record_bytes, span.start, stop)
            for records in read_leaf(
                leaf, settings, Request(leaf.content, fields, all_fields, *limits, layout, index), name
            ):
                records.bytes_read = content.stored.bytes_read
                yield records


def read_leaf(leaf: Leaf, settings: Files, request: Request, file_name: str) -> Iterator[Records]:
    """Yield the records of one file or archive member, adding the fields from its Hive-style folders."""
    name = f"{file_name}/{leaf.member}" if leaf.member else file_name
    if not leaf.content.stored.size and not settings.whole_files:
        return
    if leaf.format is None:
        cause = _STRAY_DOCUMENT if is_document(name) else NOT_TEXT
        yield Records(1, {}, [], skipped={0: cause}, member=leaf.member)
        return
    reader, payload = settings.reader(leaf.format), request.fields[0]
    constants = path_fields(name)
    with worded_failures(name):
        if not reader.binary and request.start == 0:
            require_text(leaf.content)
        for records in reader.read(request):
            if payload and reader.same_fields and payload not in records.columns:
                raise missing_field(name, payload, records.available)
            for key, value in constants.items():
                if key not in records.available:
                    records.available = [*records.available, key]
                    if request.all_fields or key in request.fields:
                        records.columns[key] = [value] * records.count
            records.member = leaf.member
            if records.count:
                yield records
