"""Runs every check on a release's folder."""

from collections import Counter
from pathlib import Path, PurePosixPath

from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.outputs.registry import outputs_of
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import (
    Manifest,
    PartEntry,
)
from corpus_assets.release.verification import CheckResult, Failure, Findings, ShardResult, Verification
from corpus_assets.runtime.files import files_under, sha256_of
from corpus_assets.runtime.runner import Runner, Task, call
from corpus_assets.runtime.terminal_text import printable
from corpus_assets.stages.verify.checks import CHECKS, OPTIONAL_CHECKS
from corpus_assets.stages.verify.contents import check_contents
from corpus_assets.stages.verify.deep import DEEP_CHECKS, check_deep
from corpus_assets.stages.verify.distinctness import check_distinctness, check_uids, removed_after_dedup
from corpus_assets.stages.verify.earlier_checks import EarlierChecks
from corpus_assets.stages.verify.joins import check_joins
from corpus_assets.stages.verify.loader import check_loader
from corpus_assets.stages.verify.loss_masks import check_mask_counts
from corpus_assets.stages.verify.markers import check_marked_sources
from corpus_assets.stages.verify.part_tasks import tasks_by_part
from corpus_assets.stages.verify.phases import check_phases
from corpus_assets.stages.verify.shares import Share, shares_of
from corpus_assets.stages.verify.tables import check_tables
from corpus_assets.stages.verify.text_files import check_text_provenance
from corpus_assets.stages.verify.token_files import check_output

_HASHED_BYTES_PER_TASK = 32_000_000
_FAILURES_SHOWN = 10


def verify(
    runner: Runner,
    folder: Path,
    checksums: dict[str, str] | None = None,
    deep: bool = False,
    earlier: EarlierChecks | None = None,
) -> Verification:
    """Run every check on a release's folder, and return the results as `verification.json` holds them.

    A staged release has no SHA256SUMS yet, so its caller passes `checksums`. `deep` adds the checks that read the text.
    With `earlier`, files that were checked as part of the previous release are not read again.
    """
    findings = Findings()
    if checksums is None:
        checksums = {}
        with findings.reading("checksums", release.CHECKSUMS):
            checksums = release.read_checksums(folder)
            findings.expect(checksums, "checksums", release.CHECKSUMS, "it is empty")
    # Tools that copy a release leave hidden files of their own, such as .gitattributes.
    present = [name for name in files_under(folder) if name != release.CHECKSUMS and "/." not in f"/{name}"]
    for name in sorted(set(present) ^ set(checksums)) if checksums else []:
        findings.expect(
            False, "checksums", name, "it is missing" if name in checksums else "SHA256SUMS does not list it"
        )
    listed = [name for name in present if name in checksums and not (earlier and name in earlier.linked)]
    batches = batched_by_weight([(folder / name).stat().st_size for name in listed], _HASHED_BYTES_PER_TASK)
    tasks: list[Task] = [(_check_sums, folder, {name: checksums[name] for name in listed[batch]}) for batch in batches]

    parts: list[PartEntry] = []
    part_tasks: dict[str, Task] = {}
    with findings.reading("structure", release.MANIFEST):
        manifest = Manifest.read(folder / release.MANIFEST)
        shares = record_shares = [Share(0, 1)]
        with findings.reading("structure", release.DOCUMENTS):
            # Each share reads the tables again, and only one check holds every record. Most of a crawl's are removed.
            shares = shares_of(folder, runner.sizes, removed_after_dedup(manifest))
            record_shares = shares_of(folder, runner.sizes, sum(manifest.counts.removed.values()))
        tasks += [(check_uids, folder, share) for share in record_shares]
        tasks = _content_tasks(folder, manifest, checksums, shares) + tasks
        for file, key, task in tasks_by_part(folder, manifest, checksums, bool(earlier)):
            if earlier and file in earlier.linked and (recalled := earlier.recall(key)):
                findings.add(recalled)
            else:
                part_tasks[key] = task
        parts = [part for output in manifest.outputs for part in output.parts]
        for name, checksum in manifest.frozen_files.items():
            findings.expect(
                checksums.get(name) == checksum, "continuity", name, "it differs from the previous release's"
            )
    results = runner.run("Verifying", call, [*tasks, *part_tasks.values()])
    for result in results:
        findings.add(result)
    if earlier:
        for key, result in zip(part_tasks, results[len(tasks) :], strict=True):
            earlier.note(key, result)
    if findings.marked:
        with findings.reading("control_ids", release.DOCUMENTS):
            check_marked_sources(findings, folder, manifest)
    balances: Counter[tuple[str, str, str]] = Counter()
    for check, name, summed, amount in findings.balances:
        balances[check, name, summed] += amount
    for (check, name, summed), balance in balances.items():
        findings.expect(balance % 2**32 == 0, check, name, f"its {summed} are not those that the provenance records")
    if deep:
        findings.add(check_deep(runner, folder))
    checks = CHECKS | {name: promise for name, promise in OPTIONAL_CHECKS.items() if name in findings.covered}
    return _report(findings, parts, checks | DEEP_CHECKS if deep else checks)


def _content_tasks(folder: Path, manifest: Manifest, checksums: dict[str, str], shares: list[Share]) -> list[Task]:
    """List the tasks that check the outputs and the provenance. Refuse a path that leads out of the release."""
    for output in manifest.outputs:
        for name in [output.path, output.order or "", *(part.file for part in output.parts)]:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise CorpusError(f"the path {name} leads out of the release")
    outputs = outputs_of(manifest)
    tasks: list[Task] = [(check_output, folder, format, output, checksums) for format, output in outputs]
    tasks += [(check_tables, folder, manifest), (check_phases, folder, manifest)]
    for check in (check_contents, check_distinctness, check_joins, check_text_provenance):
        tasks += [(check, folder, manifest, share) for share in shares]
    if manifest.loss_tokens:
        tasks.append((check_mask_counts, folder, manifest))
    return [*tasks, (check_loader, folder, manifest)]


def _check_sums(folder: Path, checksums: dict[str, str]) -> Findings:
    findings = Findings()
    for name, checksum in checksums.items():
        with findings.reading("checksums", name):
            findings.expect(
                sha256_of(folder / name) == checksum, "checksums", name, "its SHA-256 is not the listed one"
            )
    return findings


def _report(findings: Findings, parts: list[PartEntry], promises: dict[str, str]) -> Verification:
    """Group the findings by check. A failure under a name that `promises` lacks counts against `structure`."""
    listed = [
        (check, file, problem) if check in promises else ("structure", file, f"{problem} (check {check})")
        for check, file, problem in findings.failures
    ]
    checks = {}
    for name, promise in promises.items():
        failures = [Failure(file=file, problem=problem) for check, file, problem in listed if check == name]
        notes = [note for check, note in findings.notes if check == name]
        covered = name in findings.covered or bool(failures)
        checks[name] = CheckResult(
            promise=promise, passed=not failures, covered=covered, failures=failures, notes=notes
        )
    failed = {file.partition(".")[0] for _, file, _ in findings.failures}
    shards = [
        ShardResult(file=part.file, tokens=part.tokens, passed=part.file.partition(".")[0] not in failed)
        for part in parts
    ]
    return Verification(passed=not findings.failures, checks=checks, shards=shards)


def require_passed(verification: Verification, folder: Path | str, remedy: str) -> None:
    """Raise `VerificationError`, with the first few failures and `remedy`, if any check failed."""
    lines = [
        f"  {failure.file}: {failure.problem} [{name}: {check.promise}]"
        for name, check in verification.checks.items()
        for failure in check.failures
    ]
    if lines:
        shown = lines[:_FAILURES_SHOWN]
        if len(lines) > _FAILURES_SHOWN:
            shown.append(f"  and {len(lines) - _FAILURES_SHOWN} more")
        raise VerificationError("\n".join(map(printable, [f"{folder} failed verification; {remedy}", *shown])))
