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
from corpus_assets.stages.corpus_steps.batches import BlockReader, RowRun
from corpus_assets.stages.corpus_steps.deciding import Decision, rows_about
from corpus_assets.stages.corpus_steps.survivors import BlockChanges, ChangesInfo
from corpus_assets.stages.ingest.columns import as_column
from corpus_assets.steps.corpus_protocol import BUILT_IN_COLUMNS, CorpusStep
from corpus_assets.steps.feature_protocol import SIMILARITY, TWIN, FeatureStep
from corpus_assets.steps.protocol import COUNT, REMOVAL, RESERVED_COLUMNS, ROW, TEXT, with_columns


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
            for row_run in reader.row_runs():
                result, rows, seen = self._result(row_run.batch, decision), row_run.rows, row_run.seen
                is_kept, details = kept[rows][seen], removals_in(result)
                removed, edited = np.zeros((2, rows.stop - rows.start), bool)
                removed[seen] = np.asarray(details.is_valid()) & is_kept
                edited[seen] = self._edited(result, row_run.batch)
                if len(
                    explained := np.flatnonzero(removed[seen] & np.asarray(pc.not_equal(details.fill_null(""), "")))
                ):
                    table = pa.table({ROW: rows.start + seen[explained], "detail": details.take(explained)})
                    draft.append_table(DETAILS, table)
                if isinstance(self.step, FeatureStep) and TWIN in result.schema.names:
                    twinned = result.filter(removed[seen])
                    twins, similarity = np.asarray(twinned[TWIN], np.int32), np.asarray(twinned[SIMILARITY], float)
                    draft.append(twinned_row=rows.start + seen[removed[seen]], twin=twins, similarity=similarity)
                    result = result.drop_columns([TWIN, SIMILARITY])
                self._store_columns(draft, totals, row_run, result, is_kept)
                if self.edits:
                    removed |= self._store_texts(draft, totals, row_run, result, edited, reader.reasons[rows])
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
        result = aligned(result, batch, f"corpus_steps: {self.step.name}.apply", has_text=self.edits)
        if REMOVAL in result.schema.names and result[REMOVAL].type != pa.bool_():
            marks = result[REMOVAL].cast(pa.string())
            return with_columns(result, {REMOVAL: pc.if_else(pc.equal(marks, ""), None, marks)})  # "" is no mark
        return result

    def _edited(self, result: pa.RecordBatch, given: pa.RecordBatch) -> np.ndarray:
        """Tell which documents have another text in `result`. Raise if the step has not declared that it edits."""
        if TEXT not in result.schema.names:
            return np.zeros(len(given), bool)
        if TEXT not in given.schema.names:
            raise CorpusError(f"corpus_steps: {self.step.name} gave a text; set `edits = True` in its class")
        texts = result[TEXT].cast(pa.large_string()).fill_null("")
        edited = np.asarray(pc.and_(result[ROW].is_valid(), pc.not_equal(texts, given[TEXT])))
        if edited.any() and not self.edits:
            raise CorpusError(f"corpus_steps: {self.step.name} changed a text; set `edits = True` in its class")
        return edited

    def _store_columns(
        self, draft: Draft, totals: _Totals, row_run: RowRun, result: pa.RecordBatch, is_kept: np.ndarray
    ) -> None:
        added = {}
        for name in result.schema.names:
            if name.startswith(COUNT):
                if not (pa.types.is_integer(result[name].type) or result[name].type == pa.bool_()):
                    raise CorpusError(f"corpus_steps: {self.step.name} must give {name} as integers or booleans")
                totals.counts[name.removeprefix(COUNT)] += pc.sum(result[name].filter(is_kept), min_count=0).as_py()
            elif name not in (REMOVAL, ROW, TEXT) and not _is_passed_on(name, result, row_run.batch):
                if name in (*self.existing_columns, *BUILT_IN_COLUMNS, *RESERVED_COLUMNS):
                    raise CorpusError(
                        f"corpus_steps: {self.step.name} adds the column {name!r}, which documents have already; "
                        "a corpus step changes no column, so give it another name"
                    )
                added[name] = as_column(result[name])
        if added:
            draft.append_table(COLUMNS, pa.table({ROW: row_run.rows.start + row_run.seen} | added))
            totals.columns |= dict.fromkeys(added)

    def _store_texts(
        self,
        draft: Draft,
        totals: _Totals,
        row_run: RowRun,
        result: pa.RecordBatch,
        edited: np.ndarray,
        reasons: np.ndarray,
    ) -> np.ndarray:
        """Append the rows' text after the edit, empty for removed documents. Tell which the edit has left blank."""
        assert row_run.texts is not None
        rows, kept = np.flatnonzero(edited), reasons == Reason.KEPT
        new = Ragged.from_strings(result[TEXT].cast(pa.large_string()).filter(edited[row_run.seen]))
        normalized, characters = squeeze(new)
        blank = np.zeros(len(edited), bool)
        blank[rows] = characters == 0
        wanted = np.isin(reasons, [Reason.KEPT, Reason.STILL_HELD_OUT, Reason.JOINED]) & ~blank
        texts = row_run.texts.replaced(rows, new).emptied(~wanted)
        draft.append_rows(texts)
        totals.edited += int(np.count_nonzero(edited & kept))
        totals.bytes_cut += int((row_run.texts.lengths - texts.lengths)[kept].sum())
        if self.stores_digests:
            after = digests(normalized)
            before = digests(squeeze(row_run.texts.take(rows))[0])
            draft.append(digest=after, digest_changed=(after != before).any(axis=1))
        return blank & kept


def _is_passed_on(name: str, result: pa.RecordBatch, given: pa.RecordBatch) -> bool:
    """Tell whether a column of the result is one that the step was given, with the same values in any type."""
    if name not in given.schema.names:
        return False
    present = result[ROW].is_valid()
    before = given[name].filter(present)
    try:
        after = (result[name] if result[name].type == before.type else result[name].cast(before.type)).filter(present)
    except pa.ArrowException:
        return False
    if pa.types.is_floating(before.type):
        return np.array_equal(np.asarray(before), np.asarray(after), equal_nan=True)
    return bool(after.equals(before))
