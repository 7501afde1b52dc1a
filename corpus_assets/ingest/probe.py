"""Reads the start of a file, to find mistakes before the real work and to judge how much the file holds."""

from contextlib import closing
from dataclasses import dataclass, replace

from corpus_assets.ingest.documents import Tally, read_documents
from corpus_assets.ingest.file_access import reading
from corpus_assets.ingest.pieces import Piece
from corpus_assets.readers.files import InputFile, open_decompressed, open_raw
from corpus_assets.readers.registry import read_records
from corpus_assets.recipe.sources import Source

_PROBE_BYTES = 64_000
SAMPLE_BYTES = 16_000_000


@dataclass(frozen=True)
class Probe:
    records: int
    problems: dict[int, str]
    found: set[str]
    available: list[str]


def probe(piece: Piece, largest_id: int) -> Probe:
    def read() -> Probe:
        tally = Tally()
        with closing(read_documents(replace(piece, spans=piece.spans[:1]), largest_id, _PROBE_BYTES, tally)) as batches:
            first = next(batches, None)
        return Probe(sum(tally.records), first.problems if first else {}, tally.found, list(tally.available))

    return reading(piece.spans[0].file, piece.source, read)


def leading_sample(piece: Piece) -> tuple[Piece, float]:
    """A piece that is quick to read, and about what share of `piece` it is. A large compressed file is cut short."""
    span = piece.spans[0]
    if piece.size <= 2 * SAMPLE_BYTES:
        return piece, 1.0
    if len(piece.spans) > 1:
        return replace(piece, spans=(span,)), max(span.size, 1) / piece.size

    def first_block() -> tuple[int, float]:
        records = next(read_records(span, piece.source, piece.source.fields, SAMPLE_BYTES), None)
        if records is None:
            return 0, 1.0
        read = (
            sum(column.nbytes for column in records.columns.values()) if span.file.format == "arrow" else SAMPLE_BYTES
        )
        return records.count, min(read / (span.size * _expansion(span.file, piece.source)), 1.0)

    count, share = reading(span.file, piece.source, first_block)
    return replace(piece, spans=(span._replace(limit=count or None),)), share


def _expansion(file: InputFile, source: Source) -> float:
    if not file.compression:
        return 1.0
    with open_raw(file, source) as raw, open_decompressed(file, raw) as stream:
        return len(stream.read(2 * SAMPLE_BYTES)) / max(raw.tell(), 1)
