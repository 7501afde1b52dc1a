"""Checks the provenance of the files that `repositories` joined into larger documents."""

from pathlib import Path

import pyarrow.compute as pc

from corpus_assets.release.layout import REMOVED
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.shares import KeptDocuments, Share


def check_joins(folder: Path, manifest: Manifest, share: Share) -> Findings:
    """Check that each file removed as `joined` names a kept document of the same repository."""
    findings = Findings()
    if "joined" not in manifest.counts.removed:
        return findings
    with findings.reading("accounting", REMOVED):
        kept = KeptDocuments(folder, share, ["group_key"])
        joining = [code for code, source in enumerate(manifest.settings["sources"]) if "repositories" in source]
        for batch in read_batches(folder / REMOVED, ["source", "reason", "kept_uid", "group_key"]):
            # The records that a source's `join` took name no document.
            files = batch.filter((pc.field("reason") == "joined") & pc.field("kept_uid").is_valid())
            unnamed = batch.filter((pc.field("reason") == "joined") & pc.field("kept_uid").is_null())
            named = not set(joining) & set(unnamed["source"].unique().to_pylist())
            files = files.filter(share.holds(to_numpy(files["kept_uid"])))
            uids, groups = to_numpy(files["kept_uid"]), to_numpy(files["group_key"])
            rows = kept.find(uids)
            sound = (kept.uids[rows] == uids) & (kept.columns["group_key"][rows] == groups)
            problem = "a joined file names no kept document of its repository"
            findings.expect(named and sound.all(), "accounting", REMOVED, problem)
    return findings
