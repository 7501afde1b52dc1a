"""A stream is a run of framed documents in an output's files: one split, or one file where each has its own index."""

from dataclasses import dataclass

import numpy as np

from corpus_assets.release.manifest import PartEntry


@dataclass(frozen=True)
class TokenStream:
    uid_file: str  # inside the release
    split: str
    parts: list[PartEntry]
    source: str | None = None  # if all of its documents are from one


@dataclass(frozen=True)
class Layout:
    """Which documents a stream holds, and where each starts. Raises ValueError unless each has one uid."""

    uids: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray | None = None  # for each packed row as written, its number in the stream

    def __post_init__(self) -> None:
        if self.uids.dtype != np.int64 or self.uids.shape != (len(self.offsets) - 1,):
            raise ValueError("there is not one int64 uid per document")
