"""Chooses the partitions that `corpus build` asks Dagster for. Recording one costs 80 ms, even if it has no work."""

from contextlib import suppress

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.graph import graph_of
from corpus_assets.defs.names import build_job_name
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers
from corpus_assets.stages.context import Context


def due_partitions(recipe: Recipe, workers: Workers, instance: dg.DagsterInstance) -> dict[str, str]:
    """Return the run's tags for all partitions, unless none has work and Dagster shows each as it is now.

    A run needs some partition, so it then gets the first. It still has every asset and every check.
    """
    context = Context.of(recipe, workers, Observer())
    candidate = Candidate(Build(context, Inputs(recipe), stages_of(recipe), fresh=False))
    with suppress(CorpusError, OSError):  # the run says what is wrong
        if _shows_last_build(recipe, instance, candidate) and _has_nothing_to_do(candidate):
            return tags.first_partition(recipe)
    return tags.all_partitions(recipe)


def _shows_last_build(recipe: Recipe, instance: dg.DagsterInstance, candidate: Candidate) -> bool:
    """Tell whether the job's last run was that build, or one like this after it, and no partition was wiped since."""
    run = next(iter(instance.get_runs(dg.RunsFilter(job_name=build_job_name(recipe)), limit=1)), None)
    if not (run and run.is_success and run.tags.get(tags.INPUTS) == candidate.output.last_build().get("inputs_stamp")):
        return False
    partitioned = [asset.key(recipe) for asset in graph_of(recipe) if asset.stage.partitioned]
    was_whole = tags.UNCHANGED in run.tags or tags.partitions_of(run) == tags.all_partitions(recipe)
    return was_whole and all(
        instance.get_materialized_partitions(key) >= {*recipe.partition_keys} for key in partitioned
    )


def _has_nothing_to_do(candidate: Candidate) -> bool:
    """Tell whether the build would find its release and all its work. Without the lock, it must not repair either."""
    output, latest = candidate.output, candidate.output.latest.resolve()
    is_whole = output.untouched(latest) and output.has_entries_of(latest.name)
    return is_whole and candidate.is_identified() and candidate.id == latest.name
