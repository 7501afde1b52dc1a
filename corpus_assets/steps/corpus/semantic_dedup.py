"""The corpus step `semantic_dedup`."""

from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from corpus_assets.runtime.runner import Runner
from corpus_assets.settings import Fraction
from corpus_assets.steps.feature_protocol import SIMILARITY, TWIN, Candidates, features_in
from corpus_assets.steps.protocol import COUNT, REMOVAL, ROW, with_columns
from corpus_assets.steps.support.embeddings.embedder import vectors_in
from corpus_assets.steps.support.embeddings.step import EmbeddingStep
from corpus_assets.steps.support.embeddings.twins import TwinSearch


class SemanticDedup(EmbeddingStep):
    """Removes a document that says what a surviving one says, by the cosine of their embeddings."""

    searches = True
    gathers_released_heldouts = True

    threshold: Annotated[Fraction, Field(ge=0.5)] = 0.95
    """The cosine from which two documents are duplicates."""
    shared_words: Fraction | None = None
    """The two must also share this much of their distinct words, which guards against what the model cannot tell
    apart; by default 0.5 at a threshold of 0.95 or more, falling to 0.2 at 0.85.
    """

    def columns(self) -> list[str]:
        return []

    def min_similarity(self) -> float:
        return self.threshold

    def search(self, candidates: Candidates, runner: Runner) -> pa.Table:
        shared = self.shared_words
        if shared is None:
            shared = float(np.interp(self.threshold, [0.85, 0.95], [0.2, 0.5]))
        removed, twins, cosines = TwinSearch(candidates, runner, self.name, self.threshold, shared).run()
        return pa.table({ROW: candidates.rows[removed], TWIN: candidates.rows[twins], SIMILARITY: cosines})

    def apply(self, batch: pa.RecordBatch, decision: pa.Table) -> pa.RecordBatch:
        decided = super().apply(batch.select([ROW]), decision)
        unread = ~vectors_in(features_in(batch)).any(axis=1)
        return with_columns(decided, {REMOVAL: decided[TWIN].is_valid(), COUNT + self.unread_count: unread})
