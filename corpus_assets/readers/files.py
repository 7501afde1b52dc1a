"""Describes local and remote input files, and the byte ranges (spans) of them that are read as one task."""

import re
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, cast
from urllib.parse import unquote

from corpus_assets.readers.draws import Draw
from corpus_assets.readers.registry import reader_versions
from corpus_assets.readers.retries import retrying

WEB_SCHEMES = ("http://", "https://")


class FoundFile(NamedTuple):
    """Describes a file that a glob matched."""

    name: str
    location: str
    size: int
    stamp: str
    revision: str | None
    checksum: str | None
    serves_ranges: bool = True

    def as_input(
        self, format: str | None = None, compression: str | None = None, folder: str | None = None
    ) -> "InputFile":
        name, location, size, stamp, revision, checksum, ranges = self
        return InputFile(name, location, size, stamp, format, compression, revision, checksum, folder, None, ranges)


@dataclass(frozen=True)
class InputFile:
    name: str  # as the glob gives it
    location: str  # a real path, or a URL at a fixed revision
    size: int
    stamp: str  # changes when the content does
    format: str | None = None  # None for an archive, and where only the content can tell
    compression: str | None = None
    revision: str | None = None
    server_checksum: str | None = None
    folder: str | None = None  # the group, for a source that is grouped by folder
    index: "InputFile | None" = None  # a second file that its reader needs, such as the .idx beside a Megatron .bin
    serves_ranges: bool = True  # false on a web server that can only send it whole
    path: str | None = None  # below `folder`, where `repositories` takes it for the path

    @property
    def remote(self) -> bool:
        return "://" in self.location

    @property
    def lasting_name(self) -> str:
        """Return the file's name without its Hub revision, so that uids stay the same in a new revision."""
        return self.location.replace(f"@{self.revision}", "", 1) if self.revision else self.name


class DividedFile(NamedTuple):
    """Describes the data that a span's offsets refer to, for a file that was scanned or unpacked to divide it."""

    size: int
    range_bytes: int  # about how large its spans are
    format: str | None  # None for a run of an archive's members
    member: str = ""  # where it is one large member of an archive
    layout: str = ""  # the reader's own note from `Reader.divide`
    copy: str | None = None  # the path of the unpacked bytes; None where the file is read in place


class Span(NamedTuple):
    """Selects the records that start in a byte range of a file, up to `limit` of them."""

    file: InputFile
    start: int = 0
    stop: int | None = None
    limit: int | None = None
    number: int = 0  # among the file's spans
    part: DividedFile | None = None
    draw: Draw | None = None  # in a pilot, which of these records are taken

    def identity(self) -> list[object]:
        """Return, for fingerprints, what decides this span's records besides file content and source settings."""
        file = self.file
        # An ETag tells versions of one address apart, and nothing more.
        address = file.location if file.server_checksum and file.location.startswith(WEB_SCHEMES) else None
        named = [
            reader_versions(file.format),
            file.compression,
            file.folder,
            file.path,
            path_fields(file.name),
            address,
        ]
        part = self.part and self.part._replace(copy=None)
        return [*named, self.start, self.stop, self.limit, self.number, part, *(self.draw or ())]

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.stop is None and self.part is None

    @property
    def size(self) -> int:
        return ((self.part or self.file).size if self.stop is None else self.stop) - self.start


def path_fields(name: str) -> dict[str, str | int | None]:
    """Parse the fields that Hive-style folders such as `lang=en/year=2024/` give to a file's records."""
    fields: dict[str, str | int | None] = {}
    for folder in name.split("/")[:-1] if "=" in name else ():
        key, equals, value = map(unquote, folder.partition("="))
        if key and equals:
            number = re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value)
            fields[key] = int(value) if number else None if value == "__HIVE_DEFAULT_PARTITION__" else value
    return fields


def open_raw(file: InputFile, options: dict[str, Any]) -> BinaryIO:
    """Open a local or remote file without decompressing it. `options` are the source's `storage_options`."""
    if not file.remote:
        return open(file.location, "rb")
    if file.location.startswith(WEB_SCHEMES) or (file.revision and file.location.startswith("hf://")):
        from corpus_assets.readers.http_files import HttpFile

        return cast(BinaryIO, HttpFile(file.name, file.location, file.size, options))
    import fsspec

    filesystem, path = fsspec.url_to_fs(file.location, **options)
    # Opening is a request, whose failure a reader would take for damage.
    return retrying(file.name, options, lambda: filesystem.open(path, "rb", cache_type="none"))
