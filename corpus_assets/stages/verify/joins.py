"""Checks the provenance of the files and records that were joined into larger documents."""

from pathlib import Path

import pyarrow.compute as pc

from corpus_assets.release.layout import DOCUMENTS, EXCLUDED, REMOVED
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.scans import scan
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


def check_excluded_records(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that no record which `exclude` names by uid was merged by its source's `join` into a kept document."""
    joining = [code for code, source in enumerate(manifest.settings["sources"]) if "join" in source]
    if not (joining and (folder / EXCLUDED).exists()):
        return
    import polars as pl

    remembered, blank = scan(folder / EXCLUDED), bytes(16)
    textless = remembered.filter("named", pl.col("entry").str.starts_with("uid "), text_digest=blank).select("uid")
    place = ["uid", "source", "file", "row"]
    kept = scan(folder / DOCUMENTS).select(*place, reason=pl.lit("kept"))
    removed = scan(folder / REMOVED).select(*place, "reason")
    records = pl.concat([kept, removed]).filter(pl.col("source").is_in(joining)).sort("source", "file", "row")
    is_named = pl.col("uid").is_in(textless.collect()["uid"].implode()) & (pl.col("reason") == "excluded")
    in_run = is_named | pl.col("reason").is_in(["joined", "empty", "unreadable"])
    first_of_run = pl.when(~in_run).then("reason").forward_fill().over("source", "file")
    leaked = records.filter(is_named & (first_of_run == "kept")).head(1).collect()["uid"].to_list()
    problem = f"the text of excluded {leaked[0]} is joined into a kept document" if leaked else ""
    findings.expect(not problem, "excluded_text", REMOVED, problem)
