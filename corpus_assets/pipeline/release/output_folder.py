"""Manages an output folder: its staged releases, the `latest` link, and the record of the last good build."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import cast

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.heldouts.continuity import latest_release
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_folders
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import CHECKSUMS, Json
from corpus_assets.runtime.files import (
    files_under,
    flush_to_disk,
    read_sealed,
    replacing,
    stamp,
    unfinished_name,
    write_sealed,
)
from corpus_assets.runtime.fingerprint import CACHE_VERSION
from corpus_assets.runtime.objects.client import Conflict
from corpus_assets.runtime.objects.paths import StoredPath
from corpus_assets.runtime.places import delete, stored


class OutputFolder:
    """A recipe's output folder on a disk, with its releases and its `latest` link."""

    @staticmethod
    def of(recipe: Recipe) -> "OutputFolder":
        return StoredOutput(recipe) if stored(recipe.output_folder) else OutputFolder(recipe)

    def __init__(self, recipe: Recipe) -> None:
        self.releases = recipe.output_folder / "releases"
        self.latest = recipe.output_folder / "latest"
        # A verified release is renamed into place, so it is staged on the output's own file system.
        self.staging_root = recipe.output_folder / ".staging" if recipe.work else recipe.work_folder / "staging"
        self.figures = recipe.output_folder / ".figures"  # by release, what the assets reported; it outlives the work
        self._record, self._cache = recipe.work_folder / "last-build.json", recipe.cache_folder

    def require_movable_link(self) -> None:
        """Raise `CorpusError` if `latest` exists and is not a symbolic link."""
        if self.latest.exists() and not self.latest.is_symlink():
            raise CorpusError(f"{self.latest}: it must be a link, but is a folder, probably from a copy; delete it")

    def holds(self, release: ReleaseFolder) -> bool:
        return release.folder.parent == self.releases.resolve()

    def staging(self, id: str) -> StagedRelease:
        folder = self.staging_root / f"{id}.{CACHE_VERSION}"
        return StagedRelease(folder, folder / "release")

    def has(self, id: str) -> bool:
        """Tell whether a build has finished this release."""
        return (self.releases / id).exists()

    def abandoned(self, staged: Path) -> list[Path]:
        """List what to delete to give up the unfinished build that has this folder in `staging_root`."""
        return [staged]

    def require_replaceable(self, id: str) -> None:
        """Raise `CorpusError` if the damaged release `id` cannot be built again while it stays in use."""

    def last_build(self) -> Json:
        """Return the record of the last successful build, or an empty one."""
        return read_sealed(self._record) or {}

    def has_entries_of(self, id: str) -> bool:
        """Tell whether the work folder still has every entry that this release was built from."""
        record = self.last_build()
        return record.get("entries_of") == id and all((self._cache / entry).exists() for entry in record["entries"])

    def untouched(self, folder: Path) -> bool:
        """Tell whether no file of the release in `folder` has changed since the last build verified it."""
        verified = self.verified_stamps(folder)
        return bool(verified) and verified == _stamps_of(folder)

    def verified_stamps(self, folder: Path) -> dict[str, str]:
        """Return the stamp that each file of the release in `folder` had when it was verified, if that is known."""
        record = self.last_build()
        is_last = folder.resolve() == (self.releases / record.get("id", "")).resolve()
        return dict(record.get("stamps", {})) if is_last else {}

    @contextmanager
    def deleting_links(self) -> Iterator[None]:
        """Keep the last release counted as untouched while the block deletes hard links, which changes its stamps."""
        record = self.last_build()
        folder = self.releases / record.get("id", "")
        was_untouched = record and self.untouched(folder)
        yield
        if was_untouched:
            write_sealed(self._record, record | {"stamps": _stamps_of(folder)})

    def accept(self, staging: StagedRelease, id: str) -> None:
        """Move a verified release from staging into the folder of releases, replacing a damaged one with its id."""
        self.releases.mkdir(exist_ok=True)
        if (self.releases / id).exists():  # damaged, and now built again
            (self.releases / id).rename(unfinished_name(staging.folder))
        staging.release.rename(self.releases / id)
        flush_to_disk(self.releases)

    def point_to(self, id: str, record: Json) -> Path:
        """Point `latest` to the release `id` atomically, save the build's `record`, and return the release's folder."""
        self._link(id, record | {"id": id, "ended_ns": time.time_ns(), "stamps": _stamps_of(self.releases / id)})
        delete(part for staged in self.staging_root.glob("*") for part in self.abandoned(staged))
        delete([self.staging_root, *(figures for figures in self.figures.glob("*") if figures.name != id)])
        return self.releases / id

    def _link(self, id: str, record: Json) -> None:
        link = self.latest.with_name(".latest")
        link.unlink(missing_ok=True)
        link.symlink_to(Path("releases", id))
        # All that needs room is written first, so that a full disk cannot fail a build whose link has moved.
        with nullcontext(self._record) if stored(self._record) else replacing(self._record) as next_record:
            write_sealed(next_record, record)
            os.replace(link, self.latest)
            flush_to_disk(self.latest.parent)


class StoredOutput(OutputFolder):
    """An output folder in an object store, which can neither rename nor link.

    A release is written in its final place, and is whole once it has SHA256SUMS. `latest` is an object with its path.
    """

    def staging(self, id: str) -> StagedRelease:
        return replace(super().staging(id), release=self.releases / id)

    def has(self, id: str) -> bool:
        return (self.releases / id / CHECKSUMS).exists()

    def abandoned(self, staged: Path) -> list[Path]:
        release = self.releases / staged.name.partition(".")[0]
        return [staged] if self.has(release.name) or release == self.latest.resolve() else [release, staged]

    def require_replaceable(self, id: str) -> None:
        raise CorpusError(
            f"{self.releases / id} is damaged, and a store cannot replace a folder at once; restore it, or delete it "
            "and build with --fresh again"
        )

    def accept(self, staging: StagedRelease, id: str) -> None:
        """Do nothing, since the release is in place."""

    def _link(self, id: str, record: Json) -> None:
        latest = cast(StoredPath, self.latest)
        before, content = latest.bucket.version(latest.key), f"releases/{id}\n".encode()
        try:
            latest.write_bytes(content, {"e_tag": before.tag} if before else "create")
        except Conflict:  # which a repeated request gets too, if the answer to the first was lost
            latest.bucket.forget()
            if latest.read_link() != content.decode().strip():
                raise ResumableError(
                    f"{latest}: another build has moved it; build again to continue from that"
                ) from None
        write_sealed(self._record, record)


def pilot_came_last(recipe: Recipe) -> bool:
    """Tell whether the recipe's last successful build was a pilot."""
    full = OutputFolder.of(recipe).last_build().get("ended_ns", 0)
    pilot = OutputFolder.of(pilot_folders(recipe)).last_build().get("ended_ns", 0)
    return bool(pilot > full)


def last_built(recipe: Recipe) -> ReleaseFolder:
    """Open the release of the last build or pilot that succeeded. Raise `CorpusError` if there is none."""
    if not (latest := latest_release(pilot_folders(recipe) if pilot_came_last(recipe) else recipe)):
        raise CorpusError(f"{recipe.output_folder}: nothing has been built there; run `corpus build` first")
    return latest


def _stamps_of(folder: Path) -> dict[str, str | None]:
    return {name: stamp(folder / name) for name in files_under(folder)}
