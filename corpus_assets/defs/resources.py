"""Defines the Dagster resources: the executor, a run's locks and workers, and the release's I/O manager."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Self

import dagster as dg
from pydantic import Field, PrivateAttr

from corpus_assets.defs import tags
from corpus_assets.defs.orphans import close_orphans, process_of, process_tags
from corpus_assets.pipeline import build_workers
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.reader import Release, open_release
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers

RELEASE_IO = "corpus_release"
OUTPUT_FOLDER = "output folder"  # in the metadata of the asset whose value is the release


class Executor(dg.ConfigurableResource):
    """Configures where the parallel work of each asset runs."""

    workers: int | None = Field(default=None, description="Local processes; by default one per core.")
    cluster: str | None = Field(default=None, description="A Dask scheduler's address, in place of local processes.")


class Builds(dg.ConfigurableResource):
    """Holds each recipe's lock and workers for as long as a process runs its assets."""

    fresh: bool = Field(default=False, description="Start over instead of continuing from the last release.")
    sample: str | None = Field(default=None, description="Run a pilot on this share of every source, such as 1%.")
    _held: ExitStack = PrivateAttr()
    _workers: dict[str, Workers] = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        self._workers = {}
        with ExitStack() as self._held:
            if (instance := context.instance) and (run := context.run):
                close_orphans(instance)
                if self.sample:
                    instance.add_run_tags(run.run_id, {tags.SAMPLE: self.sample})
                if not process_of(run):  # taken off again, since a run may outlive this process
                    instance.add_run_tags(run.run_id, process_tags(run.run_id))
                    self._held.callback(instance.add_run_tags, run.run_id, {tags.PROCESS: ""})
            yield self

    def terminal(self) -> Observer:
        """Return the observer that shows progress besides the run's log. This one shows nothing."""
        return Observer()

    def open_workers(self, recipe: Recipe, executor: Executor) -> AbstractContextManager[Workers]:
        return build_workers.workers_for(recipe, executor.workers, executor.cluster)

    def workers_for(self, recipe: Recipe, executor: Executor, observer: Observer) -> Workers:
        """Return the recipe's workers. The first call starts them, and waits to take the output's lock."""
        if recipe.name not in self._workers:
            # Workers start before the lock is taken, or they would inherit it, and end before it is given up.
            lock = self._held.enter_context(ExitStack())
            workers = self._held.enter_context(self.open_workers(recipe, executor))
            lock.enter_context(
                locked(
                    [recipe.output_folder, recipe.work_folder],
                    lambda folder: observer.inform(f"Waiting for the other build that holds {folder}"),
                    observer.inform,
                )
            )
            self._workers[recipe.name] = workers
        return self._workers[recipe.name]


class ReleaseIO(dg.ConfigurableIOManager):
    """Loads the release that `latest` points to, for a user's asset that takes `verification_report` as input."""

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """Do nothing, since the release is on disk already."""

    def load_input(self, context: dg.InputContext) -> Release:
        assert context.upstream_output
        return open_release(context.upstream_output.definition_metadata[OUTPUT_FOLDER])


# One object for each key, since Dagster merges definitions that share a key only if they share its resource.
RESOURCES = {"executor": Executor(), "builds": Builds(), RELEASE_IO: ReleaseIO()}
