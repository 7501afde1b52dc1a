"""Implements `corpus gc`, which deletes unneeded work files and old releases."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.release.output_folder import OutputFolder, pilot_came_last
from corpus_assets.pipeline.release.ownership import require_own_folders
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_folders
from corpus_assets.release.layout import CHECKSUMS
from corpus_assets.runtime.files import UNFINISHED, size_under, unfinished_name
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.places import delete, local_twin, stored
from corpus_assets.stages.dedup.joined_clusters import JoinedClusters


def collect(recipe: Recipe, keep: int | None, announce: Callable[[list[Path]], None]) -> tuple[int, int]:
    """Delete unneeded work entries and, with `keep`, old releases. Return the entries deleted and the bytes freed.

    `announce` is called with the releases before they are deleted.
    """

    def refuse(folder: Path) -> None:
        raise CorpusError(f"{folder}: a build is running there; run gc once it has ended")

    if not (recipe.output_folder.exists() or recipe.work_folder.exists()):
        return 0, 0
    require_own_folders(recipe)
    pilots = pilot_folders(recipe)
    folders = [
        recipe.output_folder,
        recipe.work_folder,
        *([pilots.output_folder] if pilots.output_folder.exists() else []),
    ]
    with locked(folders, refuse):
        output_folder = OutputFolder.of(recipe)
        work, releases = (
            _unneeded_work(recipe, output_folder),
            _old_releases(recipe, output_folder, keep) if keep else [],
        )
        if pilot_came_last(recipe):
            work += _unneeded_work(pilots, OutputFolder.of(pilots)) + _old_releases(pilots, OutputFolder.of(pilots), 1)
        elif pilots.output_folder.exists():
            work.append(pilots.output_folder)
        announce(releases)
        freed = _bytes_freed(work + releases)
        # A release is renamed or loses SHA256SUMS first, so that no half of one ever looks whole.
        delete(folder / CHECKSUMS for folder in releases if stored(folder))
        with output_folder.deleting_links():
            doomed = (path if stored(path) else path.rename(unfinished_name(path)) for path in work + releases)
            delete(doomed, strictly=True)
    return len(work), freed


def _bytes_freed(doomed: list[Path]) -> int:
    """Count the bytes that deleting these paths frees. A file that releases share counts once its last link goes."""
    freed, links = sum(size_under(path) for path in doomed if stored(path)), Counter[tuple[int, int]]()
    for path in (path for path in doomed if not stored(path)):
        for status in (file.lstat() for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir()):
            links[status.st_dev, status.st_ino] += 1
            freed += status.st_size if links[status.st_dev, status.st_ino] == status.st_nlink else 0
    return freed


def _unneeded_work(recipe: Recipe, output_folder: OutputFolder) -> list[Path]:
    """List the work files to delete: all but those of the last release and of a later, unfinished build."""
    last, cache = output_folder.last_build(), recipe.cache_folder
    needed = set(last.get("entries", []))
    needed |= {entry.relative_to(cache).as_posix() for entry in cache.glob(f"{JoinedClusters.kind}/*")}  # for a refresh
    unneeded = [
        entry
        for entry in cache.glob("*/*")
        if entry.name.startswith(UNFINISHED)
        or entry.parent.name == "scratch"
        or (entry.relative_to(cache).as_posix() not in needed and entry.stat().st_mtime_ns <= last.get("built_ns", 0))
    ]
    staged = sorted(output_folder.staging_root.glob("*"), key=lambda folder: folder.stat().st_mtime_ns)
    abandoned = [path for folder in staged[:-1] for path in output_folder.abandoned(folder)]
    local_scratch = [local_twin(cache)] if stored(cache) and local_twin(cache).exists() else []
    return unneeded + abandoned + local_scratch + list(output_folder.releases.glob(f"{UNFINISHED}*"))


def _old_releases(recipe: Recipe, output_folder: OutputFolder, keep: int) -> list[Path]:
    """List the releases older than the newest `keep`, except `latest` and any that the recipe extends or reads."""
    named = [recipe.resolve(path) for path in [recipe.extends, *(source.release for source in recipe.sources)] if path]
    latest = output_folder.latest.resolve()
    releases = [sums.parent for sums in output_folder.releases.glob("[0-9]*/SHA256SUMS")]
    releases.sort(key=lambda folder: (folder.resolve() == latest, (folder / "SHA256SUMS").stat().st_mtime_ns))
    return [folder for folder in releases[:-keep] if folder.resolve() not in [path.resolve() for path in named]]
