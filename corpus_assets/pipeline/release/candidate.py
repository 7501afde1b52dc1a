"""Takes the release that a build leads to through identifying, writing, verifying and linking as `latest`."""

from functools import cached_property
from pathlib import Path

from corpus_assets.heldouts.continuity import extended_release
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.assembly import assemble, facts_of
from corpus_assets.pipeline.release.binaries import PlannedOutput, plan_outputs, write_parts
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.release.text_index import write_text_index
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import (
    Counts,
    Identity,
)
from corpus_assets.release.verification import Verification
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.places import delete
from corpus_assets.stages.provenance.statistics import count_documents
from corpus_assets.stages.verify.verification import require_passed, verify


class Candidate:
    """The release that a build leads to, which may exist already or may be yet to be written."""

    def __init__(self, build: Build) -> None:
        self.build, self.output = build, OutputFolder.of(build.recipe)
        self._verification: Verification | None = None

    @cached_property
    def identity(self) -> Identity:
        """Derive the release's id and lineage from what it is built of, so that a repeated build gives the same id."""
        build, previous = self.build, self.build.continuation.previous
        content = build.raw.contents
        side_files = [(file.name, build.raw.checksums.known(file)) for file in build.inputs.side_files]
        extended = extended_release(build.recipe)
        extends = extended.id if extended else None
        damaged = [entry.as_json() for entry in build.raw.damaged.entries()]
        key = build.inputs.identity(
            build.lineage, [content, side_files, extends, *damaged, *build.classifiers.checksums()]
        )
        if previous and previous.manifest.build_key == key and self.output.holds(previous):
            same = previous.manifest
            return Identity(id=same.id, build_key=key, lineage=same.lineage, extends=same.extends)
        lineage = [*previous.manifest.lineage, previous.id] if previous else []
        borrowed = [build.decided_release.id] if build.recipe.pilot and build.decided_release else []
        id = f"{len(lineage) + 1:04d}-{fingerprint(key, lineage, *build.takedown.identity(), *borrowed)[:12]}"
        return Identity(id=id, build_key=key, lineage=lineage, extends=extends)

    @property
    def id(self) -> str:
        return self.identity.id

    def is_identified(self) -> bool:
        """Tell whether all that `identity` needs is known: every file's checksum, and every trained classifier."""
        raw = self.build.raw
        inputs_known = all(checksums for _, _, checksums in raw.contents)
        return (
            inputs_known
            and all(map(raw.checksums.known, self.build.inputs.side_files))
            and self.build.classifiers.are_ready()
        )

    def exists(self) -> bool:
        """Tell whether the output folder already has this release. Under --fresh, a damaged one does not count."""
        return self.is_identified() and self._released

    def has_work_results(self) -> bool:
        """Tell whether the work folder still has every entry that this release was built from."""
        return self.output.has_entries_of(self.id)

    @cached_property
    def _released(self) -> bool:
        folder = self.output.releases / self.id
        if not self.output.has(self.id):
            return False
        if self.output.untouched(folder):
            checked = Verification.model_validate_json((folder / release.VERIFICATION).read_bytes())
        else:
            checked = verify(self.build.context, folder)
        if self.build.fresh and not checked.passed:
            self.output.require_replaceable(self.id)
            return False
        self._verification = checked
        return True

    @cached_property
    def counts(self) -> Counts:
        return count_documents(facts_of(self.build))

    @cached_property
    def outputs(self) -> list[PlannedOutput]:
        return plan_outputs(self.build)

    def write(self, keys: set[int]) -> None:
        """Write the output files of the partitions `keys` into the staged release."""
        write_parts(self.build, self.outputs, self.output.staging(self.id), keys)

    def verified(self) -> Verification:
        """Complete and verify the release, unless it exists already, and return the results of its checks."""
        if not self.exists() and not self._verification:
            outputs, counts = self.outputs, self.counts
            self._verification = assemble(self.build, outputs, self.output.staging(self.id), self.identity, counts)
        assert self._verification
        return self._verification

    def release(self) -> Path:
        """Move the release into place, point `latest` to it and return its folder. Raise if it failed verification."""
        assert self._verification
        folder, cache = self.output.releases / self.id, self.build.context.store
        record = self.output.last_build() | {"inputs_stamp": self.build.inputs.stamp(self.build.lineage)}
        if existed := self.exists():
            remedy = "build once without append" if self.build.recipe.appends else "build with --fresh"
            require_passed(self._verification, folder, f"restore it, or {remedy}")
            if not self.has_work_results():
                write_text_index(self.build, self.id)
        else:
            staging = self.output.staging(self.id)
            if not self._verification.passed:
                delete([staging.release, staging.folder])
            require_passed(self._verification, "The new release", "it was discarded, and latest is as it was")
            write_text_index(self.build, self.id)
            self.output.accept(staging, self.id)
        if not existed or not self.has_work_results():
            record["built_ns"] = (folder / release.CHECKSUMS).stat().st_mtime_ns
            record["entries"] = [path.relative_to(cache.folder).as_posix() for path in cache.used if path.exists()]
            record["entries_of"] = self.id
        self.build.context.observer.checkpoint()
        return self.output.point_to(self.id, record)
