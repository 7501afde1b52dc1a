"""Executes a job in this process, as a run that the UI can show and terminate."""

import uuid
from typing import Any

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.orphans import process_tags
from corpus_assets.errors import CorpusError

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Dagster re-executes a run from the code location that launched it, and no public call can name one for this run.
_TO_RUN_AGAIN = "Re-execute needs a run that Dagster launched. Launch the job from its page; finished work is skipped."


def execute_in_process(
    job: dg.JobDefinition,
    instance: dg.DagsterInstance,
    run_tags: dict[str, str],
    resource_config: dict[str, Any] | None = None,
    **options: Any,
) -> dg.ExecuteInProcessResult:
    """Execute the job with further `options` of `JobDefinition.execute_in_process`. Re-raise a step's `CorpusError`."""
    run_id = str(uuid.uuid4())
    run_tags = run_tags | process_tags(run_id) | {tags.MAX_RETRIES: "0", tags.TO_RUN_AGAIN: _TO_RUN_AGAIN}
    try:
        config = _QUIET | {"resources": resource_config or {}}
        return job.execute_in_process(config, instance, tags=run_tags | tags.ON_JOB_PAGE, run_id=run_id, **options)
    except (Exception, dg.DagsterExecutionInterruptedError) as failure:
        cause: BaseException | None = failure
        while cause and not isinstance(cause, CorpusError):
            cause = cause.__cause__
        raise (cause or failure) from None
    finally:
        if run := instance.get_run_by_id(run_id):
            instance.report_engine_event(_TO_RUN_AGAIN, run)
