"""These public functions need Dagster, and import it only when they are called."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpus_assets.release.reader import Release

if TYPE_CHECKING:
    import dagster as dg


def build(
    recipe: str | os.PathLike[str],
    *,
    workers: int | None = None,
    cluster: str | None = None,
    fresh: bool = False,
    sample: str | None = None,
) -> Release:
    """Build a recipe as `corpus build` does, and return the verified release.

    A mistake in the recipe or its inputs raises `CorpusError`.
    """
    from corpus_assets.defs.launch import ShownBuilds, execute_job
    from corpus_assets.defs.resources import Executor
    from corpus_assets.recipe.file import load_recipe

    return execute_job(
        load_recipe(Path(recipe).expanduser()),
        Executor(workers=workers, cluster=cluster),
        ShownBuilds(fresh=fresh, sample=sample),
    )


def corpus_definitions(recipe: str | os.PathLike[str]) -> "dg.Definitions":
    """Return the recipe's Dagster assets, job, sensor, schedule and resources, without reading any input.

    Pass the result to `dagster.Definitions.merge` to add them to an existing project.
    """
    from corpus_assets.defs.jobs import recipe_definitions
    from corpus_assets.recipe.file import load_recipe

    return recipe_definitions(load_recipe(Path(recipe).expanduser()))


def ablation_asset(
    *recipes: str,
    name: str = "ablation",
    baselines: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    **options: Any,
) -> "dg.AssetsDefinition":
    """Return a Dagster asset that runs `corpus ablate` downstream of the recipes with these names.

    It compares the release folders in `baselines`, and then each recipe's latest release. `options` are the command's,
    such as `tokens=1e6` or `evals={"news": "news/*.jsonl"}`. The asset's value is what `--json` prints.
    """
    from corpus_assets.commands.ablate.settings import Settings
    from corpus_assets.defs.ablation import ablation_definition
    from corpus_assets.runtime.places import place

    folders = [baselines] if isinstance(baselines, str | os.PathLike) else baselines
    return ablation_definition(name, recipes, list(map(place, folders)), Settings.of(**options))
