"""Reads the entries of a list of files, and joins them to its base."""

import io
import os
from functools import partial
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.readers.detection import compression_of, encoding_of
from corpus_assets.readers.file_list import FileList
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.records import open_content
from corpus_assets.readers.settings import Files
from corpus_assets.settings import without_credentials
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.local import list_local
from corpus_assets.stages.ingest.remote import list_remote

_LONGEST_LINE = 8192


def read_entries(folder: Path, location: str, settings: Files, owner: str) -> list[str]:
    """Return the distinct lines of the list at `location` that are not blank. `folder` is the recipe's."""
    plain = Files(storage_options=settings.storage_options, max_expansion=settings.max_expansion)
    lists = list_remote(location, plain.storage_options) if "://" in location else list_local(folder, location)
    if not lists:
        raise CorpusError(f"{owner}: there is no list {location}; correct files.list")
    entries: dict[str, None] = {}
    for file in (found.as_input() for found in lists):
        entries |= dict.fromkeys(with_retries(file, plain, partial(_lines, file, plain)))
    entries.pop("", None)
    if not entries:
        raise CorpusError(f"{owner}: the list {location} names no file; correct files.list")
    return list(entries)


def _lines(file: InputFile, settings: Files) -> list[str]:
    lines = []
    with open_content(file, settings) as content:
        content.compression = compression_of(content)
        content.encoding = encoding_of(content.open_bytes().read(4))
        text = io.TextIOWrapper(content.open_text(), "utf-8", "surrogateescape")
        for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
            entry = line.strip().removeprefix("\ufeff")  # lists that were concatenated have several marks
            if len(line) == _LONGEST_LINE or not (entry.isprintable() or _is_path(entry)) or entry.startswith('{"'):
                raise CorpusError(
                    f"{file.name}: line {number:,} is not a path; files.list must name a UTF-8 file with one path or "
                    "URL on each line"
                )
            lines.append(entry)
    return lines


def _is_path(entry: str) -> bool:
    """Tell whether a line has neither control characters nor undecodable bytes."""
    return not any(character < " " or "\ud800" <= character <= "\udfff" for character in entry)


def joined_to_base(entries: list[str], files: FileList, has_credentials: bool) -> dict[str, str | None]:
    """Map each file's name to its path below the base, or to None if it lies elsewhere."""
    base = files.base or ""
    is_remote = "://" in base
    prefix = base.removesuffix("/") + "/" if is_remote else os.path.join(os.path.normpath(base), "").removeprefix("./")
    names: dict[str, str | None] = {}
    own_hosts = {_host(base), _host(files.list)}
    for entry in entries:
        if "://" in entry:
            name = _checked_url(entry, files.list)
        else:
            name = (
                prefix + entry.lstrip("/").removeprefix("./")
                if is_remote
                else os.path.normpath(os.path.join(prefix, entry))
            )
        below = name.removeprefix(prefix) if name.startswith(prefix) else None
        if below and ("://" in below or below.startswith(("/", "../", "~/"))):
            below = None
        if "://" in files.list and _is_local(name) and not (base and below):
            # Whoever serves the list could otherwise put any file of this machine into the corpus.
            raise CorpusError(
                f"{files.list}: it is remote, and names the local file {entry[:200]}; set files.base to the URL or "
                "folder that its paths lie in"
            )
        if has_credentials and "://" in files.list and not _is_local(name) and _host(name) not in own_hosts:
            raise CorpusError(
                f"{files.list}: it is remote, and names {name[:200]}, whose host would be sent storage_options; "
                "name that host in files.base, or use a local copy of the list"
            )
        names[name] = below
    return names


def _host(url: str) -> tuple[str, ...]:
    """Return the scheme and the host of a URL."""
    return tuple(url.split("/")[:3])


def _is_local(name: str) -> bool:
    return "://" not in name or "file://" in name or "local://" in name


def _checked_url(entry: str, list_name: str) -> str:
    try:
        return without_credentials(entry)
    except ValueError as error:
        raise CorpusError(f"{list_name}: {error}") from None
