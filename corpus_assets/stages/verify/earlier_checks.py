"""Remembers what checking each token file found, so that a refresh need not read the files that it has linked."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import read_sealed, write_sealed


class EarlierChecks:
    """Holds the findings of the last release's parts, each under a fingerprint of the part's content and its rules.

    They stand in only for the parts whose files are `linked`. Their sums are compared with the new provenance as ever.
    """

    def __init__(self, file: Path, linked: Collection[str]) -> None:
        self._file, self.linked = file, linked
        self._earlier: dict[str, Any] = read_sealed(file) or {}
        self._now: dict[str, Any] = {}

    def recall(self, key: str) -> Findings | None:
        if key not in self._earlier:
            return None
        covered, balances = self._now[key] = self._earlier[key]
        return Findings(covered=set(covered), balances=list(map(tuple, balances)))

    def note(self, key: str, findings: Findings) -> None:
        """Keep a part's findings. Markers are checked document by document, so a part with some is always read."""
        if not (findings.failures or findings.notes or findings.marked):
            self._now[key] = [sorted(findings.covered), findings.balances]

    def save(self) -> None:
        write_sealed(self._file, self._now)
