"""Samples the records of a span for a pilot build."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.hashes import scramble

if TYPE_CHECKING:
    from corpus_assets.readers.protocol import Records

UNKNOWN_ROW = -1


class Draw(NamedTuple):
    """Samples one random record from each run of 1 / `share` records.

    The count is therefore even across the file, and a period in the data cannot bias the sample.
    """

    share: float
    seed: int
    first_row: int | None  # the span's first row in its file; None if only reading all earlier rows would tell

    def between(self, start: int, stop: int) -> np.ndarray:
        """Return the sampled row numbers of the span from `start` up to `stop`."""
        shift = self.seed % 2**32  # or a span's first run would always be whole, and its last always cut
        runs = np.arange(max(int((start + shift) * self.share) - 1, 0), int((stop + shift) * self.share) + 3)
        edges = np.ceil(runs / self.share).astype(np.int64)
        rows = edges[:-1] + (scramble(runs[:-1], self.seed) % np.diff(edges).astype(np.uint64)).astype(np.int64) - shift
        return rows[(rows >= start) & (rows < stop)]

    def first(self, count: int) -> np.ndarray:
        """Return the row numbers, within the span, of the first `count` sampled records."""
        return self.between(0, int((count + 2) / self.share) + 1)[:count]

    def file_rows(self, count: int) -> np.ndarray:
        """Return the row numbers, within the file, of the first `count` sampled records, or `UNKNOWN_ROW` for each."""
        return np.full(count, UNKNOWN_ROW) if self.first_row is None else self.first_row + self.first(count)

    def among(self, records: "Records", start: int) -> "Records":
        """Keep the records of a batch that a pilot has drawn. `start` is the number of records read before it."""
        rows = self.between(start, start + records.count) - start
        if len(rows) == records.count:
            return records
        places = {row: place for place, row in enumerate(rows.tolist())}
        return replace(
            records,
            count=len(rows),
            columns={name: _taken(column, rows) for name, column in records.columns.items()},
            problems={places[row]: text for row, text in records.problems.items() if row in places},
            skipped={places[row]: text for row, text in records.skipped.items() if row in places},
        )


def _taken(column: "list[object] | pa.Array", rows: np.ndarray) -> "list[object] | pa.Array":
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:  # Arrow cannot take from views
        return pa.concat_arrays([column[:0], *(column[row : row + 1] for row in rows.tolist())])
