"""Names the partitions of an upstream asset that a stage needs and does not find."""

import itertools
from collections.abc import Iterable

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe

HELDOUT_PARTITION = 0  # frozen heldouts are loaded and encoded with it


def key_ranges(partitions: Iterable[int]) -> str:
    """Partitions as Dagster spells them: 000...003, 007."""
    groups = itertools.groupby(enumerate(sorted(set(partitions))), lambda pair: pair[1] - pair[0])
    runs = [[f"{key:03d}" for _, key in run] for _, run in groups]
    return ", ".join(f"{run[0]}...{run[-1]}" if len(run) > 1 else run[0] for run in runs)


def require_partitions(recipe: Recipe, asset: str, missing: Iterable[int]) -> None:
    """Raises if `missing` has any key, since Dagster will run a stage on part of its input."""
    if keys := key_ranges(missing):
        raise CorpusError(
            f"{recipe.name}/{asset} is missing or stale in partitions {keys}; backfill those keys, or build everything"
        )
