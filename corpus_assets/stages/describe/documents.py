"""The two tables that account for every input record, and the one for carried heldouts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.formats import release
from corpus_assets.formats.provenance import digest_array, read_batches, write_table
from corpus_assets.kernels.keys import look_up
from corpus_assets.stages.families.joining import NO_FAMILY
from corpus_assets.stages.reasons import Reason, is_removal
from corpus_assets.stages.split.selection import Tokenized
from corpus_assets.store.cache import Entry

_STRETCH = 1 << 17
Columns = dict[str, Any]


class Ledger:
    """Reads the facts of chosen documents from the stages' entries, a stretch of a block at a time."""

    def __init__(self, data: Tokenized, selection: Entry, reason_names: list[str]) -> None:
        self.data, self.corpus, self.selection = data, data.corpus, selection
        self._reason_names = pa.array(reason_names)
        self._file_names = pa.array([rows.file.name for rows in self.corpus.files], pa.string())
        self._file_sources = np.array([rows.code for rows in self.corpus.files], np.int16)

    def stretches(self, frozen: bool = False) -> Iterator[tuple[int, slice]]:
        for number, (block, rows) in enumerate(self.corpus.ranges()):
            if (block.piece is None) == frozen:
                for start in range(rows.start, rows.stop, _STRETCH):
                    yield number, slice(start, min(start + _STRETCH, rows.stop))

    def local(self, number: int, documents: np.ndarray, name: str, blank: np.ndarray) -> np.ndarray:
        """A column of the block's text entry, or `blank` in each row if it has none."""
        text = self.corpus.blocks[number].text
        if text.has(name):
            return text.mapped(name)[documents - self.corpus.offsets[number]]
        return np.zeros((len(documents), *blank.shape), blank.dtype)

    def origin(self, documents: np.ndarray) -> Columns:
        files, rows = self.corpus.locate(documents)
        return {"source": self._file_sources[files], "file": self._file_names.take(files), "row": rows}

    def identity(self, number: int, documents: np.ndarray) -> Columns:
        return {
            "uid": self.data.fates.mapped("uid")[documents],
            "family": self.data.families.mapped("family")[documents],
            "group_key": self.local(number, documents, "group", np.zeros((), np.int64)),
        }

    def facts(self, number: int, documents: np.ndarray) -> Columns:
        rows = documents - self.corpus.offsets[number]
        sizes = self.data.texts[number].lengths(rows).astype(np.int32) * (not self.corpus.blocks[number].pretokenized)
        checksums = self.data.tokens[number].mapped("checksum")[rows]
        truncated, places = look_up(self.selection.mapped("truncated"), documents)
        sizes[truncated] = self.selection.mapped("truncated_bytes")[places]
        checksums[truncated] = self.selection.mapped("truncated_checksum")[places]
        return self.identity(number, documents) | {
            "split": self.selection.mapped("split")[documents],
            "length": self.selection.mapped("length")[documents],
            "truncated": truncated,
            "bytes": sizes,
            "digest": self.corpus.blocks[number].text.mapped("text_digest")[rows],
            "checksum": checksums,
        }

    def fate(self, documents: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Each document's reason, its twin's uid (or -1), and their similarity (or NaN)."""
        fates = self.data.fates
        has_twin, places = look_up(fates.mapped("copy"), documents)
        twins, similarity = np.full(len(documents), -1, np.int64), np.full(len(documents), np.nan)
        twins[has_twin] = fates.mapped("uid")[fates.mapped("twin")[places]]
        similarity[has_twin] = fates.mapped("similarity")[places]
        return self._reason_names.take(self.selection.mapped("reason")[documents]), twins, similarity


def write_documents(folder: Path, data: Tokenized, selection: Entry, names: list[str], heldouts: Path | None) -> None:
    ledger = Ledger(data, selection, names)
    parts = [ledger.facts(number, np.arange(rows.start, rows.stop)) for number, rows in ledger.stretches(frozen=True)]
    frozen = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}
    records = data.fates.load("record")
    by_record = np.argsort(records)

    def kept() -> Iterator[Columns]:
        for number, rows in ledger.stretches():
            documents = rows.start + np.flatnonzero(~is_removal(selection.mapped("reason")[rows]))
            facts = ledger.facts(number, documents)
            held_out, places = look_up(records[by_record], documents)
            for name, values in frozen.items():
                facts[name][held_out] = values[by_record[places]]
            yield ledger.origin(documents) | facts | {"digest": digest_array(facts["digest"])}

    write_table(folder, release.DOCUMENTS, kept())
    carried = np.flatnonzero((records < 0) & (selection.mapped("reason")[: len(records)] == Reason.KEPT))
    if heldouts and len(carried):
        stored = pa.concat_tables(read_batches(heldouts, ["file", "row"]))
        stored = stored.take(data.corpus.frozen_column("stored_row", np.int64)[carried])
        origin = {"source": data.corpus.frozen_column("source", np.int16)[carried], "file": stored["file"]}
        facts = {name: values[carried] for name, values in frozen.items()}
        write_table(
            folder, release.CARRIED, [origin | facts | {"row": stored["row"], "digest": digest_array(facts["digest"])}]
        )


def write_removed(
    folder: Path, data: Tokenized, selection: Entry, names: list[str], screen: Entry | None, screen_files: list[str]
) -> None:
    ledger = Ledger(data, selection, names)

    def details(number: int, documents: np.ndarray) -> pa.Array:
        block, rows = data.corpus.blocks[number], documents - data.corpus.offsets[number]
        texts = np.full(len(rows), None, object)
        unreadable, places = look_up(block.text.load("problem_row"), rows)
        texts[unreadable] = np.array(block.text.info["problems"], object)[block.text.load("problem")[places]]
        if screen and block.marks.has("matched_row"):
            matched, places = look_up(block.marks.load("matched_row"), rows)
            items = screen.mapped("origin")[block.marks.load("passage")[places]].tolist()
            texts[matched] = [
                f"{screen_files[file]}:{row} ({coverage:.0%} covered)"
                for (file, row), coverage in zip(items, block.marks.load("coverage")[places], strict=True)
            ]
        return pa.array(texts, pa.string())

    def removed() -> Iterator[Columns]:
        for number, rows in ledger.stretches():
            if len(documents := rows.start + np.flatnonzero(is_removal(selection.mapped("reason")[rows]))):
                reasons, twins, similarity = ledger.fate(documents)
                identity = ledger.identity(number, documents)
                yield (
                    ledger.origin(documents)
                    | identity
                    | {
                        "reason": reasons,
                        "kept_uid": pa.array(twins, mask=twins < 0),
                        "similarity": pa.array(similarity, from_pandas=True),
                        "detail": details(number, documents),
                        "family": pa.array(identity["family"], mask=identity["family"] == NO_FAMILY),
                    }
                )

    write_table(folder, release.REMOVED, removed())
