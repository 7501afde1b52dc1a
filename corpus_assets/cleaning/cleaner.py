"""Reads and cleans one piece. The entry holds a row for every record, with no text for those that are dropped."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from corpus_assets.cleaning.groups import Label, group_keys, group_name_writer
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.cleaning.rules import Rules, drop
from corpus_assets.ingest.documents import Documents, Tally, group_field, read_documents
from corpus_assets.ingest.file_access import reading
from corpus_assets.ingest.pieces import Piece
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.store import Draft, Entry

_CHARS_PER_TOKEN = 4  # lets families.link_min_chars apply to token rows
_MAX_DISTINCT_PROBLEMS = 1000


@dataclass(frozen=True)
class TokenLimits:
    """What rows of token ids must fit."""

    largest_id: int
    eos: int | None  # taken off the end of a row that has it, since framing puts it back


def clean_piece(entry: Entry, piece: Piece, rules: Rules, limits: TokenLimits, batch_bytes: int) -> None:
    reading(piece.spans[0].file, piece.source, lambda: _clean_piece(entry, piece, rules, limits, batch_bytes))


def _clean_piece(entry: Entry, piece: Piece, rules: Rules, limits: TokenLimits, batch_bytes: int) -> None:
    tally = Tally()
    edits: Counter[str] = Counter()
    messages: dict[str, int] = {}
    count = size = 0
    with entry.create() as draft, group_name_writer(draft) as group_names:
        for documents in read_documents(piece, limits.largest_id, batch_bytes, tally):
            payload, columns = _clean_documents(documents, piece.source, rules, limits, edits)
            draft.append_rows(payload)
            draft.append(**columns)
            labels = {field: Label.of(values) for field, values in documents.labels.items()}
            for kind, field in [("solution", piece.source.solution), ("parent", piece.source.derived_from)]:
                if field:
                    draft.append(**{f"{kind}_digest": labels[field].digests, f"{kind}_chars": labels[field].characters})
            if (field := group_field(piece.source)) is not None:
                keys, names = group_keys(labels[field], piece.source)
                draft.append(group=keys)
                group_names.write_table(names)
            _note_problems(draft, documents.problems, count, messages)
            count += len(payload)
            size += documents.payload.values.nbytes
        draft.info.update(
            count=count,
            bytes=size,
            records=tally.records,
            edits={name: changed for name, changed in edits.items() if changed},
            problems=list(messages),
            found=sorted(tally.found),
            available=list(tally.available),
        )


def _clean_documents(
    documents: Documents, source: Source, rules: Rules, limits: TokenLimits, edits: Counter[str]
) -> tuple[Ragged, dict[str, np.ndarray]]:
    payload = documents.payload
    reasons = np.zeros(len(payload), np.uint8)
    reasons[list(documents.problems)] = Reason.UNREADABLE
    payload = payload.emptied(reasons != Reason.KEPT)
    content = digests(payload)[:, 0]
    edits["unpaired_surrogates"] += documents.repaired
    if source.pretokenized:
        payload = normalized = _without_final(payload, limits.eos)
        characters = (payload.lengths * _CHARS_PER_TOKEN).astype(np.uint32)
        drop(reasons, characters == 0, Reason.EMPTY)
    else:
        payload = rules.edit(payload, reasons, edits)
        normalized, characters = squeeze(payload)
        drop(reasons, characters == 0, Reason.EMPTY)
        rules.filter(payload, reasons)
    columns = {"reason": reasons, "content": content, "text_digest": digests(normalized), "text_chars": characters}
    return payload.emptied(reasons != Reason.KEPT), columns


def _without_final(rows: Ragged, eos: int | None) -> Ragged:
    if eos is None or not len(rows.values):
        return rows
    ends_with_it = (rows.lengths > 0) & (rows.values[rows.offsets[1:] - 1] == eos)
    return Ragged.from_ranges(rows.values, rows.offsets[:-1], rows.lengths - ends_with_it)


def _note_problems(draft: Draft, problems: dict[int, str], first_row: int, messages: dict[str, int]) -> None:
    rows = sorted(problems)
    numbers = []
    for row in rows:
        known = problems[row] in messages or len(messages) < _MAX_DISTINCT_PROBLEMS
        numbers.append(messages.setdefault(problems[row] if known else "it cannot be read", len(messages)))
    draft.append(problem_row=np.array(rows, np.int64) + first_row, problem=np.array(numbers, np.int32))
