"""Runs a recipe's job in this process, as `corpus build` and `corpus_assets.build` do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

import dagster as dg
from pydantic import PrivateAttr

from corpus_assets.defs import tags
from corpus_assets.defs.instance import open_instance, process_tag, storage_failure
from corpus_assets.defs.jobs import code_location, recipe_definitions
from corpus_assets.defs.resources import Builds, Executor
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.reader import Release
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal import ProgressBars

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class ShownBuilds(Builds):
    """A `Builds` resource that also shows progress bars on stderr."""

    _bars: ProgressBars = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with ProgressBars() as self._bars, super().yield_for_execution(context):
            yield self

    def terminal(self) -> Observer:
        return self._bars


class CommandBuilds(ShownBuilds):
    """A `Builds` resource for the command line, which has the process to itself and so may fork its workers."""

    may_fork: ClassVar[bool] = True


def execute_job(recipe: Recipe, executor: Executor, builds: Builds) -> Release:
    """Materialize every partition of every asset in one run, and return the release. Re-raise an asset's error."""
    partitions = tags.all_partitions(builds.as_run(recipe))
    job = code_location([recipe_definitions(recipe)]).resolve_job_def(f"{recipe.name}_build")
    run_tags = partitions | tags.ON_JOB_PAGE | {tags.PROCESS: process_tag(), tags.MAX_RETRIES: "0"}
    try:
        with open_instance() as instance:
            resources = {"executor": executor, "builds": builds}
            result = job.execute_in_process(_QUIET, instance, tags=run_tags, resources=resources)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except Exception as failure:
        cause: BaseException | None = failure
        while cause and not isinstance(cause, CorpusError):
            cause = cause.__cause__
        raise (cause or storage_failure(failure) or failure) from None
    return result.asset_value([recipe.name, "verification_report"])
