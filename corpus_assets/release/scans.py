"""Opens a release's Parquet tables for polars."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def scan(*files: Path) -> "pl.LazyFrame":
    """Return the files as one lazy table. Their paths are taken literally, as no glob and no Hive partition."""
    import polars as pl

    return pl.scan_parquet(list(map(os.fspath, files)), glob=False, hive_partitioning=False)
