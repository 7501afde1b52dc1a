"""Defines the job that runs a pilot. Its steps are ops, so the assets keep the release's figures and checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from corpus_assets.defs.asset import Asset
from corpus_assets.defs.names import pilot_job_name
from corpus_assets.defs.report import as_metadata
from corpus_assets.defs.step import resource_keys, stage_context
from corpus_assets.defs.tags import SAMPLE
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import parse_share, pilot_of

_USUAL_SHARE = "1%"


def pilot_job(recipe: Recipe, graph: list[Asset]) -> dg.JobDefinition:
    """Create a job that runs the stages of these assets, one after another, on a share of the inputs."""

    @dg.job(
        name=pilot_job_name(recipe),
        description="Runs a pilot on 1% of every source, or on the `sample` of the resource `builds`. "
        "It changes no asset, and never moves `latest`.",
        tags={SAMPLE: _USUAL_SHARE},
        executor_def=dg.in_process_executor,
    )
    def pilot() -> None:
        before: list[Any] = []
        for asset in graph:
            before = [_op(recipe, asset)(before)]

    return pilot


def _op(recipe: Recipe, asset: Asset) -> dg.OpDefinition:
    @dg.op(
        name=f"{pilot_job_name(recipe)}__{asset.name}",
        description=asset.work.__doc__,
        ins={"before": dg.In(dg.Nothing)},
        out=dg.Out(dg.Nothing),
        required_resource_keys=resource_keys(recipe),
    )
    def run(context: dg.OpExecutionContext) -> Iterator[dg.Output[None]]:
        share = context.resources.builds.sample or _USUAL_SHARE
        with stage_context(context, pilot_of(recipe, parse_share(share))) as stage:
            report = asset.run(stage, {0}, fresh=False)
            if report.error:
                raise report.error
        yield dg.Output(None, metadata=as_metadata({"pilot": f"{share} of every source", **report.values}))

    return run
