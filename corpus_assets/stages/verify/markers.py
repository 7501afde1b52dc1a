"""Checks that the control ids inside a document are markers that the manifest lists for its source."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from corpus_assets.kernels.keys import look_up
from corpus_assets.release.manifest import FramingIds, Manifest
from corpus_assets.release.tables import kept_tables, read_batches, to_numpy
from corpus_assets.release.verification import Findings


def note_markers(findings: Findings, file: str, framing: FramingIds, ids: np.ndarray, uids: np.ndarray) -> None:
    """Record which documents hold markers, and fail for any control id that is no source's marker.

    `ids` are the control ids found inside documents, and `uids` gives the document of each.
    """
    by_sources = defaultdict(list)
    for id in np.unique(ids).tolist():
        by_sources[tuple(name for name, markers in framing.markers.items() if id in markers)].append(id)
    findings.expect(not by_sources.pop((), None), "control_ids", file, "a control id occurs inside a document")
    findings.marked += [
        (file, sources, np.unique(uids[np.isin(ids, marker_ids)])) for sources, marker_ids in by_sources.items()
    ]


def check_marked_sources(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that each document that `note_markers` recorded belongs to a source that uses those markers."""
    for sources in sorted({sources for _, sources, _ in findings.marked}):
        permitted = [source.code for source in manifest.counts.sources if source.name in sources]
        holders = [(file, uids) for file, allowed_in, uids in findings.marked if allowed_in == sources]
        marked, foreign = np.concatenate([uids for _, uids in holders]), [np.empty(0, np.int64)]
        marked.sort()
        for table in kept_tables(folder):
            for batch in read_batches(table, ["uid", "source"]):
                others = np.sort(to_numpy(batch["uid"])[~np.isin(to_numpy(batch["source"]), permitted)])
                foreign.append(others[look_up(marked, others)[0]])
        wrong = np.concatenate(foreign)
        for file, uids in holders:
            problem = "a document holds a marker of another source"
            findings.expect(not np.isin(uids, wrong).any(), "control_ids", file, problem)
