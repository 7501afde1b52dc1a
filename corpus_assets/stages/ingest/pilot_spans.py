"""Chooses the spans that a pilot reads of a source, so that every record has the same chance to be taken.

Byte windows that add up to the pilot's share are spread over the source. If a reader can start at any offset, it reads
just the window. Otherwise it reads the whole row group or file under the window, and keeps the share of its records
that the window covers.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from corpus_assets.errors import DamagedFile
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.draws import Draw
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.protocol import RowGroup
from corpus_assets.readers.records import open_content
from corpus_assets.recipe.sources import Source
from corpus_assets.release.manifest import UNREAD
from corpus_assets.runtime.fingerprint import fingerprint, stable_number
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.file_access import with_retries

_SMALL_FILE = 256_000  # a file this small is read whole, which costs no more and keeps its row numbers
_LEAST_RANGE, _LEAST_REMOTE_RANGE = 4_000, 1_000_000
_FEW_WINDOWS, _ENOUGH_WINDOWS = 4, 32

Stretch = tuple[int, int]


def pilot_spans(source: Source, spans: list[Span], share: float, seed: int, least_windows: int = 1) -> list[Span]:
    """Sample about `share` of the full build's `spans`. Read nothing of a file but its index of row groups."""
    extents = [span for span in _joined(spans) if span.size]
    if not extents:
        return []
    starts = offsets_from([span.size for span in extents]).tolist()
    typical = extents[bisect.bisect(starts, starts[-1] // 2) - 1]
    count = max(_window_count(share * starts[-1], _least_read(typical, source)), least_windows)
    covered: dict[int, list[Stretch]] = defaultdict(list)
    for low, high in _windows(starts[-1], share, count, stable_number(seed, "pilot", source.name)):
        for number in range(bisect.bisect(starts, low) - 1, bisect.bisect_left(starts, high)):
            shift = extents[number].start - starts[number]
            covered[number].append((max(low, starts[number]) + shift, min(high, starts[number + 1]) + shift))
    chosen = [span for number, windows in covered.items() for span in _read_for(extents[number], windows, source, seed)]
    return [
        span for _, of_file in itertools.groupby(chosen, lambda span: span.file) for span in _of_one_file(list(of_file))
    ]


def _joined(spans: list[Span]) -> Iterator[Span]:
    """Merge each file's spans into one extent. A span in which `max_documents` ends stays separate."""
    for _, group in itertools.groupby(spans, lambda span: (span.file, span.limit)):
        file_spans = list(group)
        yield file_spans[0]._replace(stop=file_spans[-1].stop)


def _row_groups(extent: Span, source: Source) -> list[RowGroup] | None:
    """Return the parts of the extent that can only be read whole, or None if any byte range can be read."""
    file = extent.file
    if extent.limit is not None or not (file.format and pieces.divisible(file, source)):
        return [RowGroup(extent.start, None if extent.start else 0)]
    reader = source.reader(file.format)

    def read() -> list[RowGroup] | None:
        with open_content(file, source) as content:
            return reader.row_groups(content)

    groups = or_damage(source, lambda: with_retries(file, source, read))
    if isinstance(groups, DamagedFile):  # cleaning will meet the same damage
        return [RowGroup(0, 0)]
    if groups is None:
        return [RowGroup(0, 0)] if extent.whole and file.size <= _SMALL_FILE else None
    return [group for group in groups if group.start < extent.size] or [RowGroup(0, 0)]


def _least_read(extent: Span, source: Source) -> float:
    """Estimate the smallest number of bytes that one read of this extent takes."""
    if groups := _row_groups(extent, source):
        return extent.size / len(groups)
    return _LEAST_REMOTE_RANGE if extent.file.remote else _LEAST_RANGE


def _window_count(wanted: float, least_read: float) -> int:
    """Choose the number of windows. More give a better sample, but each reads about `least_read` extra bytes."""
    reads = wanted / least_read
    plenty = min(reads / 4, max(_ENOUGH_WINDOWS, wanted / pieces.PIECE_BYTES))
    return max(int(max(min(reads, _FEW_WINDOWS), plenty)), 1)


def _windows(total: int, share: float, count: int, seed: int) -> Iterator[Stretch]:
    """Yield a random window from each of `count` equal byte ranges, in order. Windows wrap around in their range."""
    for number in range(count):
        low, high = total * number // count, total * (number + 1) // count
        width = min(max(round((high - low) * share), 1), high - low)
        start = low if width == high - low else low + stable_number(seed, number) % (high - low)
        if start + width > high:
            yield low, low + start + width - high
        if width:
            yield start, min(start + width, high)


def _read_for(extent: Span, windows: list[Stretch], source: Source, seed: int) -> Iterator[Span]:
    """Yield the spans that must be read to sample the byte `windows` of one extent."""

    def span(start: int, stop: int, share: float, first_row: int | None) -> Span:
        draw = Draw(share, stable_number(seed, source.name, extent.file.lasting_name, start), first_row)
        return extent._replace(start=start, stop=None if stop == extent.file.size else stop, draw=draw)

    if (groups := _row_groups(extent, source)) is None:
        for low, high in windows:
            for start in range(low, high, pieces.PIECE_BYTES):
                yield span(start, min(start + pieces.PIECE_BYTES, high), 1.0, None if start else 0)
        return
    edges = np.array([*(group.start for group in groups), extent.start + extent.size])
    covered = np.sum([np.diff(edges.clip(low, high)) for low, high in windows], axis=0)
    for number in np.flatnonzero(covered).tolist():
        start, stop = edges[number : number + 2].tolist()
        yield span(start, stop, int(covered[number]) / (stop - start), groups[number].first_row)


def _of_one_file(spans: list[Span]) -> list[Span]:
    """Number the spans of one file. If they cover only part of it, spare it the checksum, which would read it all."""
    file = spans[0].file
    if sum(span.size for span in spans) < file.size:
        file = _unread(file)
    return [span._replace(file=file, number=number) for number, span in enumerate(spans)]


def _unread(file: InputFile) -> InputFile:
    """Return the file with a stand-in checksum made of its location and stamp, unless its server gave a real one."""
    return replace(file, server_checksum=file.server_checksum or UNREAD + fingerprint(file.location, file.stamp))
