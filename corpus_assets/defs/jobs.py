"""Makes Dagster definitions for any number of recipes: a job each, with its assets and its schedule."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from corpus_assets.defs.asset import Asset
from corpus_assets.defs.assets.cleaned_text import cleaned_text
from corpus_assets.defs.assets.corpus_steps import corpus_step_assets
from corpus_assets.defs.assets.dedup_clusters import dedup_clusters
from corpus_assets.defs.assets.document_tokens import document_tokens
from corpus_assets.defs.assets.family_splits import family_splits
from corpus_assets.defs.assets.protected_text import protected_text
from corpus_assets.defs.assets.raw_sources import raw_sources
from corpus_assets.defs.assets.source_families import source_families
from corpus_assets.defs.assets.token_binaries import token_binaries
from corpus_assets.defs.assets.tokenizer import tokenizer
from corpus_assets.defs.assets.verification_report import verification_report
from corpus_assets.defs.resources import RESOURCES
from corpus_assets.defs.schedules import refresh_schedule
from corpus_assets.defs.sources import SourceObserver, observer_key, source_sensor, source_specs
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe

_ASSETS = [
    raw_sources,
    cleaned_text,
    dedup_clusters,
    protected_text,
    source_families,
    tokenizer,
    document_tokens,
    family_splits,
    token_binaries,
    verification_report,
]


def graph_of(recipe: Recipe) -> list[Asset]:
    """Return the assets of the stages that the recipe uses, each after those that it reads."""
    assets = {asset.name: asset for asset in [*_ASSETS, *corpus_step_assets(recipe)]}
    return [assets[name] for name, stage in stages_of(recipe).items() if stage.used(recipe)]


def recipe_definitions(recipe: Recipe, observer: type[SourceObserver] = SourceObserver) -> dg.Definitions:
    """Return one recipe's assets, job, sensor, schedule and resources. This sets no executor for other jobs."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # each backfill policy warns
        assets = [asset.definition(recipe) for asset in graph_of(recipe)]
    description = "Builds and verifies a release. Choose all partitions; finished work is skipped."
    job = dg.define_asset_job(f"{recipe.name}_build", assets, description=description)
    return dg.Definitions(
        assets=[*source_specs(recipe), *assets],
        jobs=[job],
        schedules=[refresh_schedule(recipe, job)] if recipe.refresh else [],
        sensors=[source_sensor(recipe)],
        resources=RESOURCES | {observer_key(recipe): observer(recipe=str(recipe.file))},
    )


def code_location(parts: Iterable[dg.Definitions]) -> dg.Definitions:
    """Merge definitions, and set the executor of the implicit job that the lineage page and Dagster's CLI use."""
    return dg.Definitions.merge(*parts, dg.Definitions(executor=dg.in_process_executor))


def definitions_for(files: Iterable[Path]) -> dg.Definitions:
    """Return the definitions of these recipes. A broken one becomes an asset that says why, and the others load."""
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
    return code_location(parts)


def _broken(name: str, message: str) -> dg.Definitions:
    # Descriptions are Markdown, where an indented block is literal.
    description = (
        f"This recipe does not load. Correct it and reload the definitions.\n\n    {' '.join(message.split())}"
    )

    @dg.asset(key=["broken_recipes", name], group_name="broken_recipes", description=description)
    def broken() -> None:
        raise dg.Failure(message)

    return dg.Definitions(assets=[broken])
