"""Expands a recipe's globs into the input files of each source."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.registry import source_output
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.detection import decided_by_name, stated_by
from corpus_assets.readers.file_list import FileList
from corpus_assets.readers.files import FoundFile, InputFile
from corpus_assets.readers.records import open_content
from corpus_assets.readers.registry import is_document_format, readers
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.readers.whole_files import media_type_of
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import MANIFEST
from corpus_assets.stages.ingest.damage import MISSING, require_few_damaged
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.folders import are_documents, tables_among
from corpus_assets.stages.ingest.list_entries import joined_to_base, read_entries
from corpus_assets.stages.ingest.list_lookup import Lookup, Sample, look_up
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
    missing: list[str] = field(default_factory=list)  # the names that no file has
    unseen: int = 0  # these two are a `Lookup`'s
    sample_stamp: str | None = None

    @property
    def file_count(self) -> int:
        """Count the files that the source names."""
        return len(self.files) + len(self.missing) + self.unseen

    @property
    def seen_share(self) -> float:
        """Return the share of the source that `files` stands for, which is below 1 if it is a sample."""
        return 1 - self.unseen / self.file_count if self.unseen else 1

    def stamps(self) -> list[object]:
        """Return a value that changes when the files do."""
        return [*((file.name, file.stamp, file.index and file.index.stamp) for file in self.files), *self.missing]

    def watched_stamps(self) -> list[object]:
        """Return as much of `stamps` as can be seen without a request for each file."""
        return [self.sample_stamp] if self.sample_stamp else self.stamps()


def list_sources(recipe: Recipe, sampled: bool = False) -> list[ListedSource]:
    """List the files of every source. Raise `CorpusError` if two sources would read the same data.

    For a pilot, or if `sampled`, only a sample is listed of files that cost a request each.
    """
    listed = []
    owners: dict[tuple[object, ...], str] = {}
    for code, source in enumerate(recipe.sources):
        lookup = Lookup([], [])
        if source.release:
            source, files = _release_files(recipe, source)
        elif isinstance(source.files, FileList):
            sample = Sample(0, 0) if sampled else None
            if recipe.pilot and not source.max_documents:  # which needs the first files
                sample = Sample(recipe.pilot.share, recipe.seed)
            source, files, lookup = _files_of_list(recipe.file.parent, source, source.files, sample)
        else:
            missing = lookup.missing if source.max_damaged_files else None
            owner, excluded = f"source {source.name}", _own_folders(recipe)
            source, files = list_files(recipe.file.parent, source, owner, excluded, missing)
        shared = (source.payload, source.members, *(source.model_extra or {}).items())
        for file in files:
            if (owner := owners.setdefault((file.location, shared), source.name)) != source.name:
                raise CorpusError(f"{file.name}: sources {owner} and {source.name} both match it; narrow their files")
        written = (recipe.pilot.full if recipe.pilot else recipe).sources[code].model_fields_set
        if "max_unreadable" not in written and (share := _share_of_documents(files)):
            allowed = min(source.max_unreadable + share, MOST_UNREADABLE_DOCUMENTS)
            source = source.model_copy(update={"max_unreadable": allowed})
        listed.append(ListedSource(code, source, files, sorted({*lookup.missing}), lookup.unseen, lookup.sample_stamp))
        require_few_damaged(source, dict.fromkeys(lookup.missing, MISSING), listed[-1].file_count)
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
    base: Path, settings: Settings, owner: str, excluded: tuple[str, ...] = (), missing: list[str] | None = None
) -> tuple[Settings, list[InputFile]]:
    """Return the settings, completed from the files, and the distinct files that they match, sorted by name.

    A folder or an archive is searched for tables. If it has none, each of its files is a document. A path without
    wildcards at which there is no file is added to `missing`, or without that is an error.
    """
    patterns = settings.files
    assert not isinstance(patterns, FileList)
    found: dict[str, tuple[FoundFile, str]] = {}
    given, documents = settings, 0
    for pattern in patterns:
        matches = matches_of(base, pattern, settings, missing)
        matches = [match for match in matches if not match.location.startswith(excluded)]
        if not matches and missing is not None and not _WILDCARD.search(pattern):
            missing.append(pattern)
            continue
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
    undecided = documents < len(patterns) and not (given.separator or given.format)
    if undecided and are_documents([match for match, _ in found.values()], given):
        settings = given.model_copy(update={"separator": WHOLE_FILES})
    elif 0 < documents < len(patterns) - len({*patterns} & {*(missing or ())}):
        raise CorpusError(f"{owner}: files names a folder of documents and other files too; make them two sources")
    return settings, _distinct_files(found, settings, base)


def _files_of_list(
    base: Path, settings: Source, given: FileList, sample: Sample | None
) -> tuple[Source, list[InputFile], Lookup]:
    """Return the settings, completed from the files, the distinct files that a list names, and their lookup."""
    owner = f"source {settings.name}"
    below_base = joined_to_base(read_entries(base, given.list, settings, owner), given, bool(settings.storage_options))
    if settings.group and settings.group.folder and None in below_base.values():
        raise CorpusError(f"{owner}: group.folder counts from files.base; set that to a folder that all files lie in")
    lookup = look_up(base, list(below_base), settings.storage_options, sample)
    if not (matches := lookup.found):
        raise CorpusError(
            f"{owner}: no file of the list {given.list} was found, such as {lookup.missing[0]}; correct files.base"
        )
    if not (settings.separator or settings.format):
        archives = all(stated_by(match.name).archive for match in matches)
        if not tables_among(matches, settings, owner) if archives else are_documents(matches, settings):
            settings = settings.model_copy(update={"separator": WHOLE_FILES})
    found = {match.name: (match, below_base[match.name] or match.name.rpartition("/")[2]) for match in matches}
    return settings, _distinct_files(found, settings, base), lookup


def _distinct_files(found: dict[str, tuple[FoundFile, str]], settings: Files, base: Path) -> list[InputFile]:
    """Describe the matches, each with its path below its root, as inputs. Keep one name for each location."""
    files = arranged([_input_file(*found[name], settings) for name in sorted(found)], settings, base)
    distinct: dict[str, InputFile] = {}
    for file in files:
        distinct.setdefault(file.location, file)
    return list(distinct.values())


def matches_of(base: Path, pattern: str, settings: Files, missing: list[str] | None = None) -> list[FoundFile]:
    """List the local or remote files that one pattern matches."""
    return list_remote(pattern, settings.storage_options) if "://" in pattern else list_local(base, pattern, missing)


def _input_file(match: FoundFile, below_root: str, settings: Files) -> InputFile:
    """Describe a matched file as an input: its format, compression, group folder and path in its repository."""
    try:
        format, compression, _ = decided_by_name(match.name, settings)
    except UnreadableFile as error:
        raise CorpusError(f"{match.name}: {error}") from None
    keys = vars(settings)  # a screen has neither of the two, and pydantic is slow to say so
    group = keys.get("group")
    depth = group.folder if group else int(settings.whole_files)
    folder = "/".join(below_root.split("/")[:-1][:depth]) if depth else None
    file = match.as_input(format, compression, folder or None)
    if (repositories := keys.get("repositories")) and not repositories.path:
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
