"""The two tables that account for every input record, and the one for carried heldouts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.cleaning.reasons import Reason, is_removal
from corpus_assets.families.families import NO_FAMILY
from corpus_assets.kernels.keys import look_up
from corpus_assets.provenance.document_facts import Columns, Ledger
from corpus_assets.release import layout as release
from corpus_assets.release.tables import digest_array, read_batches, write_table
from corpus_assets.runtime.store import Entry


def write_documents(folder: Path, ledger: Ledger, heldouts: Path | None) -> None:
    data, selection = ledger.data, ledger.selection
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


def write_removed(folder: Path, ledger: Ledger, screen: Entry | None, screen_files: list[str]) -> None:
    data, selection = ledger.data, ledger.selection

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
                columns = ledger.origin(documents) | identity
                yield columns | {
                    "reason": reasons,
                    "kept_uid": pa.array(twins, mask=twins < 0),
                    "similarity": pa.array(similarity, from_pandas=True),
                    "detail": details(number, documents),
                    "family": pa.array(identity["family"], mask=identity["family"] == NO_FAMILY),
                }

    write_table(folder, release.REMOVED, removed())
