"""Makes Dagster definitions for any number of recipes: a job each, with its assets and its schedule."""

import warnings
from collections.abc import Callable, Iterable

import dagster as dg

from corpus_assets.defs.graph import graph_of
from corpus_assets.defs.names import build_job_name, observer_key
from corpus_assets.defs.pilot_job import pilot_job
from corpus_assets.defs.preparation import Preparation
from corpus_assets.defs.resources import RESOURCES
from corpus_assets.defs.schedules import refresh_schedule
from corpus_assets.defs.sources import source_sensor, source_specs
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_folders


def recipe_definitions(recipe: Recipe, first: Callable[[], None] = lambda: None) -> dg.Definitions:
    """Return one recipe's assets, jobs, sensor, schedule and resources. This sets no executor for other jobs.

    Each run calls `first` as it starts, and fails with any `CorpusError` that it raises.
    """
    graph = graph_of(recipe)
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # each backfill policy warns
        assets = [asset.definition(recipe) for asset in graph]
    description = "Builds and verifies a release. Choose all partitions; finished work is skipped."
    job = dg.define_asset_job(build_job_name(recipe), assets, description=description)
    preparation = Preparation(recipe, graph, lambda name: code_location([definitions]).resolve_job_def(name), first)
    definitions: dg.Definitions = dg.Definitions(
        assets=[*source_specs(recipe), *assets],
        jobs=[job, pilot_job(recipe, graph_of(pilot_folders(recipe)))],
        schedules=[refresh_schedule(recipe, job)] if recipe.refresh else [],
        sensors=[source_sensor(recipe)],
        resources=RESOURCES | {observer_key(recipe): preparation.resource()},
    )
    return definitions


def code_location(parts: Iterable[dg.Definitions]) -> dg.Definitions:
    """Merge definitions, and set the executor of the implicit job that the lineage page and Dagster's CLI use."""
    return dg.Definitions.merge(*parts, dg.Definitions(executor=dg.in_process_executor))
