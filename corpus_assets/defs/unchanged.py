"""Skips an asset's work when the release that it leads to exists already, with the results that it was made from.

Fingerprints alone would not do that: a build continues from the last release, whose heldouts are a new input.
"""

from functools import wraps

from corpus_assets.defs.asset import Work
from corpus_assets.defs.report import PROCESSED, Check, Report
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.runtime.files import read_sealed, write_sealed


def unless_released(work: Work) -> Work:
    """Wrap `work` so that, for an existing release, it returns the report that it made for that release."""

    @wraps(work)
    def skipping(build: Build, keys: set[int]) -> Report:
        candidate, file = Candidate(build), build.recipe.work_folder / "reports" / f"{work.__name__}.json"
        if candidate.exists() and candidate.has_work_results():
            unchanged = {"unchanged since": candidate.id}
            made_for, version, values, by_partition, checks = read_sealed(file) or (None, "", {}, {}, {})
            if made_for != [candidate.id, build.recipe.partitions]:
                return Report(candidate.id, unchanged)
            shown = {
                int(key): figures | {PROCESSED: 0} if PROCESSED in figures else figures
                for key, figures in by_partition.items()
                if int(key) in keys
            }
            passed = {name: Check(True, figures) for name, figures in checks.items()}
            return Report(version, values | unchanged, shown, passed)
        report = work(build, keys)
        if not report.error and candidate.is_identified():
            checks = {name: check.values for name, check in report.checks.items()}
            write_sealed(
                file,
                [[candidate.id, build.recipe.partitions], report.version, report.values, report.by_partition, checks],
            )
        return report

    return skipping
