"""Refuses a build in which files have moved between sources or globs so that a heldout's group would be hidden."""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import pyarrow as pa

from corpus_assets.heldouts.continuity import Continuation, edit_refused
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import InputIndex
from corpus_assets.release.tables import read_batches
from corpus_assets.stages.ingest.checksums import Checksums
from corpus_assets.stages.ingest.source_files import ListedSource


def require_same_groups(
    continuation: Continuation, recipe: Recipe, sources: list[ListedSource], checksums: Checksums
) -> None:
    """Raise, naming the key, if the frozen heldouts' relatives could no longer be told by their groups."""
    previous, heldouts = continuation.previous, continuation.heldouts
    if previous and heldouts:
        places = cache(partial(_places_of, heldouts))  # most builds move no file, and need not read them
        _require_same_reading(continuation, previous, recipe, sources, checksums, places)
        _require_same_folders(continuation, previous, recipe, sources, checksums, places)


def _places_of(heldouts: Path) -> pa.Table:
    """Read the distinct sources, files and groups in a table of heldouts."""
    columns = ["source", "file", "group"]
    distinct = (batch.group_by(columns, use_threads=False).aggregate([]) for batch in read_batches(heldouts, columns))
    return pa.concat_tables(distinct).group_by(columns, use_threads=False).aggregate([])


def _require_same_reading(
    continuation: Continuation,
    previous: ReleaseFolder,
    recipe: Recipe,
    sources: list[ListedSource],
    checksums: Checksums,
    places: Callable[[], pa.Table],
) -> None:
    """Raise if a file, known by its name or content, has moved to a source that reads it otherwise."""
    names = {source.name for source in recipe.sources}
    now = {
        (source.settings.name, mark)
        for source in sources
        for file in source.files
        for mark in (file.lasting_name, checksums.known(file))
    }
    before = {
        (entry.source, mark)
        for entry in previous.manifest.inputs
        if entry.records
        for mark in (entry.key, entry.checksum)
    }
    held_out = set(places()["source"].unique().to_pylist()) if before - now else set()
    left = {mark: source for source, mark in sorted(before - now, key=str) if source in held_out and mark}
    for old, new in sorted({(left[mark], source) for source, mark in now - before if mark in left}):
        settings = continuation.settings.source(old)
        edited = settings.edited_keys(continuation.settings.source(new))
        if (settings.group or {}).get("scope") == "source" and old in names and old != new:
            edited.append("group")  # the two sources keep their groups apart
        if edited:
            raise edit_refused(f"{edited[0]} of source {new}, which has files of source {old}", previous)


def _require_same_folders(
    continuation: Continuation,
    previous: ReleaseFolder,
    recipe: Recipe,
    sources: list[ListedSource],
    checksums: Checksums,
    places: Callable[[], pa.Table],
) -> None:
    """Raise if an edited glob gives another group to a heldout's file, or to the files in its folder."""
    globs = {source["name"]: source.get("files") for source in previous.manifest.settings["sources"]}
    now = [source.model_dump(mode="json", include={"files"}, exclude_defaults=True) for source in recipe.sources]
    edited = [source for source in sources if globs.get(source.settings.name) != now[source.code].get("files", [])]
    if not edited:
        return
    index = InputIndex(previous.manifest)
    by_folder: dict[str, set[str]] = {}
    by_content: dict[str | None, set[str]] = {}
    for source, file, group in zip(*places().select(["source", "file", "group"]).to_pydict().values(), strict=True):
        kind = continuation.settings.source(source).group or {"folder": 1}
        entry = index.find(source, file)
        if entry and entry.file != file and "folder" in kind and group:
            file, group = entry.file, _outside(entry.file, group)
            by_content.setdefault(entry.checksum, set()).add(group)
        above, found, _ = f"/{file}".partition(f"/{group}/")
        if "folder" in kind and group and found:
            by_folder.setdefault(_absolute(recipe, f"{above}/{group}"[1:]), set()).add(group)
            by_content.setdefault(entry.checksum if entry else None, set()).add(group)
    by_content.pop(None, None)
    held_out = set[str]().union(*by_folder.values())
    lost = held_out - {file.folder for source in sources for file in source.files}
    depths = {group.count("/") + 1 for group in lost}
    for source in edited:
        groups_now: dict[str | None, set[str | None]] = {}
        for file in source.files:
            groups_now.setdefault(checksums.known(file), set()).add(file.folder or "")
            folders = [
                by_folder[folder] for folder in _folders_above(_absolute(recipe, file.name)) if folder in by_folder
            ]
            if folders and file.folder not in folders[0]:
                raise _refusal(source.settings.name, previous, f"{file.name} would leave the group {min(folders[0])}")
            # The files may have moved and changed since they were held out. Then only the folder's name tells.
            if file.folder and (hidden := lost.intersection(_folder_runs(file.name, depths))):
                raise _refusal(source.settings.name, previous, f"{file.name} would leave the group {min(hidden)}")
        for content, groups in by_content.items():
            if content in groups_now and not groups & groups_now[content]:
                raise _refusal(
                    source.settings.name, previous, f"the files of {_spelled(min(groups))} would get another"
                )


def _outside(archive: str, group: str) -> str:
    """Return the part of a member's group that the folders above its archive gave, which may be none."""
    return next((part for part in _folders_above(f"{group}/") if f"/{part}/" in f"/{archive}"), "")


def _spelled(group: str) -> str:
    return f"the group {group}" if group else "a group within an archive"


def _absolute(recipe: Recipe, name: str) -> str:
    return name if "://" in name else os.path.abspath(recipe.resolve(name))


def _folders_above(path: str) -> Iterator[str]:
    """Yield the folders above a path, the nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def _folder_runs(name: str, depths: set[int]) -> Iterator[str]:
    """Yield each run of successive folders in a file's path whose length is among `depths`."""
    folders = name.split("/")[:-1]
    return ("/".join(folders[at : at + depth]) for depth in depths for at in range(len(folders) - depth + 1))


def _refusal(source: str, previous: ReleaseFolder, effect: str) -> Exception:
    return edit_refused(
        f"files of source {source} (groups count folders from the glob's fixed part, so {effect})", previous
    )
