"""The figures by which the assets account for every record, in the manifest's terms."""

import numpy as np

from corpus_assets.kernels.keys import sum_by
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import CODES, Reason, is_removal, reason_names
from corpus_assets.stages.dedup.cut_text import cut_reasons
from corpus_assets.stages.split.selection import after_tokenizing

_REMOVALS = is_removal(np.arange(CODES))


class Tally:
    """How many input records have each reason after a step, and how many documents are left."""

    def __init__(self) -> None:
        self.records = np.zeros(CODES, np.int64)
        self.documents = 0

    def add(self, reasons: np.ndarray, frozen: bool = False) -> None:
        """A frozen heldout is a document but no record. Its record, if it still has one, is STILL_HELD_OUT."""
        counts = sum_by(reasons, None, CODES)
        self.records += 0 if frozen else counts
        self.documents += int(counts[Reason.KEPT])

    @classmethod
    def of(cls, corpus: Corpus, reasons: np.ndarray) -> "Tally":
        tally = cls()
        tally.add(reasons[: corpus.frozen], frozen=True)
        tally.add(reasons[corpus.frozen :])
        return tally

    @classmethod
    def cleaned(cls, corpus: Corpus) -> "Tally":
        tally = cls()
        for block in corpus.blocks:
            if block.piece:
                tally.add(block.reasons())
        return tally

    @classmethod
    def deduplicated(cls, build: Build) -> "Tally":
        tally = cls()
        for (block, rows), text in zip(build.corpus.ranges(), build.texts, strict=True):
            reasons = build.duplicates.reason[rows]
            tally.add(
                np.where(reasons == Reason.KEPT, cut_reasons(text), reasons) if block.piece else reasons,
                not block.piece,
            )
        return tally

    @classmethod
    def tokenized(cls, build: Build) -> "Tally":
        return cls.of(build.corpus, after_tokenizing(build.tokenized)[0])

    @property
    def carried(self) -> int:
        return self.documents - int(self.records[~_REMOVALS].sum())


def flow(recipe: Recipe, before: Tally | None, after: Tally) -> dict[str, int]:
    """Documents in, removed by reason, and out. With no `before`, every record comes in.

    Frozen heldouts and `exclude` can overrule an earlier step's reason, which shows as `no longer`.
    """
    values = {"documents in": before.documents if before else int(after.records.sum())}
    changes, names = (after.records - (before.records if before else 0)) * _REMOVALS, reason_names(recipe)
    for code in np.flatnonzero(changes):
        label = f"{'removed' if changes[code] > 0 else 'no longer'}: {names[code]}"
        values[label] = values.get(label, 0) + abs(int(changes[code]))
    if carried := after.carried - (before.carried if before else 0):
        values["heldouts carried"] = carried
    return values | {"documents out": after.documents}
