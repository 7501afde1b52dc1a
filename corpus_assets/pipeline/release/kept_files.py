"""Links the unchanged files of the previous release into the new one, and tells the user how many those are."""

from pathlib import Path

import numpy as np

from corpus_assets.kernels.keys import positions_in
from corpus_assets.outputs.parts import Part, by_part
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import DOCUMENTS, read_checksums
from corpus_assets.release.tables import read_column
from corpus_assets.runtime.files import sha256_of, stamp
from corpus_assets.runtime.places import link
from corpus_assets.stages.clean.reasons import Reason


def link_parts(build: Build, parts: list[Part], staging: StagedRelease) -> None:
    """Link these unchanged parts into the staged release. One that is damaged gets no receipt, and so is written."""
    if not (parts and (previous := build.continuation.previous)):
        return
    files_of = by_part(read_checksums(previous.folder))
    stamps = OutputFolder.of(build.recipe).verified_stamps(previous.folder)
    tasks = [
        (
            previous.folder,
            staging.release,
            {name: (sha256, stamps.get(name)) for name, sha256 in files_of(part.file).items()},
        )
        for part in parts
    ]
    for number, damaged in build.context.as_done("Linking unchanged files", _link_intact, tasks):
        if damaged:
            build.context.observer.warn(f"{previous.folder / damaged} is missing or damaged, so it is written anew")
        else:
            staging.record(parts[number], files_of(parts[number].file))


def _link_intact(source: Path, target: Path, files: dict[str, tuple[str, str | None]]) -> str | None:
    """Link a part's files, or return the name of one that is damaged. Only one with a new stamp is read."""
    for name, (sha256, verified_stamp) in files.items():
        now = stamp(source / name)
        if not now or (now != verified_stamp and sha256_of(source / name) != sha256):
            return name
    for name in files:
        link(source / name, target, name)
    return None


def announce_appending(build: Build, place: str, parts: list[Part], obstacle: str | None) -> None:
    """Say what `append` does with the train files of the output at `place`, and warn if it saves little."""
    previous, observer = build.continuation.previous, build.context.observer
    if not (previous and (train := [part for part in parts if part.split == "train"])):
        return
    kept = sum(part.unchanged for part in train)
    trimmed = sum(part.trimmed and not part.unchanged for part in train)
    if kept:
        counts = f"{kept:,} train files of release {previous.id} stay, {trimmed:,} lose documents"
        observer.inform(f"append, in {place}: {counts}, and {len(train) - kept - trimmed:,} are new")
    else:
        cause = obstacle or f"each of those of release {previous.id} loses documents"
        observer.inform(f"append, in {place}: all train files are written anew, since {cause}")
    if obstacle or (kept and not trimmed):
        return
    recipe = build.recipe
    if kept <= trimmed and (recipe.budget or not all(phase.takes_all for phase in recipe.phases)):
        key = "budget" if recipe.budget else "phases"
        observer.warn(f"append saves little here, since {key} draws its documents anew whenever the inputs change")
    if not recipe.dedup.keep_released and (displaced := _displaced(build, previous)):
        observer.warn(
            f"{displaced:,} documents of release {previous.id} now give way to duplicates, so append writes their "
            "shards again; set dedup.keep_released to keep them instead"
        )


def _displaced(build: Build, previous: ReleaseFolder) -> int:
    """Count the previous release's documents that are now removed as duplicates."""
    duplicates = build.duplicates
    is_copy = np.isin(duplicates.reason[duplicates.removed], [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    copies = duplicates.uid[duplicates.removed[is_copy]]
    return int(np.count_nonzero(positions_in(copies, read_column([previous.folder / DOCUMENTS], "uid")) >= 0))
