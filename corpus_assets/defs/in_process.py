"""Executes a job in this process, as a run that the UI can show and terminate."""

import uuid
from collections.abc import Sequence

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.orphans import process_tags
from corpus_assets.defs.resources import Builds, Executor
from corpus_assets.errors import CorpusError

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Dagster re-executes a run from the code location that launched it, and no public call can name one for this run.
_TO_RUN_AGAIN = "Re-execute needs a run that Dagster launched. Launch the job from its page; finished work is skipped."


def execute_in_process(
    job: dg.JobDefinition,
    instance: dg.DagsterInstance,
    executor: Executor,
    builds: Builds,
    run_tags: dict[str, str],
    assets: Sequence[dg.AssetKey] | None = None,
) -> dg.ExecuteInProcessResult:
    """Execute the job, or only these assets of it. Re-raise a step's `CorpusError`."""
    run_id = str(uuid.uuid4())
    run_tags = run_tags | process_tags(run_id) | {tags.MAX_RETRIES: "0", tags.TO_RUN_AGAIN: _TO_RUN_AGAIN}
    try:
        return job.execute_in_process(
            _QUIET,
            instance,
            tags=run_tags | tags.ON_JOB_PAGE,
            resources={"executor": executor, "builds": builds},
            asset_selection=assets,
            run_id=run_id,
        )
    except (Exception, dg.DagsterExecutionInterruptedError) as failure:
        if run := instance.get_run_by_id(run_id):
            instance.report_engine_event(f"To run this again: {_TO_RUN_AGAIN}", run)
        cause: BaseException | None = failure
        while cause and not isinstance(cause, CorpusError):
            cause = cause.__cause__
        raise (cause or failure) from None
