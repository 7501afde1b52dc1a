"""These output settings are shared by several formats, or needed for ordering the documents."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from corpus_assets.settings import Count, Section, named

Ordering = Literal[
    "randomized",
    "sentence-length-curriculum",
    "fragment-curriculum",
    "word-length-curriculum",
    "unigram-curriculum",
    "reverse-unigram-curriculum",
]
Folder = Annotated[str, named(r"[A-Za-z0-9][\w-]*(/[A-Za-z0-9][\w-]*)*", "use a relative path of letters and digits")]

LARGEST_ID = {"uint16": 2**16 - 1, "int32": 2**31 - 1, "uint32": 2**32 - 1}
Shards = Annotated[Count, Field(le=32766)]


class Pack(Section):
    """Packs documents into rows of `length` tokens: joined and cut, or with `best-fit` kept whole where they fit."""

    length: Annotated[Count, Field(le=2**24)]
    """The number of tokens in a row."""
    order: Ordering = "randomized"
    """The order of train's rows. The curricula put first, in turn, the rows with the most `.` tokens, the most
    separators, the fewest decoded characters, the lowest mean log frequency of their tokens, and the highest.
    """
    max_rows: Count | None = None
    """Keeps only this many train rows, after ordering them."""
    method: Literal["plain", "best-fit"] = "plain"
    """`plain` cuts the joined documents into rows and drops the remainder; `best-fit` cuts only documents that are
    longer than a row, and pads.
    """

    @property
    def best_fit(self) -> bool:
        return self.method == "best-fit"


@dataclass(frozen=True)
class Arrangement:
    """The order and grouping in which a format needs the documents."""

    shards: int = 1  # train is dealt into this many groups of nearly equal size
    shuffled: bool = True  # otherwise train keeps the inputs' order
    by_source: bool = False  # each source's heldouts are a group, and validation-small is written too
    pack: Pack | None = None
    append: bool = False  # train documents stay in the files in which the previous release has them
