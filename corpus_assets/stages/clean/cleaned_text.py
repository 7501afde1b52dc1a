"""Defines how a cleaned piece is stored. Every record has a row, whose text is empty if a step removed it."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import look_up
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.ingest.columns import concatenated
from corpus_assets.steps.protocol import ROW

KEY_KINDS = ("text", "solution", "parent", "read")  # each has a <kind>_digest and a <kind>_chars column
ROW_COLUMNS = ["reason", "content", "labels", "has_id", "group"]  # those with a value for each row
ROW_COLUMNS += [f"{kind}_{measure}" for kind in KEY_KINDS for measure in ("digest", "chars")]
# The entry's tables. DETAILS (ROW, detail) and COLUMNS (ROW and the documents' columns) are sorted by row.
DETAILS, COLUMNS, GROUP_NAMES = "details", "columns", "groups"
MEMBERS = "members"  # the archive member's name for each run in `member_runs`
PATHS = "paths"  # ROW and path, for `repositories`
_NO_DIGEST, _NO_CHARS = np.zeros(2, np.uint64), np.zeros((), np.uint32)


class CleanedInfo(Info):
    count: int
    bytes: int = 0  # as read
    records: list[int] = []  # per span
    reasons: dict[int, int] = {}  # by code, the number of rows
    skipped: dict[str, int] = {}  # by cause, the number of skipped records
    edits: dict[str, int] = {}  # by step, the documents that it changed
    counts: dict[str, int] = {}  # what the steps counted, as `step.name`
    columns: list[str] = []  # the names in the table COLUMNS
    found: list[str] = []  # the wanted fields that some record has
    available: list[str] = []  # the fields that the records have, for messages
    omitted_calls: int = 0  # the tool calls that the chat template did not show
    chats_with_omitted_calls: int = 0


class CleanedText(Entry[CleanedInfo]):
    """Stores a cleaned piece: each document's UTF-8 bytes or token ids, its reason and its digests."""

    kind = "text"
    version = 5
    compressed = True
    reason = Column()  # for a removal by a step: Reason.STEP plus the step's position among the piece's steps
    # For the uid: a hash of the document as read, and one of its id or else of the fields that relate it to others.
    content, labels = Column(), Column(np.zeros((), np.uint64))
    has_id = Column(np.zeros((), bool))
    group = Column(np.zeros((), np.int64))  # the group key that is the same in every source
    # Digests and lengths are taken with whitespace collapsed.
    text_digest, text_chars = Column(), Column()
    solution_digest, solution_chars = Column(_NO_DIGEST), Column(_NO_CHARS)
    parent_digest, parent_chars = Column(_NO_DIGEST), Column(_NO_CHARS)
    read_digest, read_chars = Column(_NO_DIGEST), Column(_NO_CHARS)  # of the text as read, where a step changed it

    def record_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the number that each of these rows has among all records of the piece."""
        return (self.mapped("record") if self.has("record") else np.arange(self.info.count))[rows]

    def rows_of(self, name: str, rows: np.ndarray) -> Iterator[pa.Table]:
        return rows_of(self, name, rows)

    def details(self, rows: np.ndarray, *others: Entry) -> np.ndarray:
        """Return why each of the sorted `rows` is unreadable, or which rule it broke here or in `others`, or None."""
        return with_details(np.full(len(rows), None, object), rows, (self, *others))

    def member_runs(self) -> np.ndarray:
        """Return the first row, the length and the name's hash of each run of records from one archive member."""
        return self.mapped("member_runs") if self.has("member_runs") else np.empty((0, 3), np.int64)

    def members(self, rows: np.ndarray) -> pa.Array:
        """Return the name of the archive member that each row comes from, or null."""
        if not len(runs := self.member_runs()):
            return pa.nulls(len(rows), pa.string())
        numbers = np.searchsorted(runs[:, 0], rows, "right") - 1
        outside = (numbers < 0) | (rows >= runs[numbers, 0] + runs[numbers, 1])
        return pa.concat_tables(self.tables(MEMBERS))["name"].combine_chunks().take(pa.array(numbers, mask=outside))

    def paths(self, rows: np.ndarray) -> pa.Array:
        """Return the path in its repository of each of the sorted `rows`, or nulls if the source has no paths."""
        tables = list(self.rows_of(PATHS, rows))
        return pa.concat_tables(tables)["path"].combine_chunks() if tables else pa.nulls(len(rows), pa.large_string())

    def group_names(self, keys: np.ndarray) -> pa.Array:
        if not (tables := list(self.tables(GROUP_NAMES))):
            return pa.nulls(len(keys), pa.string())
        known = pa.concat_tables(tables).combine_chunks()
        return known["name"].take(pc.index_in(keys, known["key"].combine_chunks())).combine_chunks().cast(pa.string())


def counts_of(reasons: np.ndarray) -> dict[int, int]:
    """Count the rows that have each reason."""
    return {code: count for code, count in enumerate(np.bincount(reasons).tolist()) if count}


def rows_of(entry: Entry, name: str, rows: np.ndarray) -> Iterator[pa.Table]:
    """Yield, in batches, the part of the entry's table `name` that belongs to the sorted `rows`."""
    for table in filter(len, entry.tables(name)) if len(rows) else ():
        if table[ROW][0].as_py() > rows[-1]:
            return
        if table[ROW][-1].as_py() >= rows[0]:
            yield table.filter(look_up(rows, table[ROW].to_numpy())[0])


def with_details(details: np.ndarray, rows: np.ndarray, entries: Iterable[Entry]) -> np.ndarray:
    """Write into `details` what the entries say about the sorted `rows`, and return it."""
    for entry in entries:
        for table in rows_of(entry, DETAILS, rows):
            details[np.searchsorted(rows, table[ROW])] = table["detail"].to_numpy()
    return details


def columns_of(entry: Entry, names: list[str], count: int) -> dict[str, pa.ChunkedArray]:
    """Read `names` from the entry's table COLUMNS, each with a value or null for all `count` rows of the block."""
    if not names:
        return {}
    blank = pa.table({ROW: pa.array([], pa.int64())} | {name: pa.nulls(0) for name in names})
    stored = (
        part.select([name for name in blank.column_names if name in part.column_names])
        for part in entry.tables(COLUMNS)
    )
    table = concatenated([blank, *stored])
    if len(table) == count:  # the table is sorted by row
        return {name: table[name] for name in names}
    places = pc.index_in(np.arange(count), table[ROW].combine_chunks())
    return {name: table[name].take(places) for name in names}
