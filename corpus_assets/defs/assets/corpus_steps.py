"""The assets of a recipe's corpus steps, such as `step_rank`."""

import inspect
from typing import Any

from corpus_assets.defs.asset import Asset
from corpus_assets.defs.report import Report
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.stage import Stage
from corpus_assets.pipeline.stages import step_stages
from corpus_assets.recipe.model import Recipe


def corpus_step_assets(recipe: Recipe) -> list[Asset]:
    """Return an asset for each corpus step, which the docstring of the step's class describes."""
    assets = []
    for position, (stage, step) in enumerate(zip(step_stages(recipe), recipe.located_corpus_steps, strict=True)):
        with step.loaded() as loaded:
            description = inspect.cleandoc(type(loaded).__doc__ or f"Runs the corpus step {step.name}.")
        assets.append(_asset(stage, position, description))
    return assets


def _asset(stage: Stage, position: int, description: str) -> Asset:
    def run_step(build: Build, keys: set[int]) -> Report:
        build.run(stage, keys)
        step_pass, corpus = build.step_pass(position), build.corpus
        before, outcome = Tally.of(corpus, step_pass.before.reason), step_pass.outcome
        values: dict[str, Any] = flow(build.recipe, before, Tally.of(corpus, outcome.reason))
        if outcome.info.edited:
            values |= {"documents edited": outcome.info.edited, "bytes cut": outcome.info.bytes_cut}
        if outcome.info.columns:
            values["columns added"] = ", ".join(outcome.info.columns)
        if outcome.info.summary:
            values["summary"] = outcome.info.summary
        return Report(outcome.key, values | {f"counted: {name}": count for name, count in outcome.info.counts.items()})

    run_step.__name__, run_step.__doc__ = stage.name, description
    return Asset(unless_released(run_step), stage)
