"""A format cuts groups of documents into parts, and writes each part from the output's content."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Protocol

import numpy as np

from corpus_assets.release.manifest import PartEntry
from corpus_assets.runtime.info import Info

if TYPE_CHECKING:
    from corpus_assets.kernels.ragged import Ragged


@dataclass(frozen=True)
class Part:
    """One output file with its sidecars, written by one task."""

    file: str
    split: str
    start: int  # the range of its tokens among all of the output's
    stop: int
    first: int = 0  # the range of its documents or packed rows, if it holds whole ones
    last: int = 0
    source: str | None = None
    offset: int = 0  # its first token's position in its split; set after the format has planned the part
    generation: int = 0  # these two are those of `PartEntry`
    trimmed: bool = False
    unchanged: bool = False  # the previous release has a file of this name with the same content

    @property
    def tokens(self) -> int:
        return self.stop - self.start

    def describe(self) -> PartEntry:
        """Return the part's entry in the manifest."""
        place = {"file": self.file, "split": self.split, "offset": self.offset, "source": self.source}
        history = {"generation": self.generation, "trimmed": self.trimmed}
        return PartEntry.model_validate(place | history | {"tokens": self.tokens, "rows": self.last - self.first})


class Group(Info):
    """A train shard or a heldout set: a range of the documents in order, and of their tokens."""

    split: str
    source: str | None = None
    first: int
    last: int
    start: int
    stop: int
    # The rest is for `append`.
    generation: int = 0
    trimmed: bool = False
    unchanged: bool = False
    earlier_file: str | None = None  # the train file of the previous release that it continues
    numbering: tuple[int, int] | None = None  # of an added shard: its file's number, and how many there have been

    @property
    def short_split(self) -> str:
        """Return the split's name as file names spell it, with `val` for `validation`."""
        return "val" if self.split == "validation" else self.split

    def stem(self, number: int, shards: int) -> str:
        """Return a file name for the group, such as `train-00003-of-00008`, `test`, or its source's name."""
        number, shards = self.numbering or (number, shards)
        return f"train-{number:05d}-of-{shards:05d}" if self.split == "train" else self.source or self.split

    def as_part(self, file: str) -> Part:
        """Return a part that holds the whole group in one file."""
        return Part(file, self.split, self.start, self.stop, self.first, self.last, self.source)

    def in_files(self, rows_each: int, suffix: str, starts: Callable[[np.ndarray], np.ndarray]) -> Iterator[Part]:
        """Cut the group into parts of `rows_each` rows, with names such as `train-000000.parquet`.

        `starts` maps row numbers to the positions of their first tokens.
        """
        rows = np.append(np.arange(self.first, self.last, rows_each), self.last)
        edges = zip(starts(rows).tolist(), rows.tolist(), strict=True)
        first_number = self.numbering[0] if self.numbering else 0
        for number, ((start, first), (stop, last)) in enumerate(itertools.pairwise(edges), first_number):
            yield Part(f"{self.split}-{number:06d}{suffix}", self.split, start, stop, first, last)


def file_number(file: str) -> int:
    """Return the number in the name that `Group.stem` or `Group.in_files` gave a train file."""
    return int(PurePosixPath(file).stem.split("-")[1])


def by_part(checksums: dict[str, str]) -> Callable[[str], dict[str, str]]:
    """Return a function that gives, for a part's file, its checksum and those of its sidecars."""
    by_stem = defaultdict[str, dict[str, str]](dict)
    for name, checksum in checksums.items():
        by_stem[name.partition(".")[0]][name] = checksum
    return lambda file: by_stem[file.partition(".")[0]]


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

    @property
    def masked(self) -> bool:
        """Tell whether the release has loss masks."""

    def tokens(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield a range of the output's tokens in chunks, as `dtype`."""

    def rows(self, part: Part) -> Iterator["Ragged"]:
        """Yield the part's documents or packed rows, in batches that do not depend on the machine."""

    def loss_mask(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield the loss mask of a range of the output's tokens in chunks, as uint8. The release must be `masked`."""

    def rows_with_masks(self, part: Part) -> Iterator[tuple["Ragged", np.ndarray | None]]:
        """Yield the batches of `rows`, each with the loss mask of its values if the release is `masked`."""

    def document_lengths(self, first: int, last: int) -> "Ragged":
        """Return the lengths of the documents or fragments in each packed row from `first` up to `last`."""

    def offsets(self, part: Part) -> np.ndarray:
        """Return the token offset of each document within the part, followed by the part's end."""

    def uids(self, part: Part) -> np.ndarray:
        """Return the uids of the part's documents."""
