"""Describes the corpus between two passes over it: which documents are still kept, and where their text lies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.cleaned_text import COLUMNS, CleanedText, columns_of
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.ingest.columns import common_schema
from corpus_assets.steps.protocol import ROW

NO_LEADER = -1


class ChangesInfo(Info):
    """Sums up what a pass did to the documents that were kept before it."""

    edited: int = 0
    bytes_cut: int = 0  # with all of a document that its edit removes; negative if the text grew
    counts: dict[str, int] = {}  # the sums of its `_count_` columns
    columns: list[str] = []
    warnings: list[str] = []
    summary: list[dict[str, str | int]] = []  # what a step says of its lasting decision


class BlockChanges(Entry[ChangesInfo]):
    """Holds what a pass made of one block: the tables DETAILS and COLUMNS, and as its rows any new text."""

    kind = "changes"
    compressed = True
    # Per document, after a corpus step:
    removed, edited = Column(), Column()
    # Per document that a corpus step removed for a survivor: its row here, that document, and their similarity.
    twinned_row, twin, similarity = Column(), Column(), Column()
    # If new copies are removed: each edited document's digest, and whether more than its whitespace has changed.
    digest, digest_changed = Column(), Column()
    # Per file, after joining repositories:
    leader = Column(np.array(NO_LEADER, np.int32))  # the document that holds its text, unless that is itself
    repeats_path = Column(np.zeros((), bool))  # whether an earlier file of its repository has its path


ColumnEntry = CleanedText | BlockChanges


class Outcome(Entry[ChangesInfo]):
    """Holds each document's reason after a pass."""

    kind = "outcomes"
    reason = Column()
    length = Column()  # per document, if the pass is the one that counts tokens


class AppliedStep(NamedTuple):
    """Says where the results of one corpus step lie."""

    name: str
    outcome: Outcome
    changes: Mapping[int, BlockChanges]  # by the number of each block that it applies to


@dataclass(frozen=True)
class Survivors:
    """Names the entries that describe the corpus after dedup and any later passes. They need not be written yet."""

    corpus: Corpus
    duplicates: Duplicates
    verdicts: Duplicates | Outcome  # the last pass's
    texts: list[Entry]  # per block
    file_texts: list[Entry]  # the same, but where repositories are joined each file still has its own
    steps: tuple[AppliedStep, ...] = ()
    joined: Mapping[int, BlockChanges] = field(default_factory=dict)  # by number, the blocks whose files are joined
    token_counts: Outcome | None = None
    gates: tuple[Outcome, ...] = ()  # the passes that compared it with protected text

    @classmethod
    def of(cls, corpus: Corpus, duplicates: Duplicates) -> Self:
        """Return the corpus as exact and near dedup leave it."""
        texts: list[Entry] = [block.text for block in corpus.blocks]
        return cls(corpus, duplicates, duplicates, texts, texts)

    @property
    def reason(self) -> np.ndarray:
        return self.verdicts.reason

    def changes_to(self, number: int) -> list[BlockChanges]:
        """Return what each corpus step made of block `number`."""
        return [step.changes[number] for step in self.steps if number in step.changes]

    def were_edited(self, number: int, rows: np.ndarray) -> np.ndarray:
        """Tell which of these rows of block `number` a corpus step has edited."""
        edited = np.zeros(len(rows), bool)
        for changes in self.changes_to(number):
            edited |= changes.edited[rows]
        return edited

    def column_entries(self, number: int) -> list[ColumnEntry]:
        """Return the entries that hold the columns of block `number`: its cleaned text, and what steps added."""
        return [self.corpus.blocks[number].text, *(entry for entry in self.changes_to(number) if entry.info.columns)]

    def column_names(self) -> list[str]:
        """Return the names of the columns that sources keep and that steps have added."""
        names = [name for block in self.corpus.blocks for name in block.text.info.columns]
        return list(dict.fromkeys([*names, *(name for step in self.steps for name in step.outcome.info.columns)]))

    def column_schemas(self) -> Iterator[pa.Schema]:
        """Yield the schema of every stored table of columns. The types of one column may differ among them."""
        for number in range(len(self.corpus.blocks)):
            yield from (table.schema for entry in self.column_entries(number) for table in entry.tables(COLUMNS))

    def column_schema(self, names: list[str]) -> pa.Schema:
        """Return the types that hold all values of these columns."""
        return pa.schema(
            [field for field in common_schema(self.column_schemas() if names else []) if field.name in names]
        )

    def column_tables(self, number: int) -> Iterator[pa.Table]:
        """Return the columns of block `number` in one or more tables, each with the row numbers under ROW."""
        entries = self.column_entries(number)
        if len(entries) == 1:
            return entries[0].tables(COLUMNS)
        return iter(
            [
                merged_columns(
                    entries,
                    [name for entry in entries for name in entry.info.columns],
                    self.corpus.blocks[number].count,
                )
            ]
        )


def merged_columns(entries: list[ColumnEntry], names: list[str], count: int) -> pa.Table:
    """Return ROW and those of `names` that the entries have, for all `count` rows of their block."""
    columns = {ROW: np.arange(count)}
    for entry in entries:
        columns |= columns_of(entry, [name for name in entry.info.columns if name in names], count)
    return pa.table(columns)


class Pass(Protocol):
    """Goes over the survivors once, as a corpus step or the joining of repositories does."""

    @property
    def after(self) -> Survivors:
        """Return the corpus as this pass leaves it."""

    def ready(self) -> bool:
        """Tell whether its results are written."""

    def run(self) -> None:
        """Write its results. Those of the passes before it must be written."""
