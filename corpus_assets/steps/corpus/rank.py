"""The corpus step `rank`."""

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.settings import Text
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import ROW, ColumnName


class Rank(CorpusStep):
    """Adds `<column>_rank`: the share of the tokens in a document's stratum that score lower than it does."""

    column: ColumnName
    """The score: a number, date or time. A document without one gets no rank, and its tokens do not count."""
    by: Text | None = None
    """The column whose values are the strata; by default the corpus is one stratum."""
    into: ColumnName | None = None
    """The name of the new column; by default `<column>_rank`."""

    def columns(self) -> list[str]:
        return [self.column, "tokens", *filter(None, [self.by])]

    def gather(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        strata = batch[self.by] if self.by else pa.nulls(len(batch), pa.int8())
        return pa.record_batch(
            [batch[ROW], batch[self.column], batch["tokens"], strata], [ROW, "score", "tokens", "stratum"]
        )

    def decide(self, gathered: pa.Table) -> pa.Table:
        import polars as pl

        documents = pl.DataFrame(gathered).cast({"tokens": pl.Int64})
        score, tokens = pl.col("score"), pl.col("tokens")
        try:
            if documents.schema["score"] == pl.String:  # CSV files hold numbers as text
                documents = documents.with_columns(score.str.strip_chars().replace("", None).cast(pl.Float64))
            documents = documents.fill_nan(None).drop_nulls("score").sort("score")
            documents = documents.with_columns(lower=(tokens.cum_sum() - tokens).over("stratum"))
            share = pl.col("lower").min().over("stratum", "score") / tokens.sum().over("stratum")
            return documents.select(ROW, share.alias(self.into or f"{self.column}_rank")).to_arrow()
        except pl.exceptions.PolarsError:
            raise CorpusError(f"corpus_steps: rank cannot order {self.column}; name a number, date or time") from None
