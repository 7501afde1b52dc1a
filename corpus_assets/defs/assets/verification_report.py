"""The asset `verification_report`."""

import dagster as dg

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.links import explorer_link
from corpus_assets.defs.report import Check, Report, first_rows
from corpus_assets.defs.totals import total_note
from corpus_assets.errors import VerificationError
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import REPORT
from corpus_assets.release.verification import Verification
from corpus_assets.stages.verify.checks import checks_for
from corpus_assets.stages.verify.verification import verify

_NOTHING_TO_CHECK = "This release has nothing for it to check, as a first release has no frozen heldouts"


def _checks(verification: Verification) -> dict[str, Check]:
    """Return the result of each check, by name. Dagster would show one without a result as skipped or failed."""
    return {
        name: Check(
            check.passed,
            {
                **first_rows("failures", [failure.as_json() for failure in check.failures], 100),
                "notes": "; ".join(check.notes) or ([] if check.covered else _NOTHING_TO_CHECK),
            },
        )
        for name, check in verification.checks.items()
    }


def _verify_latest(build: Build, keys: set[int]) -> Report:
    latest = ReleaseFolder.open(build.recipe.output_folder / "latest")
    return Report(latest.id, checks=_checks(verify(build.context, latest.folder)))


@corpus_asset(stages.verification_report, checks=checks_for, recheck=_verify_latest, gives_release=True)
def verification_report(build: Build, keys: set[int]) -> Report:
    """Completes the release, checks it from its written bytes, and moves `latest` to it if it passes."""
    candidate, observer = build.run(stages.verification_report, keys), build.context.observer
    verification = candidate.verified()
    checks = _checks(verification)
    try:
        folder = candidate.release()
    except VerificationError as error:
        return Report(candidate.id, checks=checks, error=error)
    manifest = ReleaseFolder.open(folder).manifest
    for warning in manifest.warnings:
        observer.warn(warning)
    counts = manifest.counts
    values = {
        **{f"{name} {manifest.unit}": split.tokens for name, split in counts.splits.items()},
        manifest.unit: counts.tokens,
        **total_note(counts),
        "report": explorer_link(build.recipe, manifest.id, REPORT),
        "documents": counts.documents,
        "records": counts.records,
        **{f"removed: {reason}": count for reason, count in counts.removed.items()},
        "warnings": [{"warning": warning} for warning in manifest.warnings],
        "release": dg.MetadataValue.path(str(folder)),
        **first_rows("shards", [shard.as_json() for shard in verification.shards], 2000),
    }
    return Report(candidate.id, values, checks=checks, release=folder)
