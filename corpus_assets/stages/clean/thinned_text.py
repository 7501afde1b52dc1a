"""Leaves a piece's dropped records out of its rows, so that no later stage spends anything on them.

A record is dropped if it is unreadable, skipped or empty, or if a step removed it. A row for such a record is never
wrong, since it has its reason. So a piece with few of them keeps all its rows, and any record can get its row back.
"""

from typing import Any, Self

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.keys import look_up
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.store import Column
from corpus_assets.stages.clean.cleaned_text import COLUMNS, ROW_COLUMNS, CleanedText, counts_of
from corpus_assets.stages.clean.loss_spans import has_spans
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.steps.protocol import ROW

# Thinning copies about 70 bytes for each row that stays, and saves about 230 for each that goes.
LEAST_DROPPED_SHARE = 0.25


def is_worth_thinning(text: CleanedText, source: Source) -> bool:
    """Tell whether enough of a piece's records are dropped. Joining and loss masks need every record's row."""
    dropped = text.info.count - text.info.reasons.get(Reason.KEPT, 0)
    is_plain = not (source.join or source.repositories)
    return dropped > LEAST_DROPPED_SHARE * text.info.count and is_plain and not has_spans(text)


class ThinnedText(CleanedText):
    """Stores the columns of some rows of `whole`. Their text, details and groups' names stay in `whole` itself."""

    kind = "thinned"
    record = Column()  # each row's number in `whole`
    whole: CleanedText

    def of(self, whole: CleanedText) -> Self:
        self.whole = whole
        return self

    def __reduce__(self) -> Any:
        return *super().__reduce__()[:2], {"whole": self.whole}

    def write(self, recalled: np.ndarray) -> None:
        """Store the rows that the steps kept, and the `recalled` ones."""
        whole = self.whole
        stays = whole.reason == Reason.KEPT
        stays[recalled] = True
        stays[0] = True  # so the block stays in the corpus, with its counts and the types of its columns
        rows = np.flatnonzero(stays)
        per_span = np.diff(np.searchsorted(rows, np.cumsum([0, *whole.info.records])))
        with self.create() as draft:
            draft.append(record=rows, offsets=whole.offsets[np.append(rows, len(stays))])
            draft.append(**{name: whole.mapped(name)[rows] for name in ROW_COLUMNS if whole.has(name)})
            for table in whole.tables(COLUMNS):  # one that is left empty still gives its columns' types
                is_row, places = look_up(rows, table[ROW].to_numpy())
                position = table.column_names.index(ROW)
                draft.append_table(
                    COLUMNS, table.filter(is_row).set_column(position, ROW, pa.array(places, pa.int64()))
                )
            counts = {"count": len(rows), "records": per_span.tolist(), "reasons": counts_of(whole.reason[rows])}
            draft.info = whole.info.model_copy(update=counts)

    def group_names(self, keys: np.ndarray) -> pa.Array:
        return self.whole.group_names(keys)

    @property
    def rows_fingerprint(self) -> str:
        return fingerprint(self.whole.rows_fingerprint, super().rows_fingerprint)

    def _values(self) -> Any:
        return self.whole._values()  # a dropped record has no text, so the other rows' values lie as they did
