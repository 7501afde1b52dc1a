"""Writes the two tables that account for every input record: the kept ones, and the removed ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.keys import look_up
from corpus_assets.release import layout as release
from corpus_assets.release.tables import REMOVED, digest_array, schema_of, write_table
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.reasons import Reason, is_removal
from corpus_assets.stages.clean.screen_index import ScreenIndex
from corpus_assets.stages.dedup.uids import BlockUids
from corpus_assets.stages.families.families import NO_FAMILY
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts


def write_documents(folder: Path, facts: DocumentFacts) -> None:
    """Write the table of kept records. A frozen heldout's record gets the heldout's split, length and checksums."""
    finished, records = facts.finished(), facts.data.duplicates.record
    by_record = np.argsort(records)

    def kept() -> Iterator[Columns]:
        for number, rows in facts.stretches(facts.corpus.inputs):
            documents = rows.start + np.flatnonzero(~is_removal(facts.selection.reason[rows]))
            known = facts.kept(number, documents)
            held_out, places = look_up(records[by_record], documents)
            for name, values in finished.items():
                known[name][held_out] = values[by_record[places]]
            yield facts.origin(documents) | known | {"digest": digest_array(known["digest"])}

    write_table(folder, release.DOCUMENTS, kept(), schema=schema_of(release.DOCUMENTS, facts.data.masked))


def write_removed(folder: Path, facts: DocumentFacts, screen: ScreenIndex | None, screen_files: list[str]) -> None:
    """Write a row for each removed record, with its reason, twin and detail."""
    data, selection = facts.data, facts.selection

    def details(number: int, documents: np.ndarray) -> pa.Array:
        block, rows = data.corpus.inputs[number], documents - data.corpus.offsets[number]
        texts = block.details(rows, *data.survivors.changes_to(number))
        if screen and block.signatures.info.screened:
            matched, places = look_up(block.signatures.matched_row, rows)
            screened_out = selection.reason[documents[matched]] != Reason.FILTERED
            matched[matched], places = screened_out, places[screened_out]
            files, item_rows = screen.origins(block.signatures.item[places])
            texts[matched] = [
                f"{screen_files[file]}:{row} ({coverage:.0%} covered)"
                for file, row, coverage in zip(files, item_rows, block.signatures.coverage[places], strict=True)
            ]
        texts[selection.reason[documents] == Reason.EXCLUDED] = None
        joined = selection.reason[documents] == Reason.JOINED
        texts[joined] = block.text.paths(rows[joined]).to_numpy(zero_copy_only=False)
        return pa.array(texts, pa.string())

    def numbered(number: int, documents: np.ndarray) -> pa.Table:
        reasons, twins, similarity = facts.removal(documents)
        identity = facts.identity(number, documents)
        columns = facts.origin(documents) | identity
        columns |= {
            "reason": reasons,
            "kept_uid": pa.array(twins, mask=twins < 0),
            "similarity": pa.array(similarity, from_pandas=True),
            "detail": details(number, documents),
            "family": pa.array(identity["family"], mask=identity["family"] == NO_FAMILY),
        }
        return pa.table(columns, REMOVED)

    def removed() -> Iterator[pa.Table]:
        for number, block in facts.corpus.inputs.items():
            is_thinned = block.records is not block
            uids = BlockUids.of(facts.corpus, number, data.duplicates.uid_repeats).values() if is_thinned else None
            for _, rows in facts.stretches([number]):
                documents = rows.start + np.flatnonzero(is_removal(selection.reason[rows]))
                tables = [numbered(number, documents)] if len(documents) else []
                if uids is None:
                    yield from tables
                    continue
                dropped = _unnumbered_rows(block, facts.rows(number, np.arange(rows.start, rows.stop)))
                order = np.argsort(np.append(block.text.record_rows(facts.rows(number, documents)), dropped))
                yield pa.concat_tables([*tables, _unnumbered(facts, number, dropped, uids[dropped])]).take(order)

    write_table(folder, release.REMOVED, removed())


def _unnumbered_rows(block: InputBlock, rows: np.ndarray) -> np.ndarray:
    """Return the piece's records without a number that follow any of these consecutive rows, up to the next row."""
    records = np.append(block.text.record_rows(), block.records.count)
    is_unnumbered = np.ones(records[rows[-1] + 1] - records[rows[0]], bool)
    is_unnumbered[records[rows] - records[rows[0]]] = False
    return records[rows[0]] + np.flatnonzero(is_unnumbered)


def _unnumbered(facts: DocumentFacts, number: int, rows: np.ndarray, uids: np.ndarray) -> pa.Table:
    """Return the rows of the removed table for records of block `number` that have no document number."""
    block = facts.corpus.records.inputs[number]
    columns: Columns = {name: pa.nulls(len(rows), REMOVED.field(name).type) for name in REMOVED.names}
    columns |= facts.origins.of_records(facts.corpus.records.offsets[number] + rows)
    columns |= {
        "uid": uids,
        "reason": pa.array(facts.reason_names).take(block.codes[block.text.reason[rows]]),
        "detail": pa.array(block.text.details(rows), pa.string()),
        "group_key": block.groups(rows),
    }
    return pa.table(columns, REMOVED)
