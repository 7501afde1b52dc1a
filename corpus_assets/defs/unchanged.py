"""Keeps the figures that each asset reported for a release, and shows them again while that release is current.

They cannot be computed again: a build continues from the last release, whose heldouts are a new input.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import NamedTuple, Self

from corpus_assets.defs.asset import Work
from corpus_assets.defs.report import PROCESSED, Check, Report, Values
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.runtime.files import read_sealed, write_sealed

# These quote documents, even removed ones, so they stay in the work folder while the figures lie beside the releases.
_EXCERPTS = ("preview", "example pairs")


class _Figures(NamedTuple):
    """What one asset reported for one release."""

    partitions: int
    version: str
    values: Values
    by_partition: Mapping[int, Values]
    checks: Mapping[str, Values]

    @classmethod
    def read(cls, candidate: Candidate, work: Work) -> Self | None:
        if not (stored := read_sealed(_file(candidate, work))):
            return None
        figures = cls(*stored)
        release, excerpts = read_sealed(_excerpts_file(candidate, work)) or (None, {})
        return figures._replace(
            values={**figures.values, **(excerpts if release == candidate.id else {})},
            by_partition={int(key): own for key, own in figures.by_partition.items()},
        )

    def write(self, candidate: Candidate, work: Work) -> None:
        excerpts = _excerpts_among(self.values)
        write_sealed(_excerpts_file(candidate, work), [candidate.id, excerpts])
        numbers = {name: value for name, value in self.values.items() if name not in excerpts}
        write_sealed(_file(candidate, work), self._replace(values=numbers))

    def cover(self, partitions: int, keys: set[int]) -> bool:
        return self.partitions == partitions and (not self.by_partition or keys <= self.by_partition.keys())

    def report(self, release: str, keys: set[int]) -> Report:
        """Return the report of a run in these partitions that had nothing to do."""
        by_partition = {
            key: {**own, PROCESSED: 0} if PROCESSED in own else own
            for key, own in self.by_partition.items()
            if key in keys
        }
        checks = {name: Check(True, values) for name, values in self.checks.items()}
        return Report(self.version, {**self.values, "unchanged since": release}, by_partition, checks)


def _file(candidate: Candidate, work: Work) -> Path:
    return candidate.output.figures / candidate.id / f"{work.__name__}.json"


def _excerpts_file(candidate: Candidate, work: Work) -> Path:
    return candidate.build.recipe.work_folder / "reports" / f"{work.__name__}.excerpts.json"


def _excerpts_among(values: Values) -> Values:
    return {name: values[name] for name in _EXCERPTS if name in values}


def unless_released(work: Work) -> Work:
    """Wrap `work` so that, for an existing release, it reports the totals that it reported when that was built.

    The work is then skipped, unless the work folder has lost its results or the partitions have changed.
    """

    @wraps(work)
    def skipping(build: Build, keys: set[int]) -> Report:
        candidate, partitions = Candidate(build), build.recipe.partitions
        released = _Figures.read(candidate, work) if candidate.exists() else None
        if released and released.cover(partitions, keys) and candidate.has_work_results():
            return released.report(candidate.id, keys)
        report = work(build, keys)
        if build.raw.damaged.entries():  # the work may have found them, and they are part of the release's id
            candidate = Candidate(build)
            released = _Figures.read(candidate, work) if candidate.exists() else None
        if report.error or not candidate.is_identified():
            return report
        checks = {name: check.values for name, check in report.checks.items()}
        figures = released or _Figures(partitions, report.version, report.values, {}, checks)
        earlier = _Figures.read(candidate, work)  # other runs may have made the other partitions
        others = earlier.by_partition if earlier and earlier.partitions == partitions else {}
        values, by_partition = {**figures.values, **_excerpts_among(report.values)}, {**others, **report.by_partition}
        figures = figures._replace(partitions=partitions, values=values, by_partition=by_partition)
        figures.write(candidate, work)
        return replace(figures.report(candidate.id, keys), by_partition=report.by_partition) if released else report

    return skipping
