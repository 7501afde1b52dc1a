"""Cuts a source into pieces, the units of work: a file, a range of a large file, or a bundle of small files."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import xxhash

from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.records import read_records
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.source_files import ListedSource

PIECE_BYTES = 16_000_000
BUNDLE_ABOVE_FILES = 200
_REMOTE_PIECES = 4  # a range of a remote file is this many times as large, since each costs a few requests
_FILE_COST = 16_000  # opening a file takes about as long as reading this much


@dataclass(frozen=True, eq=False)
class Piece:
    """The spans of one source's files that a single task reads. `code` is the source's number."""

    code: int
    source: Source
    spans: tuple[Span, ...]
    anchor: Span | None = None  # the span that was first before damaged files were left out, and decides the partition

    def without(self, names: Container[str]) -> "Piece":
        """Return the piece without the spans of these files, in the same partition. It may have no span left."""
        spans = tuple(span for span in self.spans if span.file.name not in names)
        return replace(self, spans=spans, anchor=self.anchor or self.spans[0])

    @property
    def size(self) -> int:
        return sum(span.size for span in self.spans)

    def partition(self, partitions: int) -> int:
        """Return the piece's partition.

        It is a hash of the first file's name, so it stays the same when other files come or go. The ranges of one file
        go to consecutive partitions.
        """
        first = self.anchor or self.spans[0]
        return (_name_hash(f"{self.source.name}/{first.file.lasting_name}") + first.number) % partitions


def _name_hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())


def divisible(file: InputFile, settings: Source) -> bool:
    """Tell whether a reader can start at any offset of the file as it is stored."""
    if not file.format or file.compression or not file.serves_ranges:
        return False
    reader = settings.reader(file.format)
    return reader.divisible(file.name) and (reader.binary or settings.encoding == "utf-8")


def spans_of(source: ListedSource) -> list[Span]:
    """Cut the source's large `divisible` files into ranges, and make one span of each other file. Open no file."""
    spans = []
    for file in source.files:
        size = PIECE_BYTES * (_REMOTE_PIECES if file.remote else 1)
        if file.size <= size or not divisible(file, source.settings):
            spans.append(Span(file))
            continue
        starts = range(0, file.size, size)
        spans += [
            Span(file, start, None if start == starts[-1] else start + size, number=number)
            for number, start in enumerate(starts)
        ]
    return spans


def pieces_of(source: ListedSource, spans: list[Span]) -> Iterator[Piece]:
    """Group the spans into pieces, bundling small files if the source has many.

    Whether a bundle ends at a file depends on that file alone, so adding a file changes only one bundle.
    """
    bundling = len(source.files) > BUNDLE_ABOVE_FILES
    bundle: list[Span] = []
    for span in spans:
        if span.part and bundle:
            yield Piece(source.code, source.settings, tuple(bundle))
            bundle = []
        bundle.append(span)
        chance_to_end = (span.file.size + _FILE_COST) / PIECE_BYTES
        ends = span.part or span is spans[-1] or _name_hash(span.file.lasting_name) < chance_to_end * 2**64
        if ends or not bundling:
            yield Piece(source.code, source.settings, tuple(bundle))
            bundle = []


class CountInfo(Info):
    records: int


class RecordCount(Entry[CountInfo]):
    """The cached number of records in a span, counted no further than `max_documents` needs."""

    kind = "counts"


def within_limit(context: Context, source: ListedSource, spans: list[Span]) -> list[Span]:
    """Return the spans that hold the source's first `max_documents` records, and stop counting once it has them."""
    settings = source.settings
    if settings.max_documents is None:
        return spans
    kept: list[Span] = []
    left = settings.max_documents
    while left and len(kept) < len(spans):
        wave = spans[len(kept) : len(kept) + max(context.workers.count, min(len(kept), 64))]
        entries = [
            context.store.entry(
                RecordCount, span.file.location, span.file.stamp, span.start, settings.reading(), settings.max_documents
            )
            for span in wave
        ]
        size = context.sizes.column_batch_bytes if settings.max_damaged_files else context.sizes.batch_bytes
        tasks = [(entry, span, settings, size) for entry, span in zip(entries, wave, strict=True)]
        context.run(f"Counting {settings.name}", _count, [task for task in tasks if not task[0].ready()])
        for entry, span in zip(entries, wave, strict=True):
            if left:
                records = entry.info.records if entry.ready() else 0  # cleaning will meet the same damage
                kept.append(span._replace(limit=left) if records >= left else span)
                left -= min(records, left)
    return kept


def _count(entry: RecordCount, span: Span, settings: Source, batch_bytes: int) -> None:
    def count() -> int:
        total = 0
        for records in read_records(span, settings, [settings.payload], batch_bytes):
            total += records.count
            if total >= (settings.max_documents or 0):
                break
        return total

    if isinstance(records := or_damage(settings, lambda: with_retries(span.file, settings, count)), int):
        with entry.create() as draft:
            draft.info = CountInfo(records=records)
