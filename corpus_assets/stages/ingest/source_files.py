"""Expands a recipe's globs into the input files of each source."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.registry import source_output
from corpus_assets.readers.detection import decided_by_name, stated_by
from corpus_assets.readers.files import FoundFile, InputFile
from corpus_assets.readers.records import open_content, worded_failures
from corpus_assets.readers.registry import is_document_format, readers
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.readers.whole_files import media_type_of
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import MANIFEST
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.folders import are_documents, tables_among
from corpus_assets.stages.ingest.local import list_local
from corpus_assets.stages.ingest.remote import list_remote

Settings = TypeVar("Settings", bound=Files)
_WILDCARD = re.compile(r"[*?\[]")
_MOST_SIDE_FILE_BYTES = 16_000_000
# One bad PDF is far over 1% of a folder, and unlike a bad row it casts no doubt on the others.
MOST_UNREADABLE_DOCUMENTS = 0.5


@dataclass(frozen=True)
class ListedSource:
    """A source with its number in the recipe and the files that it matched."""

    code: int
    settings: Source  # including those that were inferred from the files
    files: list[InputFile]


def list_sources(recipe: Recipe) -> list[ListedSource]:
    """List the files of every source. Raise `CorpusError` if two sources would read the same data."""
    listed = []
    owners: dict[tuple[object, ...], str] = {}
    for code, source in enumerate(recipe.sources):
        if source.release:
            source, files = _release_files(recipe, source)
        else:
            source, files = list_files(recipe.file.parent, source, f"source {source.name}", _own_folders(recipe))
        for file in files:
            part = (file.location, source.payload, source.members, *(source.model_extra or {}).items())
            if (owner := owners.setdefault(part, source.name)) != source.name:
                raise CorpusError(f"{file.name}: sources {owner} and {source.name} both match it; narrow their files")
        written = (recipe.pilot.full if recipe.pilot else recipe).sources[code].model_fields_set
        if "max_unreadable" not in written and (share := _share_of_documents(files)):
            allowed = min(source.max_unreadable + share, MOST_UNREADABLE_DOCUMENTS)
            source = source.model_copy(update={"max_unreadable": allowed})
        listed.append(ListedSource(code, source, files))
    return listed


def _share_of_documents(files: list[InputFile]) -> float:
    """Return the share of PDFs and the like among the files whose names promise text."""
    documents = sum(is_document_format(file.format) for file in files)
    return documents and documents / sum(bool(file.format or media_type_of(file.name)) for file in files)


def _own_folders(recipe: Recipe) -> tuple[str, ...]:
    """Return the folders that the build itself writes to, which no source may match."""
    recipe = recipe.pilot.full if recipe.pilot else recipe
    folders = [recipe.output_folder / name for name in ("releases", ".staging")] + [recipe.work_folder]
    return tuple(f"{folder.resolve()}/" for folder in folders)


def list_files(
    base: Path, settings: Settings, owner: str, excluded: tuple[str, ...] = ()
) -> tuple[Settings, list[InputFile]]:
    """Return the settings, completed from the files, and the distinct files that they match, sorted by name.

    A folder or an archive is searched for tables. If it has none, each of its files is a document.
    """
    found: dict[str, tuple[FoundFile, str]] = {}
    given, documents = settings, 0
    for pattern in settings.files:
        matches = matches_of(base, pattern, settings)
        matches = [match for match in matches if not match.location.startswith(excluded)]
        if not matches:
            place = "" if "://" in pattern or os.path.isabs(pattern) else f" in {base}"
            raise CorpusError(f"{owner}: no file matches {pattern}{place}; correct files")
        whole_folder = all(match.name.startswith(pattern.rstrip("/") + "/") for match in matches)
        archives = all(stated_by(match.name).archive for match in matches)
        if (whole_folder or archives) and not (given.separator or given.format):
            if tables := tables_among(matches, given, owner):
                matches = tables
            else:
                settings = given.model_copy(update={"separator": WHOLE_FILES})
                documents += 1
        fixed = pattern.rstrip("/") + "/" if whole_folder else _WILDCARD.split(pattern)[0]
        for match in matches:
            found.setdefault(match.name, (match, match.name[fixed.rfind("/") + 1 :]))
    undecided = documents < len(settings.files) and not (given.separator or given.format)
    if undecided and are_documents([match for match, _ in found.values()], given):
        settings = given.model_copy(update={"separator": WHOLE_FILES})
    elif 0 < documents < len(settings.files):
        raise CorpusError(f"{owner}: files names a folder of documents and other files too; make them two sources")
    files = arranged([_input_file(*found[name], settings) for name in sorted(found)], settings, base)
    distinct: dict[str, InputFile] = {}
    for file in files:
        distinct.setdefault(file.location, file)
    return settings, list(distinct.values())


def matches_of(base: Path, pattern: str, settings: Files) -> list[FoundFile]:
    """List the local or remote files that one pattern matches."""
    return list_remote(pattern, settings.storage_options) if "://" in pattern else list_local(base, pattern)


def _input_file(match: FoundFile, below_root: str, settings: Files) -> InputFile:
    """Describe a matched file as an input: its format, compression, group folder and path in its repository."""
    with worded_failures(match.name):
        format, compression, _ = decided_by_name(match.name, settings)
    group = getattr(settings, "group", None)
    depth = group.folder if group else int(settings.whole_files)
    folder = "/".join(below_root.split("/")[:-1][:depth]) if depth else None
    file = match.as_input(format, compression, folder or None)
    if (repositories := getattr(settings, "repositories", None)) and not repositories.path:
        if not settings.whole_files:
            raise CorpusError(f"repositories: {match.name} holds records, so name the field of their paths under path")
        return replace(file, path=below_root.removeprefix(f"{folder}/"))
    return file


def arranged(files: list[InputFile], settings: Files, base: Path) -> list[InputFile]:
    """Let each format's reader pair files with their indexes or drop stale ones, and return them sorted by name."""

    def find(name: str) -> InputFile | None:
        return next((_input_file(match, "", settings) for match in matches_of(base, name, settings)), None)

    def load(file: InputFile) -> bytes:
        def read() -> bytes:
            with open_content(file, settings) as content:
                return content.open_bytes().read(min(file.size, _MOST_SIDE_FILE_BYTES))

        return with_retries(file, settings, read)

    by_format: dict[str | None, list[InputFile]] = defaultdict(list)
    for file in files:
        by_format[file.format].append(file)
    groups = [readers()[format].arrange(group, find, load) if format else group for format, group in by_format.items()]
    return sorted((file for group in groups for file in group), key=lambda file: file.name)


def _release_files(recipe: Recipe, source: Source) -> tuple[Source, list[InputFile]]:
    """List the token files of a source that is an earlier release: train alone, so that its heldouts stay usable."""
    if "://" in str(source.release):
        raise CorpusError(f"source {source.name}: release must be a folder on a disk; copy {source.release} to one")
    release = ReleaseFolder.open(recipe.resolve(str(source.release)))
    format, entries = source_output(release)
    given = str(source.release)
    folder = given if (recipe.resolve(given) / MANIFEST).exists() else f"{given}/latest"
    names = [f"{folder}/{part.file}" for entry in entries for part in entry.parts_in("train")]
    output = entries[0]
    update: dict[str, Any] = {"files": tuple(names), "format": format, "dtype": output.dtype}
    if source.eos_id is None and not output.pack:
        update["eos_id"] = release.manifest.framing.eos
    if release.manifest.tokenizer:
        update["tokenizer"] = source.tokenizer or str(release.folder / "tokenizer")
    return list_files(recipe.file.parent, source.model_copy(update=update), f"source {source.name}")
