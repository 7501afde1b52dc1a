"""Runs a recipe's job in this process, as `corpus build` does."""

import dagster as dg

from corpus_assets.defs.event_log import lasting_connections
from corpus_assets.defs.graph import all_partitions
from corpus_assets.defs.instance import LOCATION, PROCESS_TAG, open_instance, process_tag
from corpus_assets.defs.jobs import merged, recipe_definitions
from corpus_assets.pipeline.run import Run


def execute_job(run: Run) -> None:
    """Raises what the failing step raised."""
    recipe = run.recipe
    job = merged([recipe_definitions(recipe)]).resolve_job_def(f"{recipe.name}_build")
    tags = {
        PROCESS_TAG: process_tag(),
        "dagster/max_retries": "0",
        ".dagster/repository": f"__repository__@{LOCATION}",  # puts the run on the job's own Runs tab
    }
    with open_instance() as instance, lasting_connections(instance):
        result = job.execute_in_process(
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            tags=all_partitions(recipe) | tags,
            resources={"builds": dg.ResourceDefinition.hardcoded_resource(lambda *_: run)},
            raise_on_error=False,
        )
    if not result.success:
        errors = [str(event.step_failure_data.error) for event in result.get_step_failure_events()]
        interrupted = not errors or "InterruptedError" in errors[0]
        raise KeyboardInterrupt if interrupted else run.error or RuntimeError(errors[0])
