"""The corpus step `cap`."""

import polars as pl
import pyarrow as pa

from corpus_assets.steps import CorpusStep


class Cap(CorpusStep):
    """Keeps the first `limit` documents that have each value of `column`."""

    column: str
    limit: int = 100

    def columns(self) -> list[str]:
        return [self.column]

    def decide(self, gathered: pa.Table) -> pa.Table:
        beyond = pl.DataFrame(gathered).filter(pl.int_range(pl.len()).over(self.column) >= self.limit)
        return beyond.select("_row", _removal=pl.lit(f"beyond the first {self.limit}")).to_arrow()
