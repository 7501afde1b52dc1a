"""Writes one part into the release that is being staged."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_assets.kernels.loss_masks import ids_of, mask_of
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import TokenOutput
from corpus_assets.runtime.files import sha256_as_written
from corpus_assets.runtime.page_cache import start_writing
from corpus_assets.stages.write.packed_rows import Boundaries, PlainBoundaries
from corpus_assets.stages.write.stream import Stream


@dataclass(frozen=True)
class Writer:
    """Writes the parts of a token output through its format, and serves the format's reads as its `Content`."""

    folder: Path
    output: TokenOutput
    dtype: str
    stream: Stream
    eos: int | None
    tokenizer_name: str
    threads: int
    boundaries: Boundaries | PlainBoundaries | None = None
    masked: bool = False

    def write(self, part: Part) -> dict[str, str]:
        """Write one part and its sidecar files, and return their checksums by path."""
        file = self.folder / part.file
        sidecars = self.output.write(file, part, self)
        start_writing(file)
        return {path.relative_to(self.folder).as_posix(): sha256_as_written(path) for path in [file, *sidecars]}

    def tokens(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return (ids_of(tokens).astype(self.dtype, copy=False) for tokens in self.stream.tokens(start, stop))

    def rows(self, part: Part) -> Iterator[Ragged]:
        return (Ragged(ids_of(rows.values), rows.offsets) for rows in self.stream.documents(part.first, part.last))

    def loss_mask(self, start: int, stop: int) -> Iterator[np.ndarray]:
        return map(mask_of, self.stream.tokens(start, stop))

    def rows_with_masks(self, part: Part) -> Iterator[tuple[Ragged, np.ndarray | None]]:
        for rows in self.stream.documents(part.first, part.last):
            yield Ragged(ids_of(rows.values), rows.offsets), mask_of(rows.values) if self.masked else None

    def document_lengths(self, first: int, last: int) -> Ragged:
        assert self.boundaries
        return self.boundaries.in_rows(first, last)

    def offsets(self, part: Part) -> np.ndarray:
        return self.stream.order.offsets[part.first : part.last + 1] - part.start

    def uids(self, part: Part) -> np.ndarray:
        return self.stream.order.mapped("uid")[part.first : part.last]
