"""Checks the provenance's column `copies` against each source's `repeat`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_assets.release.layout import DOCUMENTS, MANIFEST, TRAIN
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import kept_tables, to_numpy
from corpus_assets.release.upgrade import read_upgraded
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.phases import planned_mixes

# The budget may end on documents with fewer copies. Each at least halves the tokens still owed, which fit an int32.
_MOST_WITH_FEWER_COPIES = 32


@dataclass
class _Tally:
    """Totals over the train documents of one source that has `repeat`."""

    repeat: float
    outside: int = 0  # documents with no copy, or with too many
    fewer: int = 0  # documents with fewer copies than the whole part of `repeat`
    once: int = 0  # tokens, counting each document once
    repeated: int = 0  # tokens, counting every copy
    longest: int = 0

    def add(self, copies: np.ndarray, lengths: np.ndarray) -> None:
        self.outside += int(np.count_nonzero((copies < 1) | (copies > math.ceil(self.repeat))))
        self.fewer += int(np.count_nonzero(copies < math.floor(self.repeat)))
        self.once += int(lengths.sum())
        self.repeated += int(lengths @ copies)
        self.longest = int(lengths.max(initial=self.longest))

    def follows(self, sampled: bool) -> bool:
        """Tell whether the copies agree with `repeat`. A source that the budget sampled need not keep the fraction."""
        if sampled or self.repeat < 1:
            return not self.outside and self.fewer <= _MOST_WITH_FEWER_COPIES
        return not self.outside + self.fewer and abs(self.repeated - self.repeat * self.once) <= self.longest


def check_repeats(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that only the train documents of sources with `repeat` have copies, and as many as it asks for."""
    sources = manifest.settings["sources"]
    repeats = {code: source["repeat"] for code, source in enumerate(sources) if "repeat" in source}
    # The check `phases` covers the copies of a planned mix. SQL may read what a release lacks, and is not run again.
    is_planned = bool(planned_mixes(manifest))
    tallies = {code: _Tally(times) for code, times in repeats.items() if not isinstance(times, str) and not is_planned}
    further, once = 0, True
    for file in kept_tables(folder):
        for batch in read_upgraded(file, ["source", "split", "length", "copies"]):
            codes, splits, lengths, copies = map(to_numpy, batch.columns)
            further += int(copies.sum(dtype=np.int64)) - len(copies)
            once &= bool((copies[~((splits == TRAIN) & (is_planned | np.isin(codes, list(repeats))))] == 1).all())
            for code, tally in tallies.items():
                in_source = (splits == TRAIN) & (codes == code)
                tally.add(copies[in_source], lengths[in_source].astype(np.int64))
    if not repeats and not manifest.counts.further_copies and once:
        return
    stated = manifest.counts.further_copies == further
    findings.expect(stated, "accounting", MANIFEST, "its count of copies differs from the provenance")
    findings.expect(
        once,
        "budget" if repeats or not is_planned else "phases",
        DOCUMENTS,
        "a heldout, or a document of a source without repeat, has copies",
    )
    budget = manifest.settings.get("budget")
    for code, tally in tallies.items():
        name = sources[code]["name"]
        follows = tally.follows(bool(budget and name in budget.get("sample", [name])))
        findings.expect(follows, "budget", DOCUMENTS, f"{name} is not repeated {tally.repeat:g} times")
