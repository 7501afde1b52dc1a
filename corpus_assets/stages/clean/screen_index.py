"""Indexes the items of benchmarks and older heldouts, so that decontamination finds the documents that contain one."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.coverage import GramIndex, index_grams
from corpus_assets.kernels.lexer import as_sets, lex, shingle
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.fields import as_label, missing_field
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.protocol import Records
from corpus_assets.readers.records import read_records
from corpus_assets.recipe.sources import SCREEN_NEEDS_TEXT, Screen
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.first_files import first_files
from corpus_assets.stages.ingest.file_access import require_unchanged, with_retries

GRAM_TOKENS = 8
# A field is also looked for alone, unless it is so short that honest text may repeat it: `return x + y`.
_LEAST_FIELD_GRAMS = 24
_BATCH_BYTES = 4_000_000

ScreenFiles = list[tuple[Screen, list[InputFile]]]


class ScreenCount(Info):
    items: int
    usable: int


class ScreensInfo(Info):
    screens: list[ScreenCount]


class ScreenIndex(Entry[ScreensInfo]):
    """Stores the n-gram index of the screened items, as the arrays of a `GramIndex`."""

    kind = "screens"
    origin = Column()  # per passage: its file's index among the files of all screens, and its row in that file

    def grams(self) -> GramIndex:
        return GramIndex(*map(self.mapped, GramIndex._fields))


def build_index(entry: ScreenIndex, screens: ScreenFiles) -> None:
    sets: list[Ragged] = []
    origins, thresholds, summary = [], [], []
    file_number = 0
    for number, (screen, files) in enumerate(screens):
        items = usable = 0
        for file in files:
            found, rows, count = with_retries(file, screen, partial(_read_items, file, screen))
            sets += found
            origins.append(np.stack([np.full(len(rows), file_number), rows], axis=1))
            thresholds.append(np.full(len(rows), screen.threshold))
            items, usable, file_number = items + count, usable + len(np.unique(rows)), file_number + 1
        if not usable:
            raise CorpusError(
                f"screen[{number}]: none of the {items:,} items in {screen.files[0]} has {GRAM_TOKENS} or more words "
                f"and marks in {', '.join(screen.fields)}, so nothing would be screened; correct files or fields"
            )
        summary.append(ScreenCount(items=items, usable=usable))
    origin = np.concatenate(origins)
    passages = Ragged.joined(sets)
    index = index_grams(passages, origin[:, 0] << 40 | origin[:, 1], np.concatenate(thresholds))
    with entry.create() as draft:
        draft.append(**index._asdict(), origin=origin)
        draft.info = ScreensInfo(screens=summary)


def _read_items(file: InputFile, screen: Screen) -> tuple[list[Ragged], np.ndarray, int]:
    """Return the n-gram sets of the file's passages, the row that each comes from, and the number of rows."""
    sets, rows, found, available = [], [np.empty(0, np.int64)], set(), []
    count = 0
    for records in read_records(Span(file), screen, list(screen.fields), _BATCH_BYTES):
        fields = [_field_text(records, field) for field in screen.fields]
        if records.problems:
            row, problem = min(records.problems.items())
            raise CorpusError(f"{file.name}: row {count + row} cannot be screened for: {problem}; repair it")
        whole = pc.binary_join_element_wise(*fields, pa.scalar("\n", pa.large_string()))
        passages = [(texts, 1) for texts in [whole, *first_files(file, records)]]
        for texts, least in passages + [(texts, _LEAST_FIELD_GRAMS) for texts in fields if len(fields) > 1]:
            grams = as_sets(shingle(lex(Ragged.from_strings(texts)), GRAM_TOKENS))
            usable = np.flatnonzero(grams.lengths >= least)
            sets.append(grams.take(usable))
            rows.append(usable + count)
        found |= set(records.columns)
        available, count = records.available, count + records.count
    require_unchanged(file, screen)
    if count and (missing := [field for field in screen.fields if field not in found]):
        raise missing_field(file.name, missing[0], available)
    origin = np.concatenate(rows)
    if not len(origin):
        return [], origin, count
    joined = Ragged.joined(sets)
    order = np.argsort(origin, kind="stable")
    return [joined.take(order)], origin[order], count


def _field_text(records: Records, field: str) -> pa.Array:
    """Return a field of each record as text. A list, such as a question's choices, becomes one line per item."""
    column = records.columns.get(field, [None] * records.count)
    values = column if isinstance(column, list) else column.to_pylist()
    if any(isinstance(value, list) and len(value) > 32 and set(map(type, value)) == {int} for value in values[:10]):
        raise CorpusError(f"screen: the field {field!r} holds numbers, and {SCREEN_NEEDS_TEXT}")
    joined = ["\n".join(map(str, value)) if isinstance(value, list) else value for value in values]
    return as_label(joined, field, records.problems).strings()
