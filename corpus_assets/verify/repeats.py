"""Checks the provenance's column `copies` against each source's `repeat`."""

import math
from pathlib import Path

import numpy as np

from corpus_assets.release.layout import DOCUMENTS, MANIFEST, TRAIN
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import kept_tables, read_column, read_copies
from corpus_assets.release.verification import Findings

# The budget may end on documents with fewer copies. Each at least halves what it still owes, an int32.
_MOST_WITH_FEWER_COPIES = 32


def check_repeats(findings: Findings, folder: Path, manifest: Manifest) -> None:
    files = kept_tables(folder)
    copies = read_copies(files)
    repeated = {code: source for code, source in enumerate(manifest.settings["sources"]) if "repeat" in source}
    if not repeated and not manifest.counts.further_copies and (copies == 1).all():
        return
    stated = manifest.counts.further_copies == copies.sum(dtype=np.int64) - len(copies)
    findings.expect(stated, "accounting", MANIFEST, "its count of copies is not that of the provenance")
    sources, lengths = read_column(files, "source"), read_column(files, "length")
    train = read_column(files, "split") == TRAIN
    once = (copies[~(train & np.isin(sources, list(repeated)))] == 1).all()
    findings.expect(once, "budget", DOCUMENTS, "a heldout, or a document of a source without repeat, has copies")
    budget = manifest.settings.get("budget")
    for code, source in repeated.items():
        own = train & (sources == code)
        sampled = bool(budget and source["name"] in budget.get("sample", [source["name"]]))
        follows = _follows(source["repeat"], copies[own], lengths[own].astype(np.int64), sampled)
        findings.expect(follows, "budget", DOCUMENTS, f"{source['name']} is not repeated {source['repeat']:g} times")


def _follows(repeat: float, copies: np.ndarray, lengths: np.ndarray, sampled: bool) -> bool:
    """Whether one source's train documents have the copies that `repeat` gives. A sample need not keep its fraction."""
    if not ((copies >= 1) & (copies <= math.ceil(repeat))).all():
        return False
    fewer = np.count_nonzero(copies < math.floor(repeat))
    if sampled or repeat < 1:
        return bool(fewer <= _MOST_WITH_FEWER_COPIES)
    return bool(not fewer and abs(lengths @ copies - repeat * lengths.sum()) <= lengths.max(initial=0))
