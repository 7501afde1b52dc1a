"""Megatron and flat token files as inputs."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.formats.megatron import parse_index
from corpus_assets.readers.files import Records, Span, UnreadableFile, open_raw
from corpus_assets.readers.separators import open_span, split_records, too_large

_SEARCH_BYTES = 1 << 20


def read_megatron(span: Span, settings: Any, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    if span.file.index is None:
        raise UnreadableFile("its .idx file is missing; put it beside the .bin")
    with open_raw(span.file.index, settings) as stream:
        index = parse_index(stream.read())
    width = index.dtype.itemsize
    if index.offsets[-1] * width != span.file.size:
        raise UnreadableFile(
            f"its .idx describes {index.offsets[-1] * width:,} bytes, not {span.file.size:,}; replace it"
        )
    offsets = index.offsets[index.documents]
    low, high = np.searchsorted(offsets[:-1] * width, [span.start, span.start + span.size + (span.stop is None)])
    offsets = offsets[low : high + 1]
    edges = chunk_edges(offsets, min(batch_bytes, settings.max_record_bytes) // width)
    with open_raw(span.file, settings) as stream:
        for first, last in itertools.pairwise(edges):
            size = int(offsets[last] - offsets[first]) * width
            if size > settings.max_record_bytes:
                yield Records(1, {fields[0]: [None]}, fields[:1], {0: too_large(settings.max_record_bytes)})
                continue
            stream.seek(int(offsets[first]) * width)
            rows = Ragged(np.frombuffer(stream.read(size), index.dtype), offsets[first : last + 1] - offsets[first])
            yield Records(len(rows), {fields[0]: rows.lists()}, fields[:1])


def read_flat(span: Span, settings: Any, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    dtype = np.dtype(settings.dtype)
    width = dtype.itemsize
    if span.file.size % width:
        raise UnreadableFile(f"its {span.file.size:,} bytes are not whole {dtype} values; check dtype, or replace it")

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        ends = (np.flatnonzero(np.frombuffer(block, dtype) == settings.eos_id) + 1) * width
        ends = ends[ends < len(block)] if last else ends
        return ends, ends, len(block)

    def find(stream: BinaryIO, start: int, stop: int) -> tuple[int, int] | None:
        for offset in range(start, stop, _SEARCH_BYTES):
            stream.seek(offset)
            if len(ends := cut(stream.read(min(_SEARCH_BYTES, stop - offset)), False)[0]):
                return offset + int(ends[0]) - width, offset + int(ends[0])
        return None

    with open_span(span, settings, find, text=False) as read:
        for rows, problems in split_records(read, cut, settings.max_record_bytes, batch_bytes // width * width):
            lists = Ragged(rows.values.view(dtype), rows.offsets // width).lists()
            yield Records(len(rows), {fields[0]: lists}, fields[:1], problems)
