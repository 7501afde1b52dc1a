"""Derives a pilot's recipe, which reads a share of every source, has its own folder and extends no release."""

import re

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Pilot, Recipe

_LEAST_SHARE = 1e-8
# A few bad records can be a large share of a sample, so only a source that is mostly unreadable stops a pilot.
_MAX_UNREADABLE = 0.5


def parse_share(text: str) -> float:
    """Parse a share such as `1%` or `0.01`. A bare 1 is refused, since it could mean 1% or 100%."""
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE]-\d+)?)\s*(%?)\s*", text)
    share = float(match[1]) / (100 if match[2] else 1) if match else 0
    if not (match and _LEAST_SHARE <= share <= 1 and (match[2] or share < 1)):
        raise CorpusError(f"--sample: {text!r} is not a share; give one from 0.000001% to 100%, such as 1%")
    return share


def pilot_of(recipe: Recipe, share: float) -> Recipe:
    """Return the recipe for a pilot on `share` of the inputs.

    The heldouts shrink with the share. A budget or phases are dropped, so that it shows what the sources supply.
    """
    split = recipe.split
    if split:
        sizes = split.model_dump(include={"validation", "test", "validation_small"})
        split = split.model_copy(update={name: int(size * share) for name, size in sizes.items()})
    sources = tuple(
        source.model_copy(update={"max_unreadable": max(source.max_unreadable, _MAX_UNREADABLE)})
        for source in recipe.sources
    )
    # A sample may have fewer documents than the recipe has shards.
    outputs = tuple(
        output.model_copy(update={"shards": 1}) if hasattr(output, "shards") else output for output in recipe.outputs
    )
    # Dagster takes longer to record 32 partitions than a small pilot takes to run.
    changed = {"sources": sources, "outputs": outputs, "split": split, "extends": None, "partitions": 1}
    pilot = recipe.model_copy(update=changed | {"budget": None, "phases": ()})
    pilot._pilot = Pilot(share, recipe)
    return pilot


def pilot_folders(recipe: Recipe) -> Recipe:
    """Return a recipe with the output and work folders that all pilots of `recipe` share."""
    return pilot_of(recipe, 1)
