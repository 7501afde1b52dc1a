"""Gives the corpus steps that follow tokenizing each document's length, and drops what tokenizing has removed."""

from dataclasses import replace

import numpy as np

from corpus_assets.runtime.store import Store
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.corpus_steps.survivors import Outcome, Survivors
from corpus_assets.stages.tokenize.token_ids import TokenIds
from corpus_assets.stages.tokenize.tokenized_corpus import after_tokenizing


class CountingPass:
    """Is the `Pass` that stores the column `tokens`. `framing` is the number of ids that are put around a document."""

    def __init__(self, store: Store, before: Survivors, tokens: list[TokenIds], framing: int) -> None:
        self._before, self._tokens, self._framing = before, tokens, framing
        self._outcome = store.entry(Outcome, before.verdicts.key, [ids.key for ids in tokens], framing)

    @property
    def after(self) -> Survivors:
        return replace(self._before, verdicts=self._outcome, token_counts=self._outcome)

    def ready(self) -> bool:
        return self._outcome.ready()

    def run(self) -> None:
        reasons, lengths = after_tokenizing(self._before, self._tokens, self._framing)
        records = self._before.duplicates.record
        finished = np.flatnonzero((records >= 0) & (reasons[: len(records)] == Reason.KEPT))
        lengths[records[finished]] = lengths[finished]  # a record counts with the text that the release has for it
        with self._outcome.create() as draft:
            draft.append(reason=reasons, length=lengths)
