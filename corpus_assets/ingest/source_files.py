"""From a recipe's globs to the files that they match."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.ingest.local import list_local
from corpus_assets.ingest.remote import list_remote
from corpus_assets.outputs.registry import source_output
from corpus_assets.readers.files import InputFile, Match
from corpus_assets.readers.registry import format_of
from corpus_assets.readers.settings import Files
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import MANIFEST

Settings = TypeVar("Settings", bound=Files)
_NOTE = re.compile(
    r"(?i)/((readme|licen[sc]e)[^/]*|_[a-z][a-z_]*(_\d+)?|\w+sums|(state|dataset_info|dataset_dict)\.json|[^/]*\.crc)$"
)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class ListedSource:
    code: int
    settings: Source  # with what the files themselves decide filled in
    files: list[InputFile]


def list_sources(recipe: Recipe) -> list[ListedSource]:
    listed = []
    owners: dict[tuple[str, str], str] = {}
    for code, source in enumerate(recipe.sources):
        if source.release:
            source, files = _release_files(recipe, source)
        else:
            source, files = list_files(recipe.file.parent, source, f"source {source.name}", _own_folders(recipe))
        for file in files:
            if (owner := owners.setdefault((file.location, source.payload), source.name)) != source.name:
                raise CorpusError(f"{file.name}: sources {owner} and {source.name} both match it; narrow their files")
        listed.append(ListedSource(code, source, files))
    return listed


def _own_folders(recipe: Recipe) -> tuple[str, ...]:
    folders = [recipe.output_folder / name for name in ("releases", ".staging")] + [recipe.work_folder]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def list_files(
    base: Path, settings: Settings, owner: str, excluded: tuple[str, ...] = ()
) -> tuple[Settings, list[InputFile]]:
    """The files in order of their names, each once. A folder stands for its tables, or else its documents."""
    found: dict[str, tuple[Match, str]] = {}
    given, documents = settings, 0
    for pattern in settings.files:
        matches = _matches(base, pattern, settings)
        matches = [match for match in matches if not match.location.startswith(excluded)]
        if not matches:
            place = "" if "://" in pattern or os.path.isabs(pattern) else f" in {base}"
            raise CorpusError(f"{owner}: no file matches {pattern}{place}; correct files")
        whole_folder = all(match.name.startswith(pattern.rstrip("/") + "/") for match in matches)
        if whole_folder and not (given.separator or given.format):
            if tables := _tables_in(matches, owner):
                matches = tables
            else:
                settings = given.model_copy(update={"separator": "file"})
                documents += 1
        fixed = pattern.rstrip("/") + "/" if whole_folder else _WILDCARD.split(pattern)[0]
        for match in matches:
            found.setdefault(match.name, (match, match.name[fixed.rfind("/") + 1 :]))
    if 0 < documents < len(settings.files):
        raise CorpusError(f"{owner}: files names a folder of documents and other files too; make them two sources")
    files = [_describe(*found[name], settings, owner) for name in sorted(found)]
    if settings.format == "megatron":
        files = _paired(files, settings, base)
    distinct: dict[str, InputFile] = {}
    for file in files:
        distinct.setdefault(file.location, file)
    return settings, list(distinct.values())


def _matches(base: Path, pattern: str, settings: Files) -> list[Match]:
    return list_remote(pattern, settings.storage_options) if "://" in pattern else list_local(base, pattern)


class MixedFolder(CorpusError):
    def __init__(self, message: str, mostly_tables: bool = True) -> None:
        super().__init__(message)
        self.mostly_tables = mostly_tables


def _tables_in(matches: list[Match], owner: str) -> list[Match]:
    """A folder's tables without the notes beside them, or none if it is a folder of documents."""
    tables, others = list[Match](), list[Match]()
    for match in matches:
        if not _NOTE.search(match.name):
            (others if format_of(match.name)[0] in (None, "text") else tables).append(match)
    if tables and others:
        raise MixedFolder(
            f"{owner}: its folder holds tables such as {tables[0].name}, and other files such as {others[0].name}; "
            "choose the tables with a glob, or set separator: file to make every file a document",
            len(tables) >= len(others),
        )
    return tables


def _describe(match: Match, below_root: str, settings: Files, owner: str) -> InputFile:
    named, compression = format_of(match.name)
    format = settings.format or ("text" if settings.separator else named)
    if not settings.format and settings.separator not in (None, "file") and named not in (None, "text"):
        raise CorpusError(
            f"{match.name}: it is {named}, but {owner} has a separator; narrow files, or set format: text"
        )
    if format is None:
        raise CorpusError(f"{match.name}: its name states no known format; in {owner}, set format or narrow files")
    group = getattr(settings, "group", None)
    depth = group.folder if group else int(settings.separator == "file")
    folder = "/".join(below_root.split("/")[:-1][:depth]) if depth else None
    name, location, size, changed, revision, checksum = match
    return InputFile(name, location, size, changed, format, compression, revision, checksum, folder or None)


def _paired(files: list[InputFile], settings: Files, base: Path) -> list[InputFile]:
    """Each .bin with its .idx, whichever of the two the glob matched."""
    stems = dict.fromkeys(file.name[:-4] for file in files if file.name.endswith((".bin", ".idx")))
    if not stems:
        raise CorpusError(f"{files[0].name}: a Megatron source is .bin and .idx files; correct files")

    def one(name: str) -> InputFile:
        matches = _matches(base, name, settings)
        if not matches:
            raise CorpusError(f"{name}: it is missing; a Megatron source needs each .bin and its .idx")
        return _describe(matches[0], "", settings, "")

    return [replace(one(f"{stem}.bin"), index=one(f"{stem}.idx")) for stem in stems]


def _release_files(recipe: Recipe, source: Source) -> tuple[Source, list[InputFile]]:
    """The train split alone, so that the release's heldouts stay usable."""
    release = ReleaseFolder.open(recipe.resolve(str(source.release)))
    format, output = source_output(release)
    given = str(source.release)
    folder = given if (recipe.resolve(given) / MANIFEST).exists() else f"{given}/latest"
    names = [f"{folder}/{part.file}" for part in output.parts_in("train")]
    update: dict[str, Any] = {"files": tuple(names), "format": format, "dtype": output.dtype}
    if source.eos_id is None and not output.pack:
        update["eos_id"] = release.manifest.framing.eos
    if release.manifest.tokenizer:
        update["tokenizer"] = source.tokenizer or str(release.folder / "tokenizer")
    return list_files(recipe.file.parent, source.model_copy(update=update), f"source {source.name}")
