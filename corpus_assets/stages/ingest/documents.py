"""Reads a piece of input as batches of documents, with the fields that the source's settings name."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.readers.chat import OmittedCalls, render_chat
from corpus_assets.readers.fields import as_ids, as_label, as_text
from corpus_assets.readers.files import Span
from corpus_assets.readers.protocol import Records
from corpus_assets.readers.records import read_records
from corpus_assets.readers.separators import too_large
from corpus_assets.recipe.sources import Source
from corpus_assets.stages.ingest.columns import as_column, concatenated
from corpus_assets.stages.ingest.division import restore_copy
from corpus_assets.stages.ingest.file_access import require_unchanged
from corpus_assets.stages.ingest.joining import with_runs_joined
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.raw_text import is_text, text_paths, without_paths
from corpus_assets.stages.ingest.repository_paths import as_paths, path_in_folder
from corpus_assets.steps.protocol import RESERVED_COLUMNS, ROW
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.template_trace import Span as TextSpan

_RECORD_COST = 64


class MemberRows(NamedTuple):
    """A run of a batch's documents that come from one member of an archive."""

    first: int
    count: int  # type: ignore[assignment]
    member: str


@dataclass
class DocumentBatch:
    """A batch of documents as they were read, before any cleaning."""

    payload: Ragged  # UTF-8 bytes, or token ids
    labels: dict[str, Ragged]  # by field
    columns: dict[str, pa.Array]  # the fields that the source keeps, and MEDIA_TYPE where the reader gave it
    problems: dict[int, str]  # by row, why it is unreadable
    skipped: dict[int, str]  # by row, why it is not a document
    repaired: int
    members: list[MemberRows]
    joined: list[int] = field(default_factory=list)  # the rows whose text `join` moved into an earlier row
    paths: Ragged | None = None  # for `repositories`
    loss_spans: Ragged | None = None  # for `chat.loss`: the byte at which each span starts and stops, in turn


@dataclass
class ReadSummary:
    """The counts and field names that accumulate while a piece is read."""

    records: list[int] = field(default_factory=list)  # per span
    found: set[str] = field(default_factory=set)  # the wanted fields that some record has
    available: dict[str, None] = field(default_factory=dict)  # the records' fields, in order
    bytes_read: int = 0  # of the current file, as it is stored
    omitted_calls: OmittedCalls = field(default_factory=OmittedCalls)


def read_documents(
    piece: Piece, largest_id: int, batch_bytes: int, summary: ReadSummary, chat: ChatFormat | None = None
) -> Generator[DocumentBatch, None, None]:
    """Yield the piece's documents in batches, and update `summary` along the way.

    Small files and row groups are merged, so that later steps pay their fixed costs once per batch. If `chat` is None,
    a source that asks for the tokenizer's chat template is rendered with the default template.
    """
    held: list[DocumentBatch] = []
    size = 0
    for span in piece.spans:
        batches = _span_documents(span, piece.source, largest_id, batch_bytes, summary, chat)
        if piece.source.join:
            batches = with_runs_joined(batches, piece.source.join, group_field(piece.source))
        for documents in batches:
            held.append(documents)
            size += held[-1].payload.values.nbytes + _RECORD_COST * len(held[-1].payload)
            size += sum(label.values.nbytes for label in held[-1].labels.values())
            size += sum(column.nbytes for column in held[-1].columns.values())
            if size >= batch_bytes // 2:
                yield _joined(held)
                size = 0
    if held:
        yield _joined(held)


def _span_documents(
    span: Span, source: Source, largest_id: int, batch_bytes: int, summary: ReadSummary, chat: ChatFormat | None
) -> Iterator[DocumentBatch]:
    for records in _records(span, source, batch_bytes, summary):
        documents = _documents(records, source, largest_id, chat, summary.omitted_calls)
        if source.repositories:
            documents.paths = _paths(records, span, source, source.repositories.path, documents.problems)
        if records.member:
            documents.members.append(MemberRows(0, records.count, records.member))
        yield documents


def _paths(records: Records, span: Span, source: Source, name: str | None, problems: dict[int, str]) -> Ragged:
    """Return each record's path in its repository: from the field `name`, or from where its file lies."""
    if name is None:
        return as_paths([path_in_folder(span.file, records.member, source)] * records.count, None, problems)
    return as_paths(records.columns.get(name, [None] * records.count), name, problems)


def read_fields(piece: Piece, names: list[str], batch_bytes: int) -> Iterator[tuple[int, dict[str, pa.Array]]]:
    """Yield, for each batch of the piece's records, its size and the columns of those of `names` that it has."""
    source = piece.source.model_copy(update={"keep": tuple(names)})
    for span in piece.spans:
        for records in _records(span, source, batch_bytes, ReadSummary()):
            yield records.count, {name: as_column(records.columns[name]) for name in names if name in records.columns}


def _records(span: Span, source: Source, batch_bytes: int, summary: ReadSummary) -> Iterator[Records]:
    """Yield the span's records in batches, applying its limit and a pilot's draw, and update `summary`."""
    summary.records.append(0)
    restore_copy(span, source)
    seen = 0
    try:
        for records in read_records(span, source, source.fields, batch_bytes, source.keep == "all"):
            if span.limit is not None and (left := span.limit - seen) < records.count:
                columns = {name: column[:left] for name, column in records.columns.items()}
                problems = {row: problem for row, problem in records.problems.items() if row < left}
                skipped = {row: cause for row, cause in records.skipped.items() if row < left}
                records = replace(records, count=left, columns=columns, problems=problems, skipped=skipped)
            first, seen = seen, seen + records.count
            if span.draw:
                records = span.draw.among(records, first)
            summary.records[-1] += records.count
            summary.found.update(records.columns.keys() & source.fields)
            summary.bytes_read = records.bytes_read
            if len(summary.available) < 100:
                summary.available.update(dict.fromkeys(records.available))
            if not (source.group and source.group.column):
                records.columns[""] = [_folder(span, records.member, source)] * records.count
            if records.count:
                yield records
            if seen == span.limit:
                break
    except Exception:
        require_unchanged(span.file, source)  # a file that is being rewritten also looks damaged
        raise
    require_unchanged(span.file, source)


def _folder(span: Span, member: str, source: Source) -> str | None:
    """Return the folder that names a record's group. Folders in an archive count only if `group` asks for them."""
    if not member:
        return span.file.folder
    depth = source.group.folder if source.group else 0
    outer_folders = span.file.folder.split("/") if span.file.folder else []
    return "/".join([*outer_folders, *member.split("/")[:-1]][:depth]) or None


def _kept_fields(records: Records, source: Source) -> list[str]:
    """List the fields to keep as columns. `keep: all` means every top-level field except the document's own."""
    if source.keep != "all":
        return list(source.kept_fields)
    nested = {name for name in source.fields if "." in name and name.partition(".")[0] in records.columns}
    left_out = {"", source.payload, source.payload.partition(".")[0], *nested, *RESERVED_COLUMNS}
    return [name for name in records.columns if name not in left_out and name.isprintable()]


def _documents(
    records: Records, source: Source, largest_id: int, chat: ChatFormat | None, omitted: OmittedCalls
) -> DocumentBatch:
    """Extract the text or token ids, the labels and the kept columns from a batch of records."""

    def column(name: str | None) -> Any:
        return records.columns[name] if name is not None and name in records.columns else [None] * records.count

    problems = records.problems
    repaired: set[int] = set()
    loss_spans = None
    if source.pretokenized:
        payload = as_ids(column(source.payload), source.payload, largest_id, problems)
    else:
        texts = column(source.text)
        if source.chat:
            others = {name: column(name) for name in source.chat.fields}
            spans: dict[int, list[TextSpan]] | None = {} if source.masks_loss else None
            texts = render_chat(texts, others, source.chat, chat, problems, omitted, spans)
            loss_spans = None if spans is None else _in_bytes(spans, texts)
        payload = as_text(texts, source.text, problems, repaired)
    if payload.values.nbytes > source.max_record_bytes:
        oversized = np.flatnonzero(payload.lengths * payload.values.itemsize > source.max_record_bytes)
        problems.update(dict.fromkeys(oversized.tolist(), too_large(source.max_record_bytes)))
    names = dict.fromkeys([source.solution, source.derived_from, source.id, group_field(source)])
    labels = {name: as_label(column(name), name, problems) for name in names if name is not None}
    columns = {
        name: as_column(without_paths(column(name), text_paths(name, source)))
        for name in _kept_fields(records, source)
        if not is_text(name, source)
    }
    if MEDIA_TYPE in records.columns and MEDIA_TYPE not in records.available:  # and not a field of that name
        columns[MEDIA_TYPE] = pa.array(records.columns[MEDIA_TYPE], pa.string())
    return DocumentBatch(payload, labels, columns, problems, records.skipped, len(repaired), [], loss_spans=loss_spans)


def _in_bytes(spans: dict[int, list[TextSpan]], texts: list[str | None]) -> Ragged:
    """Convert spans of the texts' characters, by row, to a row of byte offsets for each text."""
    sizes = list[int]()
    for row, text in enumerate(texts):
        at = size = 0
        for bound in (bound for span in spans.get(row, ()) for bound in span):
            part = (text or "")[at:bound]  # a bound may lie one past the text
            size, at = size + len(part.encode(errors="surrogatepass")) + bound - at - len(part), bound
            sizes.append(size)
    return Ragged(np.array(sizes, np.int64), offsets_from([2 * len(spans.get(row, ())) for row in range(len(texts))]))


def group_field(source: Source) -> str | None:
    """Return the name of the field that holds the source's groups. The empty name stands for the file's folder."""
    if source.group:
        return source.group.column or ""
    return "" if source.whole_files else None


def _joined(held: list[DocumentBatch]) -> DocumentBatch:
    """Concatenate the batches in `held` into one batch, and empty the list."""
    parts = held.copy()
    held.clear()
    if len(parts) == 1:
        return parts[0]
    starts = offsets_from([len(part.payload) for part in parts]).tolist()
    placed = list(zip(starts, parts, strict=False))
    return DocumentBatch(
        Ragged.joined([part.payload for part in parts]),
        {name: Ragged.joined([part.labels[name] for part in parts]) for name in parts[0].labels},
        _joined_columns(parts),
        {start + row: text for start, part in placed for row, text in part.problems.items()},
        {start + row: text for start, part in placed for row, text in part.skipped.items()},
        sum(part.repaired for part in parts),
        [run._replace(first=start) for start, part in placed for run in part.members],
        [start + row for start, part in placed for row in part.joined],
        Ragged.joined(paths) if (paths := [part.paths for part in parts if part.paths is not None]) else None,
        Ragged.joined(spans) if (spans := [part.loss_spans for part in parts if part.loss_spans is not None]) else None,
    )


def _joined_columns(parts: list[DocumentBatch]) -> dict[str, pa.Array]:
    if not any(part.columns for part in parts):
        return {}
    joined = concatenated([pa.table({ROW: pa.nulls(len(part.payload))} | part.columns) for part in parts])
    return {name: joined[name].combine_chunks() for name in joined.column_names if name != ROW}
