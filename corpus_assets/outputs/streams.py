"""A stream is a sequence of framed documents in an output: a whole split, or one file if each has its own index."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corpus_assets.release.manifest import PartEntry


@dataclass(frozen=True)
class TokenStream:
    uid_file: str  # inside the release
    split: str
    parts: list[PartEntry]
    source: str | None = None  # if all of its documents are from one


class Fragments(NamedTuple):
    """Documents, or the parts of long ones, in the order of the padded stream that best-fit packing makes of them."""

    start: np.ndarray  # in the stream of documents
    place: np.ndarray  # in the padded stream
    length: np.ndarray

    def in_rows(self, rows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the fragments in these rows of `length` tokens, and the number of fragments per row."""
        low, high = (np.searchsorted(self.place, (rows + step) * length) for step in (0, 1))
        counts = high - low
        return np.repeat(high - np.cumsum(counts), counts) + np.arange(counts.sum()), counts


@dataclass(frozen=True)
class Layout:
    """The uids of a stream's documents, and where each starts. It raises ValueError unless each has one int64 uid."""

    uids: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray | None = None  # for each packed row as written, its number in the stream
    fragments: Fragments | None = None  # under best-fit packing; `rows` then counts in the padded stream

    def __post_init__(self) -> None:
        if self.uids.dtype != np.int64 or self.uids.shape != (len(self.offsets) - 1,):
            raise ValueError("there is not one int64 uid per document")
