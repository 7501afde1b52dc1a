"""Works out the steps that a source needs: those for a crawl, for saved pages, or for a tree of source code."""

import statistics
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.cleaning.reasons import Reason
from corpus_assets.cleaning.steps import Batch, run_once
from corpus_assets.errors import CorpusError
from corpus_assets.ingest import pieces
from corpus_assets.ingest.documents import Documents, ReadSummary, read_documents
from corpus_assets.ingest.misreads import usual_kind
from corpus_assets.ingest.source_files import ListedSource
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.operators.registry import parse_step
from corpus_assets.tools.file_kinds import is_code

_SAMPLE_BYTES, _PIECE_DOCUMENTS, _START_BYTES = 16_000_000, 100, 4000
_SAMPLED_FILES, _SAMPLED_TABLES = 40, 4  # pieces, where a file is one document and where it holds many
_LEAST_CODE = 1 / 3  # of the files
_LEAST_KEPT = 0.05  # of the sample; filters that keep less do not suit it
_QUALITY = ["gopher_repetition", "gopher_quality", {"c4_quality": {"terminal_punctuation": False}}, "fineweb_quality"]


class StepDraft(NamedTuple):
    steps: list[Any] = []  # as a recipe spells them
    remark: str = ""

    def applied_to(self, documents: Documents) -> Documents:
        """With the text that the steps leave, and none where they remove a document."""
        if not self.steps:
            return documents
        batch = _after(self.steps, documents.payload.strings())
        return replace(documents, payload=Ragged.from_strings(batch.texts).emptied(batch.reasons != Reason.KEPT))


def draft_steps(source: ListedSource) -> StepDraft:
    """The steps are tried on the first documents. If they cannot run or keep almost nothing, the remark says so."""
    if source.settings.pretokenized:
        return StepDraft()
    texts, members = _sample(source)
    if not texts:
        return StepDraft()
    names = members or [file.name for file in source.files]
    if source.settings.whole_files and sum(map(is_code, names)) >= _LEAST_CODE * len(names):
        return _tried([], ["code_quality", "secrets", "pii"], "for source code", texts)
    starts = [texts[row][:_START_BYTES].tobytes() for row in range(len(texts))]
    extraction = ["html"] * (usual_kind(starts) == "HTML")
    is_crawl = source.files[0].format == "warc" or source.settings.group and source.settings.group.host and extraction
    try:
        if not (pages := _kept(extraction, texts)):
            return StepDraft([], "html finds no main text in the first pages" * len(extraction))
        if not is_crawl:
            return StepDraft(extraction, "keeps each page's main text" * len(extraction))
        language = statistics.mode(_after(["language"], pages.strings()).columns["language"].to_pylist())
    except CorpusError as error:
        return StepDraft([], str(error).removeprefix("steps: "))
    filters = [{"language": {"keep": [language]}}, *_QUALITY, "pii"]
    return _tried(extraction, filters, "FineWeb's, for the commonest language", pages)


def _sample(source: ListedSource) -> tuple[Ragged, list[str]]:
    """The first documents of a few pieces, and the names of the archive members among them."""
    own = list(pieces.pieces_of(source, pieces.spans_of(source)))
    most = _SAMPLED_FILES if source.settings.whole_files else _SAMPLED_TABLES
    chosen, parts, members = own[:: len(own) // most + 1], [Ragged.from_texts([])], []
    for piece in chosen:
        with closing(read_documents(piece, 0, _SAMPLE_BYTES // len(chosen), ReadSummary())) as batches:
            if found := next((batch for batch in batches if len(batch.payload.values)), None):
                parts.append(found.payload.take(np.flatnonzero(found.payload.lengths)[:_PIECE_DOCUMENTS]))
                members += [run.member for run in found.members]
    return Ragged.joined(parts), members


def _tried(first: list[Any], filters: list[Any], remark: str, texts: Ragged) -> StepDraft:
    """`texts` have been through the steps `first`."""
    if len(_kept(filters, texts)) >= _LEAST_KEPT * len(texts):
        return StepDraft([*first, *filters], remark)
    names = ", ".join(parse_step(step).name for step in filters)
    return StepDraft(first, f"{names} are left out, since they would remove nearly all of the first documents")


def _after(steps: list[Any], texts: pa.Array) -> Batch:
    return run_once(list(map(parse_step, steps)), texts)


def _kept(steps: list[Any], texts: Ragged) -> Ragged:
    batch = _after(steps, texts.strings())
    return Ragged.from_strings(batch.texts.filter(batch.reasons == Reason.KEPT))
