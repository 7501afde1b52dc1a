"""Runs a recipe's job in this process, as `corpus build` and `corpus_assets.build` do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from corpus_assets.defs.due_partitions import due_partitions
from corpus_assets.defs.in_process import execute_in_process
from corpus_assets.defs.instance import open_instance, storage_failure
from corpus_assets.defs.jobs import code_location, recipe_definitions
from corpus_assets.defs.names import build_job_name, pilot_job_name
from corpus_assets.defs.resources import Builds, Executor
from corpus_assets.defs.tags import all_partitions
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import parse_share, pilot_of
from corpus_assets.release.reader import Release, open_release
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal import ProgressBars
from corpus_assets.runtime.workers import Workers


class ShownBuilds(Builds):
    """A `Builds` resource that also shows progress bars on stderr."""

    _bars: ProgressBars = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with ProgressBars() as self._bars, super().yield_for_execution(context):
            yield self

    def terminal(self) -> Observer:
        return self._bars


def builds_on(workers: Workers, stop: Callable[[], None]) -> type[ShownBuilds]:
    """Return a `Builds` resource for workers that are open. Dagster copies a resource, so its class holds them."""

    class CommandBuilds(ShownBuilds):
        @contextmanager
        def open_workers(self, recipe: Recipe, executor: Executor) -> Iterator[Workers]:
            try:
                yield workers
            finally:
                stop()

    return CommandBuilds


def execute_job(recipe: Recipe, executor: Executor, builds: Builds, idle_workers: Workers | None = None) -> Release:
    """Materialize every asset in one run, or run a pilot, and return the release.

    A caller that expects no work passes its `idle_workers`. The run then leaves out partitions that are up to date.
    """
    pilot = None if builds.sample is None else pilot_of(recipe, parse_share(builds.sample))
    name, partitions = (pilot_job_name(recipe), {}) if pilot else (build_job_name(recipe), all_partitions(recipe))
    job = code_location([recipe_definitions(recipe)]).resolve_job_def(name)
    try:
        with open_instance() as instance:
            if idle_workers:
                partitions = due_partitions(recipe, idle_workers, instance)
            result = execute_in_process(job, instance, partitions, resources={"executor": executor, "builds": builds})
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except Exception as failure:
        raise (storage_failure(failure) or failure) from None
    if pilot:
        return open_release(pilot.output_folder / "latest")
    return result.asset_value([recipe.name, "verification_report"])
