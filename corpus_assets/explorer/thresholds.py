"""Sorts a column's documents by what a threshold would do to them in a rebuild."""

from enum import StrEnum
from typing import NamedTuple

import polars as pl

from corpus_assets.stages.clean.evaluation import SHOWN_CHARS

_NEIGHBOURS = 4
_VALUE = pl.col("value")


class Side(StrEnum):
    GO = "go"
    STAY = "stay"
    FROZEN = "frozen"  # heldouts that fail it, and stay all the same
    RETURN = "return"  # filtered by the bound that it replaces, and pass it
    BARRED = "barred"  # pass it, but were filtered by another term
    OUT = "out"  # filtered, and fail it too


class SideSize(NamedTuple):
    documents: int = 0
    tokens: int = 0
    missing: int = 0  # the documents that have no value


class Threshold:
    """Tests `value >= at` for a number and `value = at` for a name, or the opposite. A missing value fails.

    `replaced` has the terms of the recipe's `where` that give way to it.
    """

    def __init__(self, rows: pl.LazyFrame, at: float | str, at_least: bool, replaced: list[str]) -> None:
        self._rows, self._is_name, self._at_least = rows, isinstance(at, str), at_least
        holds = _VALUE.eq(at) if self._is_name else _VALUE.ge(pl.lit(at, pl.Int128) if isinstance(at, int) else at)
        passes, filtered = (holds if at_least else ~holds).fill_null(False), pl.col("failed").is_not_null()
        lifted = pl.col("failed").cast(pl.String).is_in([term[:SHOWN_CHARS] for term in replaced])
        self._tests = {
            Side.GO: ~filtered & ~passes & ~pl.col("frozen"),
            Side.STAY: ~filtered & passes,
            Side.FROZEN: ~passes & pl.col("frozen"),
            Side.RETURN: filtered & passes & lifted,
            Side.BARRED: filtered & passes & ~lifted,
            Side.OUT: filtered & ~passes,
        }

    def rows_on(self, side: Side) -> pl.LazyFrame:
        return self._rows.filter(self._tests[side])

    def summary(self) -> tuple[dict[Side, SideSize], dict[Side, dict[int, object]]]:
        """Count each side, and pick by uid a few values close to the threshold from the sides that it decides."""
        side = pl.coalesce(pl.when(test).then(number) for number, test in enumerate(self._tests.values()))
        counts = self._rows.group_by(side=side).agg(pl.len(), pl.sum("tokens"), _VALUE.null_count())
        shown = [Side.GO, Side.STAY, Side.RETURN]
        counted, *found = pl.collect_all([counts, *map(self._nearest, shown)], engine="streaming")
        sizes = {number: SideSize(*size) for number, *size in counted.rows()}
        return (
            {side: sizes.get(number, SideSize()) for number, side in enumerate(self._tests)},
            {side: dict(table.rows()) for side, table in zip(shown, found, strict=True)},
        )

    def _nearest(self, side: Side) -> pl.LazyFrame:
        rows = self.rows_on(side).select("uid", "value").drop_nulls("value")
        if self._is_name:
            return rows.head(_NEIGHBOURS)
        below = (side == Side.GO) == self._at_least
        return rows.top_k(_NEIGHBOURS, by="value", reverse=not below).sort("value", descending=below)
