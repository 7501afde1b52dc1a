"""Evaluates a recipe's mixes and SQL `repeat` on the documents of one block. This runs on the workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.recipe.mix import MAX_REPEAT, MAX_STRATA, NO_VALUE, Division, Mix
from corpus_assets.recipe.where.conditions import Condition
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.evaluation import calculate, evaluate, spelling
from corpus_assets.stages.clean.verdicts import InputFields
from corpus_assets.stages.corpus_steps.survivors import ColumnEntry, merged_columns
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.mix.shares import Stratum
from corpus_assets.steps.corpus_protocol import TOKENS
from corpus_assets.steps.protocol import ROW, TEXT

NOT_ADMITTED = -1
_ROWS_WITHOUT_TEXT = 1 << 18
_LONGEST_NAME = 200


class Rule(NamedTuple):
    """Holds a mix with the parsed terms of its `where`."""

    mix: Mix
    conditions: tuple[Condition, ...]

    @property
    def names(self) -> list[str]:
        """Return the columns that it reads."""
        named = [name for condition in self.conditions for name in condition.names]
        return named + [division.by for division in self.mix.divisions()]


class BlockStrata(NamedTuple):
    strata: np.ndarray  # per rule and row: an index into that rule's `names`, or NOT_ADMITTED
    names: list[list[Stratum]]
    repeats: np.ndarray | None  # per row, if the source's `repeat` is SQL
    found: list[str]  # the input fields that some record has


@dataclass(frozen=True)
class BlockColumns:
    """Holds what a worker needs to read the columns `names` of one block."""

    block: InputBlock
    first: int  # the number of its first document
    lengths: np.ndarray  # per row, or 0 for one that takes no part
    names: list[str]
    text: Entry
    column_entries: list[ColumnEntry]
    duplicates: Duplicates
    fields: InputFields
    field_names: list[str]  # those of `names` that are looked for in the input records
    batch_bytes: int

    def batches(self) -> Iterator[pa.Table]:
        """Yield the rows that take part, with ROW and `names`. A column that the block lacks is null."""
        block = self.block
        stored = merged_columns(self.column_entries, self.names, block.count)
        columns = dict(zip(stored.column_names, stored.columns, strict=True))
        fields = self.fields.read(block.piece, self.field_names, block.records.count, self.batch_bytes)
        columns |= {name: values.take(block.text.record_rows()) for name, values in fields.items()}
        for first, last, texts in self._stretches():
            if len(rows := first + np.flatnonzero(self.lengths[first:last])):
                batch = {name: pa.nulls(len(rows)) for name in self.names}
                batch |= {name: column.take(rows) for name, column in columns.items()}
                batch |= {
                    name: self._built_in(name, rows)
                    for name in batch.keys() & {"source", "uid", TOKENS, "cluster_size"}
                }
                yield pa.table(batch | ({} if texts is None else {TEXT: texts.take(rows - first)}))

    def _stretches(self) -> Iterator[tuple[int, int, pa.Array | None]]:
        if TEXT in self.names and not self.block.pretokenized:
            for first, texts in self.text.batches(self.batch_bytes):
                yield first, first + len(texts), texts.strings()
        else:
            for first in range(0, self.block.count, _ROWS_WITHOUT_TEXT):
                yield first, first + _ROWS_WITHOUT_TEXT, None

    def _built_in(self, name: str, rows: np.ndarray) -> np.ndarray | pa.Array:
        if name == "source":
            return pa.repeat(self.block.piece.source.name, len(rows))
        if name == TOKENS:
            return self.lengths[rows]
        documents = self.first + rows
        return self.duplicates.uid[documents] if name == "uid" else self.duplicates.cluster_sizes(documents)


def classify_block(columns: BlockColumns, rules: list[Rule], repeat: Condition | None, seed: int) -> BlockStrata:
    """Find each document's stratum under each rule, and its number of copies under the expression `repeat`."""
    count, source = columns.block.count, columns.block.piece.source.name
    strata = np.full((len(rules), count), NOT_ADMITTED, np.int16)
    numbers: list[dict[Stratum, int]] = [{} for _ in rules]
    repeats = np.ones(count, np.int16) if repeat else None
    for batch in columns.batches():
        for place, rule in enumerate(rules):
            if len(admitted := _admitted(rule, batch)):
                strata[place, admitted[ROW].to_numpy()] = _divide(rule.mix, rule.mix.key, admitted, (), numbers[place])
        if repeat and repeats is not None:
            rows = batch[ROW].to_numpy()
            chances = scramble(columns.duplicates.uid[columns.first + rows], seed) / 2.0**64
            repeats[rows] = _copies(repeat, batch, f"repeat of source {source}", chances)
    found = columns.fields.info.found if columns.field_names else []
    return BlockStrata(strata, list(map(list, numbers)), repeats, found)


def _admitted(rule: Rule, batch: pa.Table) -> pa.Table:
    batch = batch.select(list(dict.fromkeys([ROW, *rule.names])))
    for condition in rule.conditions:
        if len(batch):
            batch = batch.filter(evaluate(condition, batch.select([ROW, *condition.names]), f"where of {rule.mix.key}"))
    return batch


def _divide(division: Division, key: str, batch: pa.Table, path: Stratum, numbers: dict[Stratum, int]) -> np.ndarray:
    """Return the number of each row's stratum below `path`. New strata are added to `numbers`."""
    column = batch[division.by].combine_chunks()
    if pa.types.is_nested(column.type):
        raise CorpusError(f"{key}: by names {division.by}, which holds lists or mappings; name a plain column")
    values = pc.unique(column)
    require_few_strata(key, len(values))
    places = pc.index_in(column, values).to_numpy() if len(values) > 1 else np.zeros(len(column), np.int32)
    names, nested = [NO_VALUE if name is None else name for name in map(spelling, values.to_pylist())], division.nested
    if max(map(len, names)) > _LONGEST_NAME:
        raise CorpusError(f"{key}: {division.by} has a value of over {_LONGEST_NAME} characters; name another in by")
    plain = [NOT_ADMITTED if name in nested else numbers.setdefault((*path, name), len(numbers)) for name in names]
    require_few_strata(key, len(numbers))
    strata = np.array(plain, np.int16)[places]
    for place, name in enumerate(names):
        if name in nested:
            strata[places == place] = _divide(nested[name], key, batch.filter(places == place), (*path, name), numbers)
    return strata


def require_few_strata(key: str, count: int) -> None:
    if count > MAX_STRATA:
        raise CorpusError(f"{key}: by gives over {MAX_STRATA:,} strata; name a column with fewer values")


def _copies(repeat: Condition, batch: pa.Table, key: str, chances: np.ndarray) -> np.ndarray:
    """Evaluate `repeat`. Null counts as 1, and a fraction is the chance of one more copy."""
    times = np.nan_to_num(calculate(repeat, batch.select([ROW, *repeat.names]), key), nan=1)
    if len(wrong := times[(times < 0) | (times > MAX_REPEAT)]):
        raise CorpusError(f"{key}: it gives {wrong[0]:g}; keep it from 0 to {MAX_REPEAT:,}, as LEAST and GREATEST do")
    return np.floor(times) + (chances < times % 1)
