"""Stops the build if a source has too many unreadable records, or lacks a field that the recipe names."""

import numpy as np

from corpus_assets.cleaning.corpus import Block, Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.errors import CorpusError
from corpus_assets.ingest.source_files import ListedSource
from corpus_assets.readers.fields import missing_field


def unreadable_in(block: Block) -> int:
    return int((block.text.reason == Reason.UNREADABLE).sum())


def first_problem(block: Block) -> str:
    """Where the block's first unreadable record is within its span, and why."""
    assert block.piece
    row = int((block.text.reason == Reason.UNREADABLE).argmax())
    problem = block.text.details(np.array([row]))[0]
    ends = np.cumsum(block.text.info.records)
    number = int(np.searchsorted(ends, row, "right"))
    span = block.piece.spans[number]
    row -= int(ends[number - 1]) if number else 0
    place = f"row {row}" + (f" after byte {span.start:,}" if span.start else "")
    return f"{span.file.name}, {place}: {problem}"


def check_source(source: ListedSource, corpus: Corpus) -> list[str]:
    """Raises if the source cannot be used, and gives its warnings."""
    settings = source.settings
    blocks = corpus.blocks_of(source.code)
    count = sum(block.count for block in blocks)
    if not count:
        return [f"source {settings.name} has no records"]
    warnings = []
    if unreadable := sum(map(unreadable_in, blocks)):
        example = first_problem(next(block for block in blocks if unreadable_in(block)))
        summary = f"source {settings.name}: {unreadable:,} of {count:,} records are unreadable"
        if unreadable > settings.max_unreadable * count:
            raise CorpusError(
                f"{summary}, over its max_unreadable ({settings.max_unreadable:.2%}). The first is {example}. "
                "Repair the input, or raise max_unreadable"
            )
        warnings.append(f"{summary}, and are listed in provenance/removed.parquet. The first is {example}")
    found = {field for block in blocks for field in block.text.info.found}
    if missing := [field for field in settings.fields if field not in found]:
        raise missing_field(f"source {settings.name}", missing[0], blocks[0].text.info.available)
    for field in settings.fields[1:]:
        lacking = [block.piece.spans[0] for block in blocks if block.piece and field not in block.text.info.found]
        files = sorted({span.file.name for span in lacking if span.whole})
        warnings += [f"source {settings.name}: no record of {name} has the field {field!r}" for name in files[:3]]
    return warnings
