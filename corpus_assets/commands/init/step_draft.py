"""Works out the steps that a source needs: those for a crawl, for saved pages, or for a tree of source code."""

import statistics
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.commands.init.file_kinds import is_code
from corpus_assets.errors import CorpusError
from corpus_assets.extraction.html.sniffing import starts_as_page
from corpus_assets.extraction.media_types import HTML, MEDIA_TYPE
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.detection import is_document, stated_by
from corpus_assets.readers.registry import is_document_format
from corpus_assets.readers.whole_files import media_type_of
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.steps import Batch, run_once
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest.documents import DocumentBatch, ReadSummary, read_documents
from corpus_assets.stages.ingest.misreads import usual_kind
from corpus_assets.stages.ingest.source_files import ListedSource
from corpus_assets.steps.protocol import TEXT
from corpus_assets.steps.registry import operators_among, parse_step
from corpus_assets.steps.support.fineweb2 import thresholds_for

_SAMPLE_BYTES, _PIECE_DOCUMENTS, _START_BYTES = 16_000_000, 100, 4000
_SAMPLED_FILES, _SAMPLED_TABLES = 40, 4  # pieces, where a file is one document and where it holds many
_LEAST_CODE = 1 / 3  # of the files
_CODE_PER_DOCUMENT = 10  # files of code for each PDF or the like
_LEAST_KEPT = 0.05  # of the sample; filters that keep less do not suit it
_QUALITY = ["gopher_repetition", "gopher_quality", {"c4_quality": {"terminal_punctuation": False}}, "fineweb_quality"]
_FINEWEB2_QUALITY = ["gopher_repetition", "gopher_quality", "fineweb_quality"]


class StepDraft(NamedTuple):
    steps: list[Any] = []  # as a recipe spells them
    remark: str = ""

    def applied_to(self, documents: DocumentBatch) -> DocumentBatch:
        """Run the drafted steps on a batch. A document that they remove is left with empty text."""
        if not self.steps:
            return documents
        batch = _after(self.steps, _as_table(documents))
        return replace(documents, payload=Ragged.from_strings(batch.texts).emptied(batch.reasons != Reason.KEPT))


def draft_steps(source: ListedSource) -> StepDraft:
    """Choose cleaning steps for a source by trying them on its first documents.

    If they cannot run or keep almost nothing, they are left out and the remark says so.
    """
    if source.settings.pretokenized:
        return StepDraft()
    texts, members = _sample(source)
    if not texts:
        return StepDraft()
    names = [*members, *(file.name for file in source.files if not stated_by(file.name).archive)]
    if source.settings.whole_files and _is_code_tree(names):
        return _tried([], ["code_quality", "secrets", "pii"], "for source code", texts)
    starts = [row[TEXT].encode()[:_START_BYTES] for row in texts.to_pylist() if row[MEDIA_TYPE] in (HTML, None)]
    has_saved_pages = source.settings.whole_files and (
        HTML in map(media_type_of, names) or any(map(starts_as_page, starts))
    )
    extraction = ["html"] if has_saved_pages or usual_kind(starts) == "HTML" else []
    is_crawl = source.files[0].format == "warc" or source.settings.group and source.settings.group.host and extraction
    try:
        if not (pages := _kept(extraction, texts)):
            return StepDraft([], "html finds no main text in the first pages" if extraction else "")
        if not is_crawl:
            return StepDraft(extraction, "keeps each web page's main text" if extraction else "")
        language = statistics.mode(_after(["language"], pages).columns["language"].to_pylist())
    except CorpusError as error:
        return StepDraft([], str(error).removeprefix("steps: "))
    quality, remark = _quality_filters(language)
    return _tried(extraction, [{"language": {"keep": [language]}}, *quality, "pii"], remark, pages)


def english_crawl_steps(has_html: bool) -> list[Any]:
    """Return the steps for the English pages of a crawl that cannot be tried."""
    return [*(["html"] if has_html else []), {"language": {"keep": ["en"]}}, *_QUALITY, "pii"]


def _quality_filters(language: str) -> tuple[list[Any], str]:
    """Return the quality filters for a crawl in this language, and a remark on them."""
    if thresholds_for(language):
        filters = [{name: {"thresholds": "fineweb2"}} for name in _FINEWEB2_QUALITY]
        return filters, "FineWeb-2's, for the commonest language; add others to keep"
    caveat = "" if language == "en" else f"; its thresholds are for English, since none are built in for {language}"
    return _QUALITY, f"FineWeb's, for the commonest language{caveat}"


def _is_code_tree(names: list[str]) -> bool:
    """Tell whether the filters for code suit these files. They would remove prose that has a paragraph on each line."""
    code = sum(map(is_code, names))
    prose = sum(is_document(name) and stated_by(name).format != "notebook" for name in names)
    return code >= _LEAST_CODE * len(names) and code > _CODE_PER_DOCUMENT * prose


def _sample(source: ListedSource) -> tuple[pa.Table, list[str]]:
    """Return the first documents of a few pieces, and the names of the archive members among them.

    PDFs and the like are slow to read, so other files are preferred.
    """
    quick = replace(
        source, files=[file for file in source.files if not is_document_format(file.format)] or source.files[:1]
    )
    all_pieces = list(pieces.pieces_of(quick, pieces.spans_of(quick)))
    most = _SAMPLED_FILES if source.settings.whole_files else _SAMPLED_TABLES
    chosen = all_pieces[:: len(all_pieces) // most + 1]
    parts, members = [], []
    for piece in chosen:
        with closing(read_documents(piece, 0, _SAMPLE_BYTES // len(chosen), ReadSummary())) as batches:
            if found := next((batch for batch in batches if len(batch.payload.values)), None):
                parts.append(_as_table(found).take(np.flatnonzero(found.payload.lengths)[:_PIECE_DOCUMENTS]))
                members += [run.member for run in found.members]
    return pa.concat_tables(parts) if parts else pa.table({}), members


def _as_table(documents: DocumentBatch) -> pa.Table:
    media_types = documents.columns.get(MEDIA_TYPE, pa.nulls(len(documents.payload), pa.string()))
    return pa.table({TEXT: documents.payload.strings(), MEDIA_TYPE: media_types})


def _tried(first: list[Any], filters: list[Any], remark: str, texts: pa.Table) -> StepDraft:
    """Draft the steps `first` and `filters`, leaving out the filters if they remove nearly all of `texts`.

    `texts` have already been through the steps `first`.
    """
    if len(_kept(filters, texts)) >= _LEAST_KEPT * len(texts):
        return StepDraft([*first, *filters], remark)
    names = ", ".join(parse_step(step).name for step in filters)
    return StepDraft(first, f"{names} are left out, since they would remove nearly all of the first documents")


def _after(steps: list[Any], texts: pa.Table) -> Batch:
    columns = {MEDIA_TYPE: texts[MEDIA_TYPE].combine_chunks()}
    return run_once(operators_among(map(parse_step, steps)), texts[TEXT].combine_chunks(), columns)


def _kept(steps: list[Any], texts: pa.Table) -> pa.Table:
    batch = _after(steps, texts)
    return pa.table({TEXT: batch.texts, MEDIA_TYPE: batch.columns[MEDIA_TYPE]}).filter(batch.reasons == Reason.KEPT)
