"""Computes the figures by which the assets account for every record, in the manifest's terms."""

from collections.abc import Iterable

import numpy as np

from corpus_assets.kernels.keys import sum_by
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import SMALL
from corpus_assets.release.manifest import Counts
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import CODES, Reason, is_removal, reason_names

_REMOVALS = is_removal(np.arange(CODES))


class Tally:
    """Counts how many input records have each reason after a stage, and how many documents are left."""

    def __init__(self) -> None:
        self.records = np.zeros(CODES, np.int64)
        self.documents = 0

    def add(self, reasons: np.ndarray, are_records: bool = True) -> None:
        """Count these reasons. A finished document is no record; its record, if it has one, is STILL_HELD_OUT."""
        counts = sum_by(reasons, None, CODES)
        self.records += counts if are_records else 0
        self.documents += int(counts[Reason.KEPT])

    @classmethod
    def of(cls, corpus: Corpus, reasons: np.ndarray) -> "Tally":
        """Count the reasons of all the corpus's documents."""
        tally = cls()
        tally.add(reasons[: corpus.first_record], are_records=False)
        tally.add(reasons[corpus.first_record :])
        tally.records += corpus.unnumbered()
        return tally

    @classmethod
    def cleaned(cls, blocks: Iterable[InputBlock]) -> "Tally":
        """Count the reasons that these blocks' records have after cleaning."""
        tally = cls()
        for block in (block.numbered() for block in blocks):
            tally.add(block.reasons())
            tally.records += block.unnumbered()
        return tally

    @property
    def carried(self) -> int:
        return self.documents - int(self.records[~_REMOVALS].sum())


def flow(recipe: Recipe, before: Tally | None, after: Tally) -> dict[str, int]:
    """Count the documents that come in, are removed by each reason, and go out. With no `before`, all records come in.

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


def total_note(counts: Counts) -> dict[str, str]:
    """Return an entry that says what the release's totals leave out, if they leave out anything."""
    notes = []
    if SMALL in counts.splits:
        notes.append(f"The totals leave out {SMALL}, which is a part of validation.")
    if counts.further_copies:
        notes.append(f"The documents leave out {counts.further_copies:,} further copies, whose lengths are counted.")
    return {"note": " ".join(notes)} if notes else {}
