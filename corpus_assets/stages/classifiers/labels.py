"""Gives each example the score that a classifier is to predict: a column of its own, or one that costly steps add."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.settings import suggestion
from corpus_assets.stages.classifiers.examples import Examples
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.cleaned_text import columns_of
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.steps import identity_of, run_once
from corpus_assets.stages.context import Context
from corpus_assets.steps.protocol import Operator

_DOCUMENTS_PER_TASK = 200  # about a minute of a transformer's work, which is all that a crash loses


class LabelsInfo(Info):
    columns: list[str]


class Labels(Entry[LabelsInfo]):
    kind = "labels"
    score = Column()  # NaN where the document has none, or a step removed it


def scores_of(context: Context, examples: Examples, steps: list[Operator], column: str) -> np.ndarray:
    """Run `steps` on the examples, unless that is stored, and return their values in `column`."""
    identities, size = list(map(identity_of, steps)), _DOCUMENTS_PER_TASK if steps else len(examples)
    tasks = [
        (
            context.store.entry(Labels, block.text.key, part.tolist(), identities, column),
            block,
            part,
            steps,
            column,
        )
        for block, rows in examples.parts()
        for part in np.split(rows, range(size, len(rows), size))
    ]
    context.run("Scoring examples", _label, [task for task in tasks if not task[0].ready()])
    known = {name for entry, *_ in tasks for name in entry.info.columns}
    if column not in known:
        raise CorpusError(f"classify.train.score: no example has {column!r}; {suggestion(column, known, 'columns')}")
    return np.concatenate([entry.score for entry, *_ in tasks])


def _label(entry: Labels, block: InputBlock, rows: np.ndarray, steps: list[Operator], column: str) -> None:
    text = block.text
    stored = columns_of(text, text.info.columns, text.info.count)
    columns = {name: values.take(rows).combine_chunks() for name, values in stored.items()}
    batch = run_once(steps, text.take(rows).strings(), columns)
    values = batch.columns.get(column, pa.nulls(len(rows)))
    try:
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):  # as CSV files hold numbers
            values = pc.utf8_trim_whitespace(values)
            values = pc.if_else(pc.equal(values, ""), None, values)
        scores = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise CorpusError(
            f"classify.train.score: {column!r} is not a number in {block.piece.spans[0].file.name} "
            f"({str(error)[:200]}); correct that value, or leave it blank"
        ) from None
    with entry.create() as draft:
        draft.append(score=np.where(batch.reasons == Reason.KEPT, scores, np.nan))
        found = [name for name, values in batch.columns.items() if values.null_count < len(values)]
        draft.info = LabelsInfo(columns=found + [name for name in text.info.available if name != column])
