"""One reader for the token files of any output: which documents a part holds, and its tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_assets.outputs import llmc
from corpus_assets.outputs.megatron import parse_index
from corpus_assets.release.manifest import (
    OutputEntry,
    PartEntry,
)
from corpus_assets.runtime.npy import mapped

_CHUNK_TOKENS = 2_000_000


@dataclass(frozen=True)
class Layout:
    """A stream of framed documents: those of one Megatron prefix, or of one split of any other output."""

    uids: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray | None = None  # for each packed row as written, its number in the stream


def read_layout(folder: Path, output: OutputEntry, part: PartEntry) -> Layout:
    """Raises ValueError if the files that describe the stream disagree with each other."""
    if output.format == "megatron":
        file = folder / part.file
        index = parse_index(np.memmap(file.with_suffix(".idx"), np.uint8, "r"))
        if index.dtype != output.dtype or not np.array_equal(index.documents, np.arange(len(index.offsets))):
            raise ValueError(f"the index is not of {output.dtype} with one sequence per document")
        layout = Layout(mapped(file.with_suffix(".ids.npy")), index.offsets)
    else:
        stem = f"{folder / str(output.order)}/{part.split}"
        rows = mapped(Path(f"{stem}.rows.npy")) if output.pack else None
        layout = Layout(mapped(Path(f"{stem}.ids.npy")), mapped(Path(f"{stem}.offsets.npy")), rows)
    if layout.uids.dtype != np.int64 or layout.uids.shape != (len(layout.offsets) - 1,):
        raise ValueError("there is not one int64 uid per document")
    return layout


def stream_start(output: OutputEntry, part: PartEntry) -> int:
    """Where the part's first token lies in its stream. llm.c opens with an end token, one place before it."""
    return 0 if output.format == "megatron" else part.offset - (output.format == "llmc")


def header_bytes(output: OutputEntry) -> int:
    return llmc.HEADER_BYTES if output.format == "llmc" else 0


def read_tokens(folder: Path, output: OutputEntry, part: PartEntry) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """The part's tokens in chunks; for Parquet, with the lengths of their rows."""
    if output.format == "parquet":
        from corpus_assets.outputs import parquet

        yield from parquet.read_shard(folder / part.file, output.dtype)
        return
    with (folder / part.file).open("rb") as stream:
        stream.seek(header_bytes(output))
        while len(tokens := np.fromfile(stream, output.dtype, _CHUNK_TOKENS)):
            yield tokens, None


def read_range(folder: Path, output: OutputEntry, parts: list[PartEntry], start: int, stop: int) -> np.ndarray:
    """Tokens by their position among those of `parts`, which are one stream's files."""
    found = [np.empty(0, output.dtype)]
    for part in parts:
        first = stream_start(output, part)
        low, high = max(start - first, 0), min(stop - first, part.tokens)
        if low < high and output.format == "parquet":
            from corpus_assets.outputs import parquet

            found.append(parquet.read_tokens(folder / part.file, low, high))
        elif low < high:
            skipped = header_bytes(output) + low * found[0].itemsize
            found.append(np.fromfile(folder / part.file, output.dtype, high - low, offset=skipped))
    return np.concatenate(found)
