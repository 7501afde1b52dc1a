"""Lays out the documents' features in the order of `dedup.prefer`, for a corpus step that searches among them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.runtime.key_ranges import Shared
from corpus_assets.runtime.row_files import create_rows, put_rows, take_rows
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.batches import BlockReader
from corpus_assets.stages.corpus_steps.deciding import Decided, Decision, store_decision
from corpus_assets.stages.dedup.preference import preference_by
from corpus_assets.steps.feature_protocol import Candidates, FeatureStep

_COPIED_ROWS = 1 << 16


def search(context: Context, step: FeatureStep, corpus: Corpus, readers: list[BlockReader]) -> Decision:
    """Have the step search among the documents of these blocks. The result lies in the scratch folder."""
    sources = [code for code, name in enumerate(corpus.source_names) if name in (step.sources or [name])]
    rows = [_candidate_rows(reader, sources) for reader in readers]
    if not any(map(len, rows)):
        return Decision([])
    entry = context.store.entry(Decided, "searched")
    features = context.store.entry(Shared, "features")
    documents = np.concatenate([reader.documents.start + local for reader, local in zip(readers, rows, strict=True)])
    order = preference_by(corpus, context.recipe.dedup.sort_keys)(documents)
    frozen = int(np.searchsorted(documents, corpus.first_record))
    candidates = Candidates(documents[order], frozen, features.path / "array.npy", context.store)
    with features.create() as draft:
        _write_in_order(draft.path / candidates.features.name, _matrices(readers, rows), order)
    del documents, order, rows
    store_decision(entry, step, step.search(candidates, context), "search")
    return Decision([entry])


def _candidate_rows(reader: BlockReader, sources: list[int]) -> np.ndarray:
    """Return the block's whole, kept documents. A block of frozen heldouts has those of every source."""
    rows = np.flatnonzero(reader.reasons == Reason.KEPT).astype(np.int32)
    return rows[np.isin(reader.block.sources(rows), sources)]


def _matrices(readers: list[BlockReader], rows: list[np.ndarray]) -> Iterator[np.ndarray]:
    for reader, local in zip(readers, rows, strict=True):
        assert reader.features
        for start in range(0, len(local), _COPIED_ROWS):
            yield take_rows(reader.features.path / "matrix.npy", local[start : start + _COPIED_ROWS])


def _write_in_order(file: Path, matrices: Iterator[np.ndarray], order: np.ndarray) -> None:
    """Write the matrices' rows as one matrix, whose row i is their row `order[i]`."""
    places, done = np.empty(len(order), np.int32), 0
    places[order] = np.arange(len(order), dtype=np.int32)
    for matrix in matrices:
        if not done:
            create_rows(file, (len(order), matrix.shape[1]), matrix.dtype)
        put_rows(file, places[done : done + len(matrix)], matrix)
        done += len(matrix)
