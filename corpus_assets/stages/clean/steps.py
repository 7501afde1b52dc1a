"""Runs a piece's steps over its batches. Each step's changes are stored, and replayed until the step is edited."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.cleaned_text import rows_of
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.step_results import aligned, removals_in
from corpus_assets.stages.ingest.columns import as_column, concatenated
from corpus_assets.steps.protocol import COUNT, REMOVAL, RESERVED_COLUMNS, ROW, TEXT, Operator
from corpus_assets.steps.registry import spell_step

_CHANGES = "changes"


class StepResult(Entry[Info]):
    """Stores a step's changes as tables of ROW, REMOVAL, the new text (null if unchanged) and the columns it set."""

    kind = "steps"
    version = 2

    def changes_to(self, rows: np.ndarray) -> Iterator[pa.Table]:
        """Yield the step's changes to the sorted `rows`, in batches."""
        return rows_of(self, _CHANGES, rows)


@dataclass(frozen=True)
class Step:
    operator: Operator
    result: StepResult


def identity_of(operator: Operator) -> str:
    """Fingerprint a step's settings, version and ingredients."""
    return fingerprint(spell_step(operator), operator.version, operator.ingredients())


@dataclass
class Batch:
    """Holds documents as they pass through the steps. A removed document keeps its last text and columns."""

    first: int  # the first document's row in the piece
    texts: pa.Array
    columns: dict[str, pa.Array]
    reasons: np.ndarray
    details: np.ndarray
    edits: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)  # the sums of the steps' `COUNT` columns

    @property
    def rows(self) -> np.ndarray:
        return np.arange(self.first, self.first + len(self.texts))

    def live(self) -> pa.RecordBatch:
        """Return the next step's input: the documents that are neither removed nor empty."""
        whole = pa.record_batch({TEXT: self.texts, **self.columns, ROW: self.rows})
        live = (self.reasons == Reason.KEPT) & (pc.binary_length(self.texts).to_numpy() > 0)
        return whole if live.all() else whole.filter(live)

    def update(self, changes: pa.Table, name: str, reason: int) -> None:
        places = changes[ROW].to_numpy() - self.first
        removed = changes[REMOVAL].is_valid().to_numpy()
        self.reasons[places[removed]] = reason
        self.details[places[removed]] = changes[REMOVAL].drop_null().to_numpy()
        if len(edited := places[changes[TEXT].is_valid().to_numpy()]):
            mask = np.zeros(len(self.texts), bool)
            mask[edited] = True
            self.texts = pc.replace_with_mask(self.texts, pa.array(mask), changes[TEXT].drop_null().combine_chunks())
            self.edits[name] += len(edited)
        order = np.arange(len(self.texts))
        order[places] = len(self.texts) + np.arange(len(places))
        for column in changes.drop_columns([ROW, REMOVAL, TEXT]).column_names:
            if column.startswith(COUNT):
                self.counts[f"{name}.{column.removeprefix(COUNT)}"] += pc.sum(changes[column], min_count=0).as_py()
                continue
            before = pa.table({column: self.columns.get(column, pa.nulls(len(self.texts)))})
            self.columns[column] = concatenated([before, changes.select([column])])[0].take(order).combine_chunks()


Changes = Callable[[Batch], Iterator[pa.Table]]


@contextmanager
def open_steps(steps: Sequence[Step]) -> Iterator[Callable[[Batch], None]]:
    """Yield a function that runs all `steps` on a batch. It must be given the batches of one piece, in order."""
    with ExitStack() as stack:
        sources = [_replayed(step) if step.result.ready() else stack.enter_context(_recorded(step)) for step in steps]

        def run(batch: Batch) -> None:
            for position, (step, changes_to) in enumerate(zip(steps, sources, strict=True)):
                for changes in changes_to(batch):
                    batch.update(changes, step.operator.name, Reason.STEP + position)

        yield run


def run_once(operators: Sequence[Operator], texts: pa.Array, columns: dict[str, pa.Array]) -> Batch:
    """Run the operators on `texts` and return the resulting batch, without storing anything."""
    batch = Batch(0, texts, dict(columns), np.zeros(len(texts), np.uint8), np.full(len(texts), None, object))
    for position, operator in enumerate(operators):
        operator.ingredients()  # raises if a library is missing
        if len(given := batch.live()):
            batch.update(_changes(operator, given), operator.name, Reason.STEP + position)
    return batch


@contextmanager
def _recorded(step: Step) -> Iterator[Changes]:
    with step.result.create() as draft:

        def run(batch: Batch) -> Iterator[pa.Table]:
            if len(given := batch.live()) and len(changes := _changes(step.operator, given)):
                draft.append_table(_CHANGES, changes)
                yield changes

        yield run


def _replayed(step: Step) -> Changes:
    """Return a function that yields a batch's stored changes. Batch boundaries may differ from the recorded run's."""
    stored = step.result.tables(_CHANGES)
    held = next(stored, None)

    def replay(batch: Batch) -> Iterator[pa.Table]:
        nonlocal held
        while held is not None and (count := int(np.searchsorted(held[ROW], batch.first + len(batch.texts)))):
            yield held[:count]
            held = held[count:] if count < len(held) else next(stored, None)

    return replay


def _changes(operator: Operator, given: pa.RecordBatch) -> pa.Table:
    """Apply the operator, and return how its result differs from `given`, as a `StepResult` table."""
    result = aligned(operator.apply(given), given, f"steps: {operator.name}")
    present = result[ROW].is_valid()
    texts = result[TEXT].cast(pa.large_string()).fill_null("")
    edited = pc.and_(present, pc.not_equal(texts, given[TEXT]))
    changes = {
        ROW: given[ROW],
        REMOVAL: removals_in(result),
        # `if_else` would keep the bytes under its nulls, and they would be stored.
        TEXT: texts.take(pc.if_else(edited, np.arange(len(texts)), None)),
    }
    columns = {
        name: as_column(pc.if_else(present, result[name], given[name]) if _alike(result, given, name) else result[name])
        for name in result.schema.names
        if (name == MEDIA_TYPE or name not in RESERVED_COLUMNS) and not _unchanged(result, given, name, present)
    }
    table = pa.table(changes | columns)
    return table if columns else table.filter(pc.or_(edited, changes[REMOVAL].is_valid()))


def _alike(result: pa.RecordBatch, given: pa.RecordBatch, name: str) -> bool:
    return name in given.schema.names and result[name].type == given[name].type


def _unchanged(result: pa.RecordBatch, given: pa.RecordBatch, name: str, present: pa.Array) -> bool:
    return _alike(result, given, name) and result[name].filter(present).equals(given[name].filter(present))
