"""Writes the table that a later build continues from: every member of a held-out family, with its keys.

Only the kept members, and the files that were joined to them, come with their content.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.heldouts.changes import carried_heldouts
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.keys import look_up
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release import layout as release
from corpus_assets.release.tables import (
    HELDOUTS,
    LOSS_SPANS,
    digest_array,
    read_batches,
    schema_of,
    to_numpy,
    write_table,
)
from corpus_assets.release.upgrade import read_heldouts
from corpus_assets.stages.clean.cleaned_text import KEY_KINDS
from corpus_assets.stages.clean.loss_spans import stored_spans
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts

GROUP_ROWS = 1024
_BATCH_BYTES = 8_000_000


def write_heldouts(folder: Path, facts: DocumentFacts, heldouts: FrozenHeldouts) -> None:
    """Write the table for new heldouts, or bring that of the frozen ones up to date."""
    schema = schema_of(release.HELDOUTS, facts.data.masked)
    if heldouts.table:
        if pq.read_schema(heldouts.table).equals(schema) and _are_unchanged(facts, heldouts):
            (folder / release.HELDOUTS).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(heldouts.table, folder / release.HELDOUTS)
        else:
            write_table(folder, release.HELDOUTS, _updated(facts, heldouts, heldouts.table), GROUP_ROWS, schema)
        _write_carried(folder, facts, heldouts, heldouts.table)
    elif (facts.selection.split > release.TRAIN).any():
        write_table(folder, release.HELDOUTS, _new(facts), GROUP_ROWS, schema)


def _are_unchanged(facts: DocumentFacts, heldouts: FrozenHeldouts) -> bool:
    """Tell whether `_updated` would give each frozen row as it is."""
    duplicates, selection, rows = facts.data.duplicates, facts.selection, slice(heldouts.count)
    gone = taken_down(duplicates.reason[rows])
    before = heldouts.former_reason[gone], heldouts.split, heldouts.length, heldouts.record_uid
    now = duplicates.reason[rows][gone], selection.split[rows], selection.length[rows], duplicates.record_uid
    return all(map(np.array_equal, before, now))


def _write_carried(folder: Path, facts: DocumentFacts, heldouts: FrozenHeldouts, table: Path) -> None:
    """Write the table of the heldouts whose records have changed or vanished, if there are any."""
    if len(carried := carried_heldouts(facts.data.duplicates)):
        stored = pa.concat_tables(read_batches(table, ["file", "row"])).take(heldouts.stored_row[carried])
        columns = {"source": heldouts.source[carried], "file": stored["file"], "row": stored["row"]}
        columns |= {name: values[carried] for name, values in facts.finished().items()}
        schema = schema_of(release.CARRIED, facts.data.masked)
        write_table(folder, release.CARRIED, [columns | {"digest": digest_array(columns["digest"])}], schema=schema)


def heldout_members(facts: DocumentFacts) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the records of the held-out families, in stretches, each with its block's number."""
    roots = facts.data.families.root
    held_out = np.zeros(len(roots), bool)
    held_out[roots[facts.selection.split > release.TRAIN]] = True
    for number, rows in facts.stretches(facts.corpus.inputs):
        yield number, rows.start + np.flatnonzero(held_out[roots[rows]])


def taken_down(reasons: np.ndarray) -> np.ndarray:
    """Tell which frozen rows lose their content: the excluded ones, and the files that were joined with them."""
    return np.isin(reasons, [Reason.EXCLUDED, Reason.HELDOUT_RELATIVE])


def _new(facts: DocumentFacts) -> Iterator[Columns]:
    for number, documents in heldout_members(facts):
        text, local = facts.data.texts[number], facts.rows(number, documents)
        text.read_ahead(local)
        sizes = np.maximum(text.lengths(local), facts.data.survivors.file_texts[number].lengths(local))
        yield from (_member_rows(facts, number, documents[batch]) for batch in chunks(sizes, _BATCH_BYTES))


def _member_rows(facts: DocumentFacts, number: int, documents: np.ndarray) -> Columns:
    block, rows = facts.corpus.blocks[number], facts.rows(number, documents)
    columns = facts.origin(documents) | facts.kept(number, documents)
    columns["source"] = pa.array(facts.corpus.source_names).take(columns["source"])
    columns["reason"], columns["kept_uid"], columns["similarity"] = facts.removal(documents)
    columns["small"] = look_up(facts.selection.small, documents)[0]
    columns |= {
        "group": block.group_names(rows),
        "shared_group_key": block.text.group[rows],
        "record_uid": columns["uid"],
    }
    for kind in KEY_KINDS:
        columns[f"{kind}_digest"] = digest_array(getattr(block.text, f"{kind}_digest")[rows])
        columns[f"{kind}_chars"] = getattr(block.text, f"{kind}_chars")[rows]
    content = facts.data.texts[number].take(rows).emptied(facts.selection.reason[documents] != Reason.KEPT)
    if (joined := facts.selection.reason[documents] == Reason.JOINED).any():
        files = facts.data.survivors.file_texts[number].take(rows)
        content = Ragged.joined([content, files]).take(np.arange(len(rows)) + len(rows) * joined)
    filled, blank = ("token_ids", "text") if block.pretokenized else ("text", "token_ids")
    columns[filled] = content.lists() if block.pretokenized else content.strings()
    columns[blank] = pa.nulls(len(documents), HELDOUTS.field(blank).type)
    columns[LOSS_SPANS.name] = pa.nulls(len(documents), LOSS_SPANS.type)
    if (spans := stored_spans(block.text)) is not None:
        columns[LOSS_SPANS.name] = spans.take(rows).emptied(content.lengths == 0).lists()
    return columns


def _updated(facts: DocumentFacts, heldouts: FrozenHeldouts, table: Path) -> Iterator[Columns]:
    """Yield the rows of the previous release's `table`, with today's lengths and without what is taken down."""
    duplicates, selection = facts.data.duplicates, facts.selection
    by_stored_row = np.argsort(heldouts.stored_row)
    first = 0
    for batch in read_heldouts(table):
        documents, first = by_stored_row[first : first + len(batch)], first + len(batch)
        columns: Columns = dict(zip(batch.column_names, batch.columns, strict=True))
        excluded = pa.array(taken_down(duplicates.reason[documents]))
        columns["reason"] = pc.if_else(
            excluded, pa.array(facts.reason_names).take(duplicates.reason[documents]), batch["reason"]
        )
        for name, value in [
            ("text", ""),
            ("token_ids", []),
            ("truncated", False),
            ("small", False),
        ]:
            stays = pc.or_(pc.invert(excluded), batch[name].is_null())
            columns[name] = pc.if_else(stays, batch[name], pa.scalar(value, batch[name].type))
        no_spans = pa.nulls(len(batch), LOSS_SPANS.type)
        columns[LOSS_SPANS.name] = pc.if_else(excluded, no_spans, columns.get(LOSS_SPANS.name, no_spans))
        columns |= {"split": selection.split[documents], "length": selection.length[documents]}
        columns["record_uid"] = duplicates.record_uid[documents]
        newly_found = to_numpy(batch["record_uid"]) != columns["record_uid"]
        yield columns | _keys_from_records(facts, batch, np.where(newly_found, duplicates.record[documents], -1))


def _keys_from_records(facts: DocumentFacts, batch: pa.Table, records: np.ndarray) -> Columns:
    """Return the keys that a member from an older format lacks, and that only its newly found record can give."""
    digests, characters, groups = (
        to_numpy(batch[name]).copy() for name in ("read_digest", "read_chars", "shared_group_key")
    )
    order = np.argsort(records)[np.count_nonzero(records < 0) :]
    for number, rows, place in facts.corpus.by_block(records[order]):
        text, edited = facts.corpus.blocks[number].text, facts.corpus.blocks[number].text.read_chars[rows] > 0
        digests[order[place]] = np.where(edited[:, None], text.read_digest[rows], text.text_digest[rows])
        characters[order[place]] = np.where(edited, text.read_chars[rows], text.text_chars[rows])
        groups[order[place]] = text.group[rows]
    return {"read_digest": digest_array(digests), "read_chars": characters, "shared_group_key": groups}
