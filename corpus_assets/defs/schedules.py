"""Defines the Dagster schedule for a recipe's `refresh` key."""

from typing import Any

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.graph import outdated_graph
from corpus_assets.defs.orphans import close_orphans
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.damaged_files import may_heal
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.stages import inputs_stamp
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe

_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")]


def refresh_schedule(recipe: Recipe, job: Any) -> dg.ScheduleDefinition:
    """Create a schedule that runs `job`, unless it is running, or nothing has changed since it succeeded or failed."""

    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        close_orphans(context.instance)
        if context.instance.get_runs(dg.RunsFilter(job_name=job.name, statuses=_ACTIVE), limit=1):
            return dg.SkipReason("A build of this recipe is still running")
        now = load_recipe(recipe.file)  # the run will read it anew too
        if outdated := outdated_graph(recipe, now):
            raise CorpusError(outdated)
        output_folder, stamp = OutputFolder.of(now), inputs_stamp(Inputs(now, sampled=True))
        last = output_folder.last_build()
        if last.get("inputs_stamp") == stamp and output_folder.latest.exists() and not may_heal(now):
            return dg.SkipReason(f"No input or setting has changed since release {last['id']}")
        for run in context.instance.get_runs(dg.RunsFilter(job_name=job.name), limit=1):
            failed_alike = run.tags.get(tags.NEEDS_CHANGE) and run.tags.get(tags.INPUTS) == stamp
            if failed_alike and tags.all_partitions(recipe).items() <= run.tags.items():
                return dg.SkipReason(
                    f"Run {run.run_id[:8]} failed, and no input or setting has changed since. "
                    "Fix what its error names, or launch the job yourself."
                )
        return dg.RunRequest(tags=tags.all_partitions(recipe))

    try:
        return dg.ScheduleDefinition(
            name=f"{recipe.name}_refresh",
            description="Builds again if an input file or the recipe has changed.",
            cron_schedule=recipe.refresh,
            job=job,
            execution_fn=tick,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise CorpusError(
            f"{recipe.file}: refresh: {recipe.refresh!r} is not a cron schedule such as '0 3 * * *'"
        ) from None
