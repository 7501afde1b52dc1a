"""Opens a release's Parquet tables for polars."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from corpus_assets.runtime.objects.cache import pinned
from corpus_assets.runtime.places import stored

if TYPE_CHECKING:
    import polars as pl


def scan(*files: Path, lasting: bool = False) -> "pl.LazyFrame":
    """Return the files as one lazy table. Their paths are taken literally, as no glob and no Hive partition.

    A `lasting` one may be collected at any later time, even if it is stored and the cache has dropped its copy.
    """
    import polars as pl

    paths = [pinned(os.fspath(file)) if lasting and stored(file) else os.fspath(file) for file in files]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)
