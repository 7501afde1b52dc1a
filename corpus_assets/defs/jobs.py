"""Dagster definitions for any number of recipes: a job each, with its assets and its schedule."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from corpus_assets.defs.graph import Prepare, recipe_assets
from corpus_assets.defs.resources import builds, executor
from corpus_assets.defs.schedules import refresh_schedule
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe


def recipe_definitions(recipe: Recipe, prepare: Prepare | None = None) -> dg.Definitions:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # each backfill policy warns
        sources, assets = recipe_assets(recipe, prepare)
    description = "Builds and verifies a release. Choose all partitions; finished work is skipped."
    job = dg.define_asset_job(
        f"{recipe.name}_build", assets, description=description, executor_def=dg.in_process_executor
    )
    schedules = [refresh_schedule(recipe, job)] if recipe.refresh else []
    return dg.Definitions(assets=[*sources, *assets], jobs=[job], schedules=schedules)


def merged(parts: Iterable[dg.Definitions]) -> dg.Definitions:
    # Steps share one run's lock and workers. The lineage page uses an implicit job, so its executor is set here.
    shared = dg.Definitions(resources={"executor": executor, "builds": builds}, executor=dg.in_process_executor)
    return dg.Definitions.merge(*parts, shared)


def definitions_for(files: Iterable[Path]) -> dg.Definitions:
    """A broken recipe becomes one asset that says what is wrong, so that the others still load."""
    parts = []
    names: dict[str, Path] = {}
    for number, file in enumerate(dict.fromkeys(file.absolute() for file in files)):
        try:
            recipe = load_recipe(file)
            if names.setdefault(recipe.name, file) != file:
                raise CorpusError(f"{file}: name: {recipe.name} is taken by {names[recipe.name]}; choose another")
            parts.append(recipe_definitions(recipe))
        except CorpusError as error:
            parts.append(_broken(f"{re.sub(r'[^A-Za-z0-9_]', '_', file.stem)}_{number}", str(error)))
    return merged(parts)


def _broken(name: str, message: str) -> dg.Definitions:
    # Descriptions are Markdown, where an indented block is literal.
    description = (
        f"This recipe does not load. Correct it and reload the definitions.\n\n    {' '.join(message.split())}"
    )

    @dg.asset(key=["broken_recipes", name], group_name="broken_recipes", description=description)
    def broken() -> None:
        raise dg.Failure(message)

    return dg.Definitions(assets=[broken])
