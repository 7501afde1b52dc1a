"""Links the unchanged files of the previous release into the new one."""

from pathlib import Path

from corpus_assets.outputs.parts import Part, by_part
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.release.layout import read_checksums
from corpus_assets.runtime.files import sha256_of, stamp
from corpus_assets.runtime.places import link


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
        link(source / name, target, name, source.parent.name == "releases")  # a copy elsewhere may get overwritten
    return None
