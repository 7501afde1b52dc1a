"""Keeps a corpus step's decision in the release, so that a refresh applies the same one, even with no work folder."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import CorpusError
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import DECISIONS
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry, Store
from corpus_assets.stages.corpus_steps.deciding import Decided, Decision, store_decision
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.feature_protocol import FeatureStep
from corpus_assets.steps.protocol import ROW

_FILE = "decision.parquet"


class _Kept(Entry[Info]):
    """Holds the decision as the release will. An empty one has no file, so that the next build decides again."""

    kind = "decisions"


def has_lasting_decision(step: CorpusStep) -> bool:
    return isinstance(step, FeatureStep) and step.lasting_identity() is not None


class LastingDecision:
    """Takes a step's decision from the release `previous`, if one with its lasting identity is there, or else makes it.

    `made_of` is all else that the step's results depend on.
    """

    def __init__(self, store: Store, step: FeatureStep, previous: ReleaseFolder | None, made_of: list[Any]) -> None:
        self._store, self._step = store, step
        self.key = fingerprint(step.name, step.lasting_identity())
        self._name = f"{DECISIONS}/{self.key}.parquet"
        is_inherited = previous and any(entry.decision == self.key for entry in previous.manifest.corpus_steps)
        self._inherited = previous.folder / self._name if previous and is_inherited else None
        if self._inherited and not self._inherited.is_file():
            raise CorpusError(f"{self._inherited}: it is missing; restore it, or build with --fresh to decide anew")
        self.entry = store.entry(_Kept, *made_of, self._inherited and remembered_sha256(self._inherited))

    @property
    def is_made(self) -> bool:
        return (self.entry.path / _FILE).exists()

    def decision(self, decide: Callable[[], Decision]) -> Decision:
        """Return the decision for the workers. `decide` is called unless it is inherited or stored."""
        decision = None if self._inherited or (self.entry.ready() and self.is_made) else decide()
        if not self.entry.ready():
            with self.entry.create() as draft:
                self._write(draft.path / _FILE, decision)
        if decision is not None and not self.is_made:
            return decision
        # A new decision is read back too, so that the step gets the same types in every build.
        decided = self._store.entry(Decided, "lasting")
        store_decision(decided, self._step, self._table(), "decide")
        return Decision([decided])

    def _write(self, file: Path, decision: Decision | None) -> None:
        if self._inherited:
            shutil.copyfile(self._inherited, file)
        elif decision and decision.parts:
            table = decision.about(slice(0, 0))
            if ROW in table.column_names:
                raise CorpusError(f"corpus_steps: {self._step.name} cannot keep a decision with {ROW}; leave that out")
            if len(table):
                pq.write_table(table, file, compression="zstd")

    def _table(self) -> pa.Table:
        return pq.ParquetFile(self.entry.path / _FILE).read(use_threads=False)

    def summary(self, counts: Mapping[str, int]) -> list[dict[str, str | int]]:
        """Return the step's own table about the decision."""
        return self._step.summarize(self._table(), counts) if self.is_made else []

    def copy_to(self, release: Path) -> None:
        """Put the decision into the folder of a new release."""
        if self.is_made:
            (release / DECISIONS).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.entry.path / _FILE, release / self._name)
