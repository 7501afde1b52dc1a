"""Stops the build if a source has too many unreadable records, or lacks a field that the recipe names.

It also warns of skipped records, of tool calls that a chat template leaves out, and of text that looks misread.
"""

from collections import Counter

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.fields import missing_field
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.source_warnings import SourceWarning
from corpus_assets.stages.ingest.misreads import misread_warning
from corpus_assets.stages.ingest.raw_text import is_text
from corpus_assets.stages.ingest.source_files import ListedSource

_SAMPLED_DOCUMENTS = 100
_SAMPLED_BYTES = 4000
_NAMED_CAUSES = 5


def count_of(block: InputBlock, reason: Reason) -> int:
    return block.text.info.reasons.get(reason, 0)


def first_with(block: InputBlock, reason: Reason, rows_before: int | None = None) -> str:
    """Describe the block's first record with this reason: its file, its place within its span, and the cause.

    With the number of the file's `rows_before` the block, the place is the row in the file.
    """
    row = int((block.text.reason == reason).argmax())
    detail = block.text.details(np.array([row]))[0]
    ends = np.cumsum(block.text.info.records)
    number = int(np.searchsorted(ends, row, "right"))
    span = block.piece.spans[number]
    if member := block.text.members(np.array([row]))[0].as_py():
        return f"{span.file.name}/{member}: {detail}"
    row -= int(ends[number - 1]) if number else 0
    if rows_before is not None:
        return f"{span.file.name}, row {rows_before + row}: {detail}"
    if span.draw:
        row = int(span.draw.first(row + 1)[-1]) + (span.draw.first_row or 0)
    inside = span.draw.first_row is None if span.draw else span.start and span.number
    place = f"row {row}" + (f" after byte {span.start:,}" if inside else "")
    return f"{span.file.name}, {place}: {detail}"


def check_source(source: ListedSource, corpus: Corpus) -> list[SourceWarning]:
    """Return the source's warnings, or raise if the source cannot be used."""
    settings = source.settings
    blocks = corpus.blocks_of(source.code)
    if not blocks:
        scope = " in the sample" if corpus.is_sample else ""
        return [SourceWarning("no records", settings.name, f"source {settings.name} has no records{scope}")]
    warnings = []

    def warn(kind: str, text: str) -> None:
        warnings.append(SourceWarning(kind, settings.name, text))

    count = sum(block.count for block in blocks)
    if skipped := sum(count_of(block, Reason.SKIPPED) for block in blocks):
        summary = f"source {settings.name}: {skipped:,} of {count:,} records are no documents ({_causes(blocks)})"
        example = _first_among(blocks, Reason.SKIPPED)
        if skipped == count:
            raise CorpusError(f"{summary}. The first is {example}. Correct files, or set format or encoding")
        warn("skipped", f"{summary}, and are listed in provenance/removed.parquet as skipped. The first is {example}")
        count -= skipped
    if unreadable := sum(count_of(block, Reason.UNREADABLE) for block in blocks):
        summary = f"source {settings.name}: {unreadable:,} of {count:,} records are unreadable"
        example = _first_among(blocks, Reason.UNREADABLE)
        if unreadable > settings.max_unreadable * count:
            raise CorpusError(
                f"{summary}, over its max_unreadable ({settings.max_unreadable:.2%}). The first is {example}. "
                "Repair the input, or raise max_unreadable"
            )
        warn("unreadable", f"{summary}, and are listed in provenance/removed.parquet. The first is {example}")
    found = {field for block in blocks for field in block.text.info.found}
    if missing := [field for field in settings.fields if field not in found]:
        available = next((block.text.info.available for block in blocks if block.text.info.available), [])
        raise missing_field(f"source {settings.name}", missing[0], available)
    check_where(source, corpus)
    for field in settings.fields[1:]:
        for name in _files_without(field, blocks)[:3]:
            warn(f"lacks {field}", f"source {settings.name}: no record of {name} has the field {field!r}")
    if texts := ", ".join(repr(name) for name in settings.kept_fields if is_text(name, settings)):
        warn("keeps text", f"source {settings.name}: keep leaves out {texts}, which is the text before cleaning")
    for text in _omitted_call_warnings(settings.name, blocks):
        warn("omitted calls", text)
    return warnings + misread_warnings(source, corpus)


def _omitted_call_warnings(name: str, blocks: list[InputBlock]) -> list[str]:
    if not (calls := sum(block.text.info.omitted_calls for block in blocks)):
        return []
    chats = sum(block.text.info.chats_with_omitted_calls for block in blocks)
    records = sum(block.count for block in blocks)
    return [
        f"source {name}: the tokenizer's chat template leaves out {calls:,} tool {'call' if calls == 1 else 'calls'}, "
        f"in {chats:,} of {records:,} chats. Load a tokenizer whose template shows every call, or give chat a "
        "template such as '{role}: {content}'"
    ]


def check_where(source: ListedSource, corpus: Corpus) -> None:
    """Raise if `where` names a column or field that no document of the source has.

    Blocks without a kept document are ignored, because a step adds no column if no document reaches it.
    """
    blocks = [block for block in corpus.blocks_of(source.code) if count_of(block, Reason.KEPT)]
    unknown = [set(block.judgement.verdicts.info.unknown) for block in blocks if block.judgement]
    if unknown and (name := min(set.intersection(*unknown), default=None)):
        known = dict.fromkeys(key for block in blocks for key in block.text.info.columns + block.text.info.available)
        raise CorpusError(
            f"where of source {source.settings.name}: no document has a column or field {name!r}; those that exist are "
            f"{', '.join(key[:60] for key in list(known)[:60]) or 'text'}. Name one, and put text in 'single quotes'"
        )


def _first_among(blocks: list[InputBlock], reason: Reason) -> str:
    number, block = next((number, block) for number, block in enumerate(blocks) if count_of(block, reason))
    span = block.piece.spans[0]
    if not (span.part and span.part.format == "warc"):  # releases quote this text, and have always had a WARC's row
        return first_with(block, reason)
    return first_with(
        block, reason, sum(other.count for other in blocks[:number] if other.piece.spans[0].file == span.file)
    )


def _causes(blocks: list[InputBlock]) -> str:
    """Describe the most common causes of skipped records, each with its count."""
    causes = Counter[str]()
    for block in blocks:
        causes.update(block.text.info.skipped)
    ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    return "; ".join(f"{count:,} as {cause}" for cause, count in ranked[:_NAMED_CAUSES])


def _files_without(field: str, blocks: list[InputBlock]) -> list[str]:
    has_field: dict[str, bool] = {}
    for block in blocks:
        if block.text.info.found:
            name = block.piece.spans[0].file.name
            has_field[name] = has_field.get(name, False) or field in block.text.info.found
    return sorted(name for name in has_field if not has_field[name])


def misread_warnings(source: ListedSource, corpus: Corpus) -> list[SourceWarning]:
    """Return a warning if an evenly spaced sample of the source's documents looks misread.

    The sample is of cleaned text, so adding a step that extracts the text ends the warning.
    """
    if source.settings.pretokenized:
        return []
    blocks = corpus.blocks_of(source.code)
    edges = offsets_from([count_of(block, Reason.KEPT) for block in blocks])
    chosen = np.unique(np.arange(_SAMPLED_DOCUMENTS) * edges[-1] // _SAMPLED_DOCUMENTS)
    texts = []
    for block, first, last in zip(blocks, edges, edges[1:], strict=False):
        if len(sampled := chosen[(chosen >= first) & (chosen < last)] - first):
            rows = block.text.take(np.flatnonzero(block.text.reason == Reason.KEPT)[sampled], _SAMPLED_BYTES)
            texts += [rows[row].tobytes() for row in range(len(rows))]
    warning = misread_warning(texts)
    name = source.settings.name
    return [SourceWarning(warning, name, f"source {name}: {warning}")] if warning else []
