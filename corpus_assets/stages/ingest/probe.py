"""Reads the start of a file, to find mistakes before the real work and to judge how much the file holds."""

from contextlib import closing
from dataclasses import dataclass, replace

from corpus_assets.stages.ingest.damage import allows_damage, cause_of_damage, or_damage
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.pieces import Piece, divisible

_PROBE_BYTES = 64_000
SAMPLE_BYTES = 16_000_000


@dataclass(frozen=True)
class Probe:
    """What a file's first batch shows: its number of readable records, and the wanted and available fields."""

    readable: int
    found: set[str]
    available: list[str]


def probe(piece: Piece, largest_id: int) -> Probe:
    """Read the first batch of the piece's first file, and report its readable records and its fields."""

    def read() -> Probe:
        summary = ReadSummary()
        with closing(
            read_documents(replace(piece, spans=piece.spans[:1]), largest_id, _PROBE_BYTES, summary)
        ) as batches:
            first = next(batches, None)
        readable = len(first.payload) - len(first.problems) - len(first.skipped) if first else 0
        return Probe(readable, summary.found, list(summary.available))

    result = or_damage(piece.source, lambda: with_retries(piece.spans[0].file, piece.source, read))
    return result if isinstance(result, Probe) else Probe(0, set(), [])


def undamaged_part(piece: Piece) -> Piece:
    """Read a sample's piece, if its source allows damage, and return it without the spans that fail."""
    if not allows_damage(piece.source):
        return piece
    return piece.without({span.file.name for span in piece.spans if cause_of_damage(span, piece.source)})


def undamaged_sample(piece: Piece) -> tuple[Piece, float]:
    """Return the piece's `leading_sample` without damaged files, which may leave it no span, and its share."""
    sample = or_damage(piece.source, lambda: leading_sample(piece))
    return (undamaged_part(sample[0]), sample[1]) if isinstance(sample, tuple) else (replace(piece, spans=()), 0.0)


def leading_sample(piece: Piece) -> tuple[Piece, float]:
    """Return a leading part of `piece` that is quick to read, and about what share of the piece it is."""
    span = piece.spans[0]
    if piece.size <= 2 * SAMPLE_BYTES:
        return piece, 1.0
    if len(piece.spans) > 1:
        return replace(piece, spans=(span,)), max(span.size, 1) / piece.size
    if span.part or divisible(span.file, piece.source):
        return piece, 1.0

    def measure() -> tuple[int | None, float]:
        """Return the number of records in the sample and their share of the file, or (None, 1.0) for all of it.

        Readers read ahead of what they yield, so a record's stored size is measured between two later batches.
        """
        summary, marks, size = ReadSummary(), [], 0
        with closing(read_documents(piece, 2**32 - 1, SAMPLE_BYTES // 16, summary)) as batches:
            for documents in batches:
                size += documents.payload.values.nbytes + len(documents.payload)
                marks.append((summary.records[0], summary.bytes_read))
                (first_count, first_read), (count, read) = marks[min(2, len(marks) - 1)], marks[-1]
                if size >= SAMPLE_BYTES and read > first_read:
                    return count, min(count * (read - first_read) / (count - first_count) / span.size, 1.0)
        return None, 1.0

    count, share = with_retries(span.file, piece.source, measure)
    return replace(piece, spans=(span._replace(limit=count),)), share
