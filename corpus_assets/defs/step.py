"""Does what every step of a run shares: it opens the stage's context, and turns errors into Dagster's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.names import observer_key
from corpus_assets.defs.resources import Builds
from corpus_assets.defs.run_log import RunLog, StepContext
from corpus_assets.errors import CorpusError, ResumableError, TransientError, worded_system_errors
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.objects.bucket import forget_all
from corpus_assets.stages.context import Context

NETWORK_RETRIES, RETRY_SECONDS = 2, 10


@dataclass(frozen=True)
class Prepared:
    """Tells a run's steps how its preparation went."""

    error: CorpusError | None = None  # the first step raises it, so that the UI shows it as that step's failure
    delegated: bool = False  # another run has done all the work


def resource_keys(recipe: Recipe) -> set[str]:
    return {"builds", "executor", observer_key(recipe)}


def is_delegated(context: StepContext, recipe: Recipe) -> bool:
    return bool(getattr(context.resources, observer_key(recipe)).delegated)


@contextmanager
def stage_context(context: StepContext, recipe: Recipe) -> Iterator[Context]:
    """Yield the context for a step's stage. A `CorpusError` in the block fails the step with its message."""
    builds: Builds = context.resources.builds
    prepared: Prepared = getattr(context.resources, observer_key(recipe))
    try:
        if prepared.error:
            raise prepared.error
        log = RunLog(context, builds.terminal())
        with worded_system_errors(recipe.output_folder):
            workers = builds.workers_for(recipe, context.resources.executor, log)
            log.checkpoint()
            yield Context.of(recipe, workers, log)
    except CorpusError as error:
        forget_all()  # a task that fails does not report what it changed in a store
        # A RetryPolicy would also retry a step that the user has interrupted or terminated.
        if isinstance(error, TransientError) and not prepared.error and context.retry_number < NETWORK_RETRIES:
            raise dg.RetryRequested(NETWORK_RETRIES, RETRY_SECONDS * 2**context.retry_number) from error
        if not isinstance(error, ResumableError) and not prepared.error:
            context.instance.add_run_tags(context.run.run_id, {tags.NEEDS_CHANGE: "true"})
        raise dg.Failure(str(error), allow_retries=False) from error
