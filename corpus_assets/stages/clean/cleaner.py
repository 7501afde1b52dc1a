"""Reads one piece, takes it through its steps, and stores the text with the keys that later stages compare."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sources import Source
from corpus_assets.release.group_keys import Label
from corpus_assets.runtime.store import Draft
from corpus_assets.stages.clean.cleaned_text import (
    COLUMNS,
    DETAILS,
    GROUP_NAMES,
    MEMBERS,
    PATHS,
    CleanedInfo,
    CleanedText,
    counts_of,
)
from corpus_assets.stages.clean.groups import group_keys
from corpus_assets.stages.clean.loss_spans import follow_edits, store_spans
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.steps import Batch, Step, open_steps
from corpus_assets.stages.ingest.documents import DocumentBatch, ReadSummary, group_field, read_documents
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.steps.protocol import ROW
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.spellings import spellings_of

_CHARS_PER_TOKEN = 4  # lets families.link_min_chars apply to token rows


@dataclass(frozen=True)
class TokenLimits:
    """Holds the largest id allowed in pretokenized rows, and the EOS id to strip from them."""

    largest_id: int = 2**32 - 1
    eos: int | None = None  # taken off the end of a row that has it, since framing puts it back


def clean_piece(
    entry: CleanedText,
    piece: Piece,
    steps: Sequence[Step],
    limits: TokenLimits,
    batch_bytes: int,
    chat: ChatFormat | None = None,
    saves_space: bool = True,
) -> None:
    """Clean the piece into `entry`, and store the result of each step that has no stored result yet."""

    def clean() -> None:
        summary, edits, columns = ReadSummary(), Counter[str](), dict[str, None]()
        counts, reasons, skipped = Counter[str](), Counter[int](), Counter[str]()
        count = size = 0
        with entry.create(saves_space) as draft, open_steps(steps) as run_steps:
            for documents in read_documents(piece, limits.largest_id, batch_bytes, summary, chat):
                _store_paths(draft, documents, count, piece.source)
                step_runner = run_steps if steps else None
                batch = _store_documents(draft, documents, count, piece.source, step_runner, limits.eos, chat)
                edits, columns = edits + batch.edits, columns | dict.fromkeys(batch.columns)
                counts += batch.counts
                reasons.update(counts_of(batch.reasons))
                skipped.update(batch.details[batch.reasons == Reason.SKIPPED])
                _store_labels(draft, documents, piece.source)
                _store_members(draft, documents, count)
                count, size = count + len(documents.payload), size + documents.payload.values.nbytes
            draft.info = CleanedInfo(
                count=count,
                bytes=size,
                records=summary.records,
                reasons=reasons,
                skipped=skipped,
                edits=edits,
                counts=counts,
                columns=list(columns),
                found=sorted(summary.found),
                available=list(summary.available),
                omitted_calls=summary.omitted_calls.calls,
                chats_with_omitted_calls=summary.omitted_calls.chats,
            )

    with_retries(piece.spans[0].file, piece.source, clean)


def _store_documents(
    draft: Draft,
    documents: DocumentBatch,
    first: int,
    source: Source,
    run_steps: Callable[[Batch], None] | None,
    eos: int | None,
    chat: ChatFormat | None,
) -> Batch:
    """Run the steps on the documents, store their text, reasons and columns, and return the resulting batch."""
    count, unreadable = len(documents.payload), list(documents.problems)
    batch = Batch(first, pa.nulls(count), documents.columns, np.zeros(count, np.uint8), np.full(count, None, object))
    batch.reasons[unreadable], batch.details[unreadable] = Reason.UNREADABLE, list(documents.problems.values())
    skipped = list(documents.skipped)
    batch.reasons[skipped], batch.details[skipped] = Reason.SKIPPED, list(documents.skipped.values())
    batch.reasons[documents.joined] = Reason.JOINED
    batch.edits["unpaired_surrogates"] = documents.repaired
    payload = documents.payload.emptied(batch.reasons != Reason.KEPT)
    draft.append(content=digests(payload)[:, 0])
    spans = documents.loss_spans
    if source.pretokenized:
        payload = normalized = _without_final(payload, eos)
        characters = (payload.lengths * _CHARS_PER_TOKEN).astype(np.uint32)
    else:
        batch.texts = payload.strings()
        if run_steps:
            run_steps(batch)
        read, payload = payload, Ragged.from_strings(batch.texts)
        normalized, characters = squeeze(payload)
        if run_steps:
            edited = pc.not_equal(batch.texts, read.strings()).to_numpy(zero_copy_only=False)
            if chat:
                _require_same_markers(batch, read, edited, chat)
            if spans is not None:
                spans = follow_edits(spans, read, batch, edited, chat.markers if chat else ())
            as_read = Label.of(read.emptied(~edited))
            draft.append(
                read_digest=np.where(edited[:, None], as_read.digests, np.uint64(0)), read_chars=as_read.characters
            )
    blank = (characters == 0) & ~np.isin(batch.reasons, [Reason.UNREADABLE, Reason.SKIPPED, Reason.JOINED])
    batch.reasons[blank], batch.details[blank] = Reason.EMPTY, None
    draft.append_rows(payload.emptied(batch.reasons != Reason.KEPT))
    if spans is not None:
        store_spans(draft, spans.emptied(batch.reasons != Reason.KEPT))
    draft.append(reason=batch.reasons, text_digest=digests(normalized), text_chars=characters)
    if len(detailed := np.flatnonzero(batch.details)):
        draft.append_table(DETAILS, pa.table({ROW: first + detailed, "detail": batch.details[detailed]}))
    batch.columns.pop(MEDIA_TYPE, None)  # only the steps need it, so it is not stored
    if batch.columns:
        draft.append_table(COLUMNS, pa.table({ROW: batch.rows} | batch.columns))
    return batch


def _require_same_markers(batch: Batch, read: Ragged, edited: np.ndarray, chat: ChatFormat) -> None:
    """Mark a chat as unreadable if a step changed its template's markers.

    A step may cut a marker, or turn a user's words into one, as NFKC does with full-width brackets.
    """
    split = spellings_of(chat.markers).split
    for row in np.flatnonzero(edited & (batch.reasons == Reason.KEPT)).tolist():
        if split(read[row].tobytes().decode())[1] != split(batch.texts[row].as_py())[1]:
            batch.reasons[row], batch.details[row] = (
                Reason.UNREADABLE,
                "a step changed the markers of its chat template",
            )


def _store_labels(draft: Draft, documents: DocumentBatch, source: Source) -> None:
    labels = {field: Label.of(values) for field, values in documents.labels.items()}
    for kind, field in [("solution", source.solution), ("parent", source.derived_from)]:
        if field:
            draft.append(**{f"{kind}_digest": labels[field].digests, f"{kind}_chars": labels[field].characters})
    if labels:
        mixed = reduce(
            scramble, [label.digests[:, 0] for label in labels.values()], np.zeros(len(documents.payload), np.uint64)
        )
        if source.id:
            has_id = labels[source.id].characters > 0
            mixed = np.where(has_id, labels[source.id].digests[:, 0], mixed)
            draft.append(has_id=has_id)
        draft.append(labels=mixed)
    if (field := group_field(source)) is not None:
        keys, names = group_keys(labels[field], source)
        draft.append(group=keys)
        draft.append_table(GROUP_NAMES, names)


def _store_paths(draft: Draft, documents: DocumentBatch, first: int, source: Source) -> None:
    """Store the files' paths for `repositories`, and mark each file that has no repository as unreadable."""
    if documents.paths is None:
        return
    field = group_field(source) or ""
    problem = f"its field {field!r} names no repository" if field else "it lies in no repository's folder"
    for row in np.flatnonzero(group_keys(Label.of(documents.labels[field]), source)[0] == 0).tolist():
        documents.problems.setdefault(row, problem)
    rows = first + np.arange(len(documents.paths))
    draft.append_table(PATHS, pa.table({ROW: rows, "path": documents.paths.strings()}))


def _store_members(draft: Draft, documents: DocumentBatch, first: int) -> None:
    if documents.members:
        starts, counts, names = zip(*documents.members, strict=True)
        hashes = digests(Ragged.from_texts(list(names)))[:, 0].view(np.int64)
        draft.append(member_runs=np.column_stack([np.add(starts, first), counts, hashes]))
        draft.append_table(MEMBERS, pa.table({"name": pa.array(names, pa.string())}))


def _without_final(rows: Ragged, eos: int | None) -> Ragged:
    if eos is None or not len(rows.values):
        return rows
    ends_with_eos = (rows.lengths > 0) & (rows.values[rows.offsets[1:] - 1] == eos)
    return Ragged.from_ranges(rows.values, rows.offsets[:-1], rows.lengths - ends_with_eos)
