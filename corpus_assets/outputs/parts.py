"""What a format plans and writes: groups of documents, the parts that it cuts them into, and their content."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from corpus_assets.release.manifest import PartEntry
from corpus_assets.runtime.info import Info

if TYPE_CHECKING:
    from corpus_assets.kernels.ragged import Ragged


@dataclass(frozen=True)
class Part:
    """One file with its sidecars. One task writes it."""

    file: str
    split: str
    start: int  # of its tokens, among all of the output's
    stop: int
    first: int = 0  # of its documents or packed rows, where it holds whole ones
    last: int = 0
    source: str | None = None
    offset: int = 0  # of its first token among those of its split; set after the format has planned it

    @property
    def tokens(self) -> int:
        return self.stop - self.start

    def describe(self) -> PartEntry:
        """What the manifest says of the part."""
        rows = self.last - self.first
        return PartEntry(
            file=self.file, split=self.split, offset=self.offset, tokens=self.tokens, source=self.source, rows=rows
        )


class Group(Info):
    """A train shard or a heldout set: a range of the documents in order, and of their tokens."""

    split: str
    source: str | None = None
    first: int
    last: int
    start: int
    stop: int

    @property
    def short_split(self) -> str:
        return "val" if self.split == "validation" else self.split

    def stem(self, number: int, shards: int) -> str:
        """A file name for the group, such as `train-00003-of-00008`, `test`, or its source's name."""
        return f"train-{number:05d}-of-{shards:05d}" if self.split == "train" else self.source or self.split

    def as_part(self, file: str) -> Part:
        return Part(file, self.split, self.start, self.stop, self.first, self.last, self.source)

    def in_files(self, rows_each: int, suffix: str, starts: Callable[[np.ndarray], np.ndarray]) -> Iterator[Part]:
        """Numbered files, such as `train-000000.parquet`. `starts` gives the first token of each of some rows."""
        rows = np.append(np.arange(self.first, self.last, rows_each), self.last)
        edges = zip(starts(rows).tolist(), rows.tolist(), strict=True)
        for number, ((start, first), (stop, last)) in enumerate(itertools.pairwise(edges)):
            yield Part(f"{self.split}-{number:06d}{suffix}", self.split, start, stop, first, last)


class Content(Protocol):
    """An output's documents in their final order, from which a format writes a part."""

    @property
    def dtype(self) -> str: ...

    @property
    def eos(self) -> int | None: ...

    @property
    def tokenizer_name(self) -> str: ...

    @property
    def threads(self) -> int: ...

    def tokens(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """A range of the tokens, as `dtype`, in chunks."""

    def rows(self, part: Part) -> Iterator["Ragged"]:
        """The part's documents or packed rows, in batches that do not depend on the machine."""

    def document_lengths(self, first: int, last: int) -> "Ragged":
        """For a range of best-fit rows, the lengths of the documents, or parts of them, that each holds."""

    def offsets(self, part: Part) -> np.ndarray:
        """Where each of the part's documents starts in it, with the end last."""

    def uids(self, part: Part) -> np.ndarray:
        """Those of the part's documents."""
