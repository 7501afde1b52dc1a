"""Applies a corpus step's decision to one block, and stores the columns, removals and edits that result."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.store import Draft
from corpus_assets.stages.clean.cleaned_text import COLUMNS, DETAILS
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.step_results import aligned, removals_in
from corpus_assets.stages.corpus_steps.batches import BlockReader, Stretch
from corpus_assets.stages.corpus_steps.deciding import Decision, rows_about
from corpus_assets.stages.corpus_steps.survivors import BlockChanges, ChangesInfo
from corpus_assets.stages.ingest.columns import as_column
from corpus_assets.steps.corpus_protocol import BUILT_IN_COLUMNS, CorpusStep
from corpus_assets.steps.protocol import COUNT, REMOVAL, RESERVED_COLUMNS, ROW, TEXT


@dataclass
class _Totals:
    edited: int = 0
    bytes_cut: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    columns: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True)
class Application:
    """Holds a step with its decision, ready to be applied on the workers."""

    step: CorpusStep
    decision: Decision
    edits: bool
    stores_digests: bool
    existing_columns: list[str]

    def write(self, entry: BlockChanges, reader: BlockReader) -> None:
        """Write what the step makes of one block. Only the documents that were kept can be removed, or are counted."""
        totals, kept = _Totals(), reader.reasons == Reason.KEPT
        decision = self.decision.about(reader.documents) if self.decision.parts else None
        with entry.create() as draft:
            for stretch in reader.stretches():
                result, rows, seen = self._result(stretch.batch, decision), stretch.rows, stretch.seen
                is_kept, details = kept[rows][seen], removals_in(result)
                removed, edited = np.zeros((2, rows.stop - rows.start), bool)
                removed[seen] = np.asarray(details.is_valid()) & is_kept
                edited[seen] = self._edited(result, stretch.batch)
                if len(
                    explained := np.flatnonzero(removed[seen] & np.asarray(pc.not_equal(details.fill_null(""), "")))
                ):
                    table = pa.table({ROW: rows.start + seen[explained], "detail": details.take(explained)})
                    draft.append_table(DETAILS, table)
                self._store_columns(draft, totals, stretch, result, is_kept)
                if self.edits:
                    removed |= self._store_texts(draft, totals, stretch, result, edited, reader.reasons[rows])
                draft.append(removed=removed, edited=edited)
            draft.info = ChangesInfo(
                edited=totals.edited, bytes_cut=totals.bytes_cut, counts=totals.counts, columns=list(totals.columns)
            )

    def _result(self, batch: pa.RecordBatch, decision: pa.Table | None) -> pa.RecordBatch:
        if decision is None or not len(batch):
            return batch
        decision = rows_about(decision, slice(batch[ROW][0].as_py(), batch[ROW][-1].as_py() + 1))
        with self.step.loaded() as loaded:
            result = loaded.apply(batch, decision)
        return aligned(result, batch, f"corpus_steps: {self.step.name}")

    def _edited(self, result: pa.RecordBatch, given: pa.RecordBatch) -> np.ndarray:
        if TEXT not in given.schema.names:
            return np.zeros(len(given), bool)
        texts = result[TEXT].cast(pa.large_string()).fill_null("")
        edited = np.asarray(pc.and_(result[ROW].is_valid(), pc.not_equal(texts, given[TEXT])))
        if edited.any() and not self.edits:
            raise CorpusError(f"corpus_steps: {self.step.name} changed a text; set `edits = True` in its class")
        return edited

    def _store_columns(
        self, draft: Draft, totals: _Totals, stretch: Stretch, result: pa.RecordBatch, is_kept: np.ndarray
    ) -> None:
        added = {}
        for name in result.schema.names:
            if name.startswith(COUNT):
                totals.counts[name.removeprefix(COUNT)] += pc.sum(result[name].filter(is_kept), min_count=0).as_py()
            elif name != REMOVAL and name not in stretch.batch.schema.names:
                if name in (*self.existing_columns, *BUILT_IN_COLUMNS, *RESERVED_COLUMNS):
                    raise CorpusError(
                        f"corpus_steps: {self.step.name} adds the column {name!r}, which documents have already; "
                        "a corpus step can only add new ones"
                    )
                added[name] = as_column(result[name])
        if added:
            draft.append_table(COLUMNS, pa.table({ROW: stretch.rows.start + stretch.seen} | added))
            totals.columns |= dict.fromkeys(added)

    def _store_texts(
        self,
        draft: Draft,
        totals: _Totals,
        stretch: Stretch,
        result: pa.RecordBatch,
        edited: np.ndarray,
        reasons: np.ndarray,
    ) -> np.ndarray:
        """Store the text of the documents that a later step may see. Tell which kept ones the edit has left blank."""
        assert stretch.texts is not None
        rows, kept = np.flatnonzero(edited), reasons == Reason.KEPT
        new = Ragged.from_strings(result[TEXT].cast(pa.large_string()).filter(edited[stretch.seen]))
        normalized, characters = squeeze(new)
        blank = np.zeros(len(edited), bool)
        blank[rows] = characters == 0
        wanted = np.isin(reasons, [Reason.KEPT, Reason.STILL_HELD_OUT, Reason.JOINED]) & ~blank
        texts = stretch.texts.replaced(rows, new).emptied(~wanted)
        draft.append_rows(texts)
        totals.edited += int(np.count_nonzero(edited & kept))
        totals.bytes_cut += int((stretch.texts.lengths - texts.lengths)[kept].sum())
        if self.stores_digests:
            after = digests(normalized)
            before = digests(squeeze(stretch.texts.take(rows))[0])
            draft.append(digest=after, digest_changed=(after != before).any(axis=1))
        return blank & kept
