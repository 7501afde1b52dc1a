"""The two resources: where work runs, and the builds that one Dagster run has open."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import dagster as dg

from corpus_assets.defs.instance import PROCESS_TAG, close_orphans, process_tag
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.graph import steps_of
from corpus_assets.pipeline.run import Request, Run
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.progress import Observer

RunOpener = Callable[[Recipe, dg.AssetExecutionContext], Run]


@dg.resource(
    description="Where the parallel work of each step runs.",
    config_schema={
        "workers": dg.Field(dg.Noneable(int), None, description="Local processes; by default one per core."),
        "cluster": dg.Field(
            dg.Noneable(str), None, description="A Dask scheduler's address, in place of local processes."
        ),
    },
)
def executor(context: dg.InitResourceContext) -> dict[str, Any]:
    return dict(context.resource_config)


@dg.resource(
    description="Holds each recipe's lock and workers for the length of a run.",
    config_schema={
        "fresh": dg.Field(bool, False, description="Start over instead of continuing from the last release.")
    },
    required_resource_keys={"executor"},
)
def builds(init: dg.InitResourceContext) -> Iterator[RunOpener]:
    runs: dict[str, Run] = {}
    with ExitStack() as stack:

        def open_run(recipe: Recipe, context: dg.AssetExecutionContext) -> Run:
            if recipe.name not in runs:
                close_orphans(context.instance)
                context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: process_tag()})
                selected = context.run.step_keys_to_execute or context.job_def.graph.node_names()
                steps = [step for step in steps_of(recipe) if f"{recipe.name}__{step.name}" in selected]
                keys = _partitions(recipe, context) if any(step.partitioned for step in steps) else set()
                names = [step.name for step in steps]
                request = Request(recipe, names, keys, **init.resource_config, **init.resources.executor)
                runs[recipe.name] = stack.enter_context(Run(request, Observer()))
            return runs[recipe.name]

        yield open_run


def _partitions(recipe: Recipe, context: dg.AssetExecutionContext) -> set[int]:
    if context.has_partition_key:
        return {int(context.partition_key)}
    if not context.has_partition_key_range:
        raise CorpusError(
            f"this run has no partitions; choose some, such as the range 000...{recipe.partition_keys[-1]}"
        )
    span = context.partition_key_range
    return set(range(int(span.start), int(span.end) + 1))
