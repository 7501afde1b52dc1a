"""Reports the partitions of an upstream asset that a stage needs and that are missing."""

import itertools
from collections.abc import Iterable

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe

HELDOUT_PARTITION = 0  # frozen heldouts are loaded and encoded with it


def key_ranges(partitions: Iterable[int]) -> str:
    """Format partition numbers as Dagster spells them, such as "000...003, 007"."""
    groups = itertools.groupby(enumerate(sorted(set(partitions))), lambda pair: pair[1] - pair[0])
    runs = [[f"{key:03d}" for _, key in run] for _, run in groups]
    return ", ".join(f"{run[0]}...{run[-1]}" if len(run) > 1 else run[0] for run in runs)


def require_partitions(recipe: Recipe, asset: str, missing: Iterable[int]) -> None:
    """Raise `CorpusError` if any partition of `asset` is `missing`. Dagster itself would run on a partial input."""
    if keys := key_ranges(missing):
        raise CorpusError(
            f"{recipe.name}/{asset} is missing or stale in partitions {keys}; backfill those keys, or build everything"
        )
