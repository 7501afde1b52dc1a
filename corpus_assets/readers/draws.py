"""Which records of a span a pilot takes."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.hashes import scramble

if TYPE_CHECKING:
    from corpus_assets.readers.protocol import Records

UNKNOWN_ROW = -1


class Draw(NamedTuple):
    """One record at random from each run of 1 / `share`, so the count is even and no period in the data is echoed."""

    share: float
    seed: int
    first_row: int | None  # the span's in its file, unless only reading all before it would tell

    def between(self, start: int, stop: int) -> np.ndarray:
        """The rows that are taken, among those of the span from `start` to `stop`."""
        shift = self.seed % 2**32  # or a span's first run would always be whole, and its last always cut
        runs = np.arange(max(int((start + shift) * self.share) - 1, 0), int((stop + shift) * self.share) + 3)
        edges = np.ceil(runs / self.share).astype(np.int64)
        rows = edges[:-1] + (scramble(runs[:-1], self.seed) % np.diff(edges).astype(np.uint64)).astype(np.int64) - shift
        return rows[(rows >= start) & (rows < stop)]

    def first(self, count: int) -> np.ndarray:
        """The span's rows of the first `count` records that are taken."""
        return self.between(0, int((count + 2) / self.share) + 1)[:count]

    def file_rows(self, count: int) -> np.ndarray:
        return np.full(count, UNKNOWN_ROW) if self.first_row is None else self.first_row + self.first(count)

    def among(self, records: "Records", start: int) -> "Records":
        """Those taken of a batch that begins at the span's row `start`."""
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
