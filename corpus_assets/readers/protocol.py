"""Defines the reader interface: settings, and a function from a file's content to batches of records.

Compression, archives and remote files are dealt with before a reader is called, so every format gets them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from corpus_assets.readers.content import FileContent
from corpus_assets.settings import Section

if TYPE_CHECKING:
    from corpus_assets.readers.files import InputFile


@dataclass(frozen=True)
class Request:
    """Tells a reader which content, fields and byte range to read."""

    content: FileContent
    fields: list[str]  # the one with the documents comes first. It is "" while `corpus init` does not know it yet
    all_fields: bool  # give every top-level field as well
    batch_bytes: int  # about how much a batch should hold
    max_record_bytes: int
    # Only the records that start in this range. It is the whole content unless the reader can divide files.
    start: int = 0
    stop: int | None = None
    layout: str = ""  # what `divide` noted, where the range is one that it gave
    index: FileContent | None = None  # the content of `InputFile.index`

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.stop in (None, self.content.stored.size)


@dataclass
class Records:
    """Holds a batch of records. A column is a list or an Arrow array, with a value or None for each record."""

    count: int
    columns: dict[str, Any]  # the wanted fields that these records have; more do no harm
    available: list[str]  # all fields that these records have, for messages and for `corpus init`
    problems: dict[int, str] = field(default_factory=dict)  # why a record is unreadable, by its position here
    skipped: dict[int, str] = field(
        default_factory=dict
    )  # why a readable record is not a document, by its position here
    # Readers leave these two as they are.
    member: str = ""  # the name within an archive
    bytes_read: int = 0  # of the input file as stored, so far


class Division(NamedTuple):
    """Describes how a reader divided a file into byte ranges."""

    edges: list[int]  # offsets that lie between records. The first and the last enclose all records
    layout: str = ""  # comes back in the request for each range


class RowGroup(NamedTuple):
    """Locates a group of records that can only be read together."""

    start: int  # the offset at which a range must start to get it
    first_row: int | None


class Reader(Section):
    """Reads one input format. Its fields are keys of a source in the recipe, and its module names the format."""

    version: ClassVar[int] = 1  # raise it when the same file and settings give other records
    suffixes: ClassVar[tuple[str, ...]] = ()  # in lower case, with the dot
    aliases: ClassVar[tuple[str, ...]] = ()  # other values of `format` that mean this one
    binary: ClassVar[bool] = False  # `encoding` does not apply, and the content need not look like text
    holds_tokens: ClassVar[bool] = False  # its records are token ids. Such a format must be named in the recipe
    same_fields: ClassVar[bool] = True  # all records of a file have the same fields
    renders: ClassVar[bool] = False  # it turns a document's markup into text, and so `separator: file` uses it too
    one_document: ClassVar[bool] = False  # a file is one document, which only a source of whole files reads
    divides_in_place: ClassVar[bool] = False  # `divide` first gets the file as stored, even compressed or remote
    libraries: ClassVar[tuple[str, ...]] = ()  # the distributions whose versions decide its records

    def read(self, request: Request) -> Iterator[Records]:
        """Yield the records in order, in batches. Raise `UnreadableFile` if the whole file cannot be used."""
        raise NotImplementedError

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        """Tell whether a file that starts with `head` is in this format. Used when its name does not say."""
        return False

    def divisible(self, name: str) -> bool:
        """Tell whether `read` can take any byte range of this file and find the records that start in it."""
        return False

    def row_groups(self, content: FileContent) -> list[RowGroup] | None:
        """List the row groups of a `divisible` file by rising `start`, from 0. Return None if it has no groups."""
        return None

    def divide(self, request: Request, size: int) -> Division | None:
        """Scan a large file that is not `divisible` for ranges of about `size` bytes. Return None to read it whole."""
        return None

    @classmethod
    def arrange(
        cls, files: "list[InputFile]", find: "Callable[[str], InputFile | None]", load: "Callable[[InputFile], bytes]"
    ) -> "list[InputFile]":
        """Choose which of the matched `files` to read, for formats with sidecar files such as an index.

        `find` looks a file up by name, and `load` returns its bytes.
        """
        return files

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        """Return the source settings that `corpus init` should write for this file."""
        return {}
