"""Checks that no uid or text occurs twice, and that the document kept for each near duplicate survived dedup."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import first_equal, positions_in
from corpus_assets.release.layout import DOCUMENTS, REMOVED, TRAIN
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import kept_tables, read_batches, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.shares import Share

_AFTER_DEDUP = ["over_budget", "repeated_lines", "substring_duplicate", "control_token", "empty", "joined"]
_AFTER_DEDUP += ["excluded", "heldout_relative"]  # by the last gate


def removed_after_dedup(manifest: Manifest) -> int:
    """Count the removed records that `check_distinctness` holds: those that may have survived dedup."""
    reasons = {*_AFTER_DEDUP, *(step.reason for step in manifest.corpus_steps)}
    return sum(count for reason, count in manifest.counts.removed.items() if reason in reasons)


def check_uids(folder: Path, share: Share) -> Findings:
    """Check that no uid of the share occurs twice among all records."""
    findings = Findings()
    with findings.reading("accounting", DOCUMENTS):
        distinct = all_distinct(share.keys([*kept_tables(folder), folder / REMOVED], "uid"))
        findings.expect(distinct, "accounting", DOCUMENTS, "a uid is used twice")
    return findings


def check_distinctness(folder: Path, manifest: Manifest, share: Share) -> Findings:
    """Check one share of the keys for repeated texts and wrongly removed near duplicates."""
    findings, dedup = Findings(), manifest.settings.get("dedup", {})
    with findings.reading("duplicates", REMOVED):
        if dedup.get("exact"):
            distinct = all_distinct(_digests(folder, manifest, share))
            findings.expect(distinct, "duplicates", DOCUMENTS, "two kept documents have the same text")
        if "near" in dedup:
            later_reasons = [*_AFTER_DEDUP, *(step.reason for step in manifest.corpus_steps)]
            _check_twins(findings, folder, "near_duplicate", dedup["near"].get("threshold", 0.8), later_reasons, share)
        for reason, (threshold, later_reasons) in _twinning_steps(manifest).items():
            _check_twins(findings, folder, reason, threshold, later_reasons, share)
    return findings


def _twinning_steps(manifest: Manifest) -> dict[str, tuple[float, list[str]]]:
    """Return, by the reason of each corpus step that names twins, its least similarity and the reasons that follow."""
    found: dict[str, tuple[float, list[str]]] = {}
    for position, step in enumerate(manifest.corpus_steps):
        if step.min_similarity is not None:
            later_reasons = [*_AFTER_DEDUP, *(later.reason for later in manifest.corpus_steps[position + 1 :])]
            threshold, later_reasons = found.get(step.reason, (step.min_similarity, later_reasons))  # if listed twice
            found[step.reason] = min(threshold, step.min_similarity), later_reasons
    return found


def all_distinct(keys: np.ndarray) -> bool:
    return bool((first_equal(keys) == np.arange(len(keys), dtype=np.int32)).all())


def _digests(folder: Path, manifest: Manifest, share: Share) -> np.ndarray:
    """Return the digests of the share's kept texts, counting equal frozen heldouts once."""
    if not (manifest.changes and manifest.changes.same_heldouts):
        return share.keys(kept_tables(folder), "digest")
    train, held_out = [], []  # frozen heldouts may be from a build without exact dedup
    for digests, splits in share.batches(kept_tables(folder), "digest", "split"):
        train.append(digests[splits == TRAIN])
        held_out.append(digests[splits != TRAIN])
    return np.concatenate([np.unique(np.concatenate(held_out), axis=0), *train])


def _check_twins(
    findings: Findings, folder: Path, reason: str, threshold: float, later_reasons: list[str], share: Share
) -> None:
    """Check that each duplicate with this reason reaches the threshold, and that the document kept for it survived."""
    noun = "a near duplicate" if reason == "near_duplicate" else f"a duplicate by {reason}"
    twins, survivors = [np.empty(0, np.int64)], [share.keys(kept_tables(folder), "uid")]
    for batch in read_batches(folder / REMOVED, ["uid", "reason", "kept_uid", "similarity"]):
        near = batch.filter(pc.equal(batch["reason"], reason))
        similar = (to_numpy(near["similarity"]) >= threshold).all()
        findings.expect(similar, "duplicates", REMOVED, f"{noun} is below the threshold")
        named = to_numpy(near["kept_uid"].fill_null(-1))
        later = to_numpy(batch["uid"].filter(pc.is_in(batch["reason"], pa.array(later_reasons))))
        twins.append(np.unique(named[share.holds(named)]))
        survivors.append(later[share.holds(later)])
    found = (positions_in(np.concatenate(survivors), np.concatenate(twins)) >= 0).all()
    findings.expect(found, "duplicates", REMOVED, f"the document kept for {noun} did not survive dedup")
