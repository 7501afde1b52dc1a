"""Reads chosen documents' text and columns: from the work folder, and from the inputs where that lacks them.

The work folder has the cleaned text of all that passed the steps, each step's edits, and every record's columns.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from corpus_assets.commands.inspect.column_values import plain_rows
from corpus_assets.commands.inspect.input_records import InputRecords
from corpus_assets.commands.inspect.stored_build import StoredBuild
from corpus_assets.commands.inspect.withheld import WITHHELD, Withheld
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import look_up
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.pipeline.release.text_index import IndexedBlock
from corpus_assets.readers.files import Span
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.stages.clean.cleaned_text import COLUMNS, CleanedText, rows_of
from corpus_assets.stages.clean.steps import StepResult
from corpus_assets.stages.corpus_steps.survivors import BlockChanges
from corpus_assets.steps.protocol import ROW, TEXT
from corpus_assets.tokenizer.vocabulary import Vocabulary

_MATCHED_KEYS = ("text", "read", "solution")  # what exact dedup compares


class Origin(NamedTuple):
    """Identifies a document and the input record that it came from."""

    uid: int
    source: int
    file: str
    row: int
    kept: bool


@dataclass
class DocumentContent:
    """Holds a document's text and columns. A text is None if it is unavailable or was not requested.

    Token ids are decoded, or written as numbers if there is no tokenizer.
    """

    cleaned: str | None = None  # as it is in the release, or as it was when the document was removed
    as_read: str | None = None
    columns: Json = field(default_factory=dict)  # with values that JSON can hold
    note: str | None = None  # why something is missing
    edits: list[tuple[str, str]] = field(default_factory=list)  # with `as_read`: each step that changed it, and to what
    compared: str | None = None  # as dedup saw it, before corpus steps and joining
    digests: dict[str, bytes] = field(default_factory=dict)  # by kind of key, those that exact dedup compared
    is_cut: bool = False  # whether `cleaned` is only the text's start
    withheld: bool = False  # whether it is excluded, so that nothing else is filled in

    @property
    def text(self) -> str | None:
        return self.as_read if self.cleaned is None else self.cleaned


class _Lacking(NamedTuple):
    """Locates a document whose record must be read from its input file."""

    origin: Origin
    span: Span | None = None  # None if only the provenance's file and row are known
    row: int = 0  # among the span's records
    unedited: bool = False


class DocumentTexts:
    """Reads documents' text from the work folder, and from the inputs where that lacks it.

    Without a recipe, it opens no input. It never returns the text or the columns of an excluded document.
    """

    def __init__(self, recipe: Recipe | None, opened: ReleaseFolder) -> None:
        self._release, self.stored, self.withheld = opened, StoredBuild(recipe, opened), Withheld(recipe, opened)
        self._inputs = recipe and InputRecords(recipe, opened, self.stored.index.sources if self.stored.index else None)

    def read(self, origins: list[Origin], as_read: bool) -> dict[int, DocumentContent]:
        """Return the documents' contents by uid. With `as_read`, also fetch each text as it was before any edit."""
        uids = np.array([origin.uid for origin in origins], np.int64)
        hidden = set(uids[np.isin(uids, self.withheld.uids())].tolist())
        contents = self._read([origin for origin in origins if origin.uid not in hidden], as_read)
        return contents | {uid: DocumentContent(note=WITHHELD, withheld=True) for uid in hidden}

    def _read(self, origins: list[Origin], as_read: bool) -> dict[int, DocumentContent]:
        contents = {origin.uid: DocumentContent() for origin in origins}
        lacking: dict[int, _Lacking] = {origin.uid: _Lacking(origin) for origin in origins}
        for block, block_origins in self._by_block(origins):
            try:
                found = list(self._from_block(block, block_origins, contents, as_read))
            except OSError:  # the entry is gone
                continue
            lacking |= {missing.origin.uid: missing for missing in found}
        for missing in lacking.values():
            if missing.span is None and contents[missing.origin.uid].cleaned is None:
                note = "the work folder no longer has this build, so this is the record as read, before any step"
                contents[missing.origin.uid].note = note
        due = [
            missing
            for uid, missing in lacking.items()
            if contents[uid].cleaned is None or (as_read and missing.span and contents[uid].as_read is None)
        ]
        self._from_inputs(due, contents)
        return contents

    def _by_block(self, origins: list[Origin]) -> Iterator[tuple[IndexedBlock, dict[int, Origin]]]:
        """Yield each block that holds some of these documents, with those documents by their row in it."""
        by_uid = {origin.uid: origin for origin in origins}
        with suppress(OSError):  # the build is gone
            for block, rows, uids in self.stored.locate(np.array(list(by_uid))) if origins else ():
                yield block, {row: by_uid[uid] for row, uid in zip(rows.tolist(), uids.tolist(), strict=True)}

    def _from_block(
        self, block: IndexedBlock, origins: dict[int, Origin], contents: dict[int, DocumentContent], as_read: bool
    ) -> Iterator[_Lacking]:
        """Fill in `contents` from one block of the work folder, and yield each document's position in its input."""
        text, rows = self.stored.entry(CleanedText, block.text), np.array(list(origins))
        cleaned = text.take(rows)
        records = self.stored.numbered_text(block).record_rows()
        is_numbered, numbered = look_up(records, rows)
        final = cleaned
        if block.final_text:  # only a kept document's is used, and each of those has a number
            final = self.stored.entry(BlockChanges, block.final_text).take(np.searchsorted(records, rows) * is_numbered)
        columns: dict[int, Json] = defaultdict(dict)
        for values in (values for table in text.rows_of(COLUMNS, rows) for values in plain_rows(table)):
            columns[values.pop(ROW)].update(values)
        for entry in (self.stored.entry(BlockChanges, key) for key in block.corpus_steps):
            for values in (values for table in rows_of(entry, COLUMNS, numbered) for values in plain_rows(table)):
                columns[int(records[values.pop(ROW)])].update(values)
        edits = self._edits(block, rows if as_read else rows[cleaned.lengths == 0])
        edited, starts = text.read_digest[rows].any(axis=1), offsets_from(block.records)
        for place, (row, origin) in enumerate(origins.items()):
            content = contents[origin.uid]
            last_edit = edits[row][-1][1] if row in edits else None
            cleaned_text = self._spelled(cleaned[place], block.pretokenized) if len(cleaned[place]) else last_edit
            if origin.kept and content.cleaned is None:
                content.cleaned = self._spelled(final[place], block.pretokenized) if block.final_text else cleaned_text
            elif not origin.kept:
                content.cleaned = cleaned_text
            content.compared = cleaned_text or content.compared
            content.digests |= {
                kind: getattr(text, f"{kind}_digest")[row].tobytes()
                for kind in _MATCHED_KEYS
                if getattr(text, f"{kind}_chars")[row]
            }
            if block.spans:
                content.columns, content.as_read = columns.get(row, {}), None if edited[place] else cleaned_text
                content.edits = edits.get(row, []) if as_read else []
                span = int(np.searchsorted(starts, row, "right")) - 1
                # The unpacked copy of a file does not outlast the build, so such a file is read from its start.
                part, number = block.spans[span].part, row - int(starts[span])
                in_member = origin.row >= 0 and origin.file != block.spans[span].file.name
                if (part and part.copy) or in_member:
                    yield _Lacking(origin, Span(block.spans[span].file), origin.row, not edited[place])
                else:
                    yield _Lacking(origin, block.spans[span], number, not edited[place])

    def _edits(self, block: IndexedBlock, rows: np.ndarray) -> dict[int, list[tuple[str, str]]]:
        """Return the name and output of each step that edited a document, by row. `rows` must be sorted."""
        edits: dict[int, list[tuple[str, str]]] = {}
        for name, key in zip_longest(block.step_names, block.steps, fillvalue="a step") if len(rows) else ():
            for table in self.stored.entry(StepResult, key).changes_to(rows):
                changed = table.select([ROW, TEXT]).drop_null()
                for row, text in zip(changed[ROW].to_pylist(), changed[TEXT].to_pylist(), strict=True):
                    edits.setdefault(row, []).append((name, text))
        return edits

    def _from_inputs(self, due: Iterable[_Lacking], contents: dict[int, DocumentContent]) -> None:
        spans: dict[tuple[int, str, Span | None], dict[int, _Lacking]] = defaultdict(dict)
        for missing in due:
            spans[missing.origin.source, missing.origin.file, missing.span][
                missing.row if missing.span else missing.origin.row
            ] = missing
        for (source, file, span), wanted in spans.items():
            try:
                if not self._inputs:
                    raise CorpusError("only the input file has it; give the recipe instead of the release")
                for row, payload, columns in self._inputs.read(source, file, span, sorted(wanted)):
                    content = contents[wanted[row].origin.uid]
                    content.as_read = self._spelled(payload, payload.dtype != np.uint8)
                    content.columns = content.columns or columns
                    if wanted[row].unedited and content.cleaned is None:
                        content.cleaned = content.as_read
            except CorpusError as error:
                for missing in wanted.values():
                    contents[missing.origin.uid].note = f"the text as read cannot be shown: {error}"

    def _spelled(self, payload: np.ndarray, pretokenized: bool) -> str:
        if not pretokenized:
            return payload.tobytes().decode(errors="replace")
        if self._vocabulary:
            return self._vocabulary.tokenizer.decode(payload.tolist(), skip_special_tokens=False)
        return " ".join(map(str, payload.tolist()))

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        return Vocabulary.read(self._release.folder / "tokenizer") if self._release.manifest.tokenizer else None
