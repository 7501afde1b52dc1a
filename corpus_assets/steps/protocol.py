"""Defines what a step is: its settings, and a function from a batch of documents to a batch of documents.

A batch has the column `text` (large_string, never null or empty) and every column that the source keeps or an earlier
step added. Batches vary in size, so a step must treat each document alone.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field, PrivateAttr

from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.settings import Section, Text

TEXT = "text"
ROW = "_row"  # tells documents apart, so that a step may leave some out of its result
REMOVAL = "_removal"  # where a step's result has it and it is not null, the document goes, with this as the detail
COUNT = "_count_"  # a column whose name starts so is not stored: the manifest has its sum, as `step.rest_of_name`
RESERVED_COLUMNS = (TEXT, ROW, REMOVAL, MEDIA_TYPE, "uid")


def _not_reserved(name: str) -> str:
    if name in (*RESERVED_COLUMNS, "source") or name.startswith(COUNT):
        raise ValueError(f"{name} is the name of a column of the build's own; choose another")
    return name


Columns = Mapping[str, Any]  # by name, anything that `pyarrow.array` takes
ColumnName = Annotated[Text, AfterValidator(_not_reserved)]
Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None  # a threshold, which null turns off


def with_columns(batch: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    """Return `batch` with these columns added, or put in the place of those of the same name."""
    return pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | dict(columns))


class BaseStep(Section):
    """Holds what every kind of step has. Its fields are its settings in the recipe, and its module's name its name."""

    version: ClassVar[int] = 1  # raise it when the same settings give another result
    _folder: Path = PrivateAttr(default=Path())

    def ingredients(self) -> Any:
        """Return plain data that changes when a model, list or code that the step reads does. It is fingerprinted."""
        return None

    @property
    def name(self) -> str:
        """Return the name that the manifest counts its edits under."""
        return type(self).__module__.rpartition(".")[2]

    @property
    def reason(self) -> str:
        """Return the reason that the provenance gives for a document that it removes."""
        return self.name

    def resolve(self, path: str) -> Path:
        """Resolve a path from the settings against the recipe's folder."""
        return self._folder / os.path.expanduser(path)

    def located_in(self, folder: Path) -> Self:
        """Return a copy whose paths start at `folder`."""
        located = self.model_copy()
        located._folder = folder
        return located


class Operator(BaseStep):
    """A step that treats each document alone."""

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return the batch with `text` edited, columns added, or documents left out or marked in `REMOVAL`."""
        raise NotImplementedError

    @property
    def speed(self) -> float:
        """Estimate how many bytes of text it takes in a CPU second, for `corpus plan`."""
        return 150e6


class Mapper(Operator):
    """A step that edits text."""

    def edit(self, texts: pa.Array) -> pa.Array:
        """Return the edited texts, one for each that was given."""
        raise NotImplementedError

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return with_columns(batch, {TEXT: self.edit(batch[TEXT])})


class Annotator(Operator):
    """A step that adds columns."""

    def measure(self, batch: pa.RecordBatch) -> Columns:
        """Return each new column, with one value for each document."""
        raise NotImplementedError

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return with_columns(batch, self.measure(batch))


class Rule(NamedTuple):
    """A document stays if this measure lies within the limits, or is null. Only None turns a limit off."""

    measure: str
    at_least: float | None = None
    at_most: float | None = None


class Filter(Annotator):
    """A step that removes documents by their measures. With `annotate` it adds those as columns instead."""

    annotate: bool = False
    """Adds the measures as columns, and removes nothing."""

    def rules(self) -> list[Rule]:
        """Return the rules. A document goes at the first that it breaks."""
        raise NotImplementedError

    def verdicts(self, measures: Columns) -> Columns:
        """Return `REMOVAL`, and the `COUNT` columns among `measures`."""
        counts = {name: values for name, values in measures.items() if name.startswith(COUNT)}
        return {REMOVAL: broken_rules(measures, self.rules()), **counts}

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        measures = self.measure(batch)
        return with_columns(batch, measures if self.annotate else self.verdicts(measures))


def broken_rules(measures: Columns, rules: list[Rule]) -> pa.Array:
    """Return for each document the first rule that it breaks, such as "words 12 < 50", or null."""
    table = pa.record_batch(dict(measures))
    broken, values, wordings = np.full(len(table), -1), np.zeros(len(table)), list[tuple[str, str]]()
    for rule in rules:
        column = table[rule.measure]
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        # A null becomes NaN, which breaks no rule.
        numbers = (column if numeric else column.cast(pa.float64())).to_numpy(zero_copy_only=False).astype(np.float64)
        for limit, beyond, sign in [(rule.at_least, np.less, "<"), (rule.at_most, np.greater, ">")]:
            if limit is not None:
                first = beyond(numbers, limit) & (broken < 0)
                broken[first], values[first] = len(wordings), numbers[first]
                wordings.append((rule.measure, f"{sign} {limit:.12g}"))
    if (kept := broken < 0).all():
        return pa.nulls(len(table), pa.string())
    names, limits = (
        pa.array(part, pa.string()).take(pa.array(broken, mask=kept)) for part in zip(*wordings, strict=True)
    )
    return pc.binary_join_element_wise(names, pc.round(pa.array(values, mask=kept), 4).cast(pa.string()), limits, " ")
