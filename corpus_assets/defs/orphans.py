"""Tags a run with its process, and fails the runs whose process has died. Dagster misses that after a shutdown."""

import socket

import dagster as dg
import psutil

from corpus_assets.defs import tags

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def _identity(pid: int | None = None) -> str:
    """Identify a process, by default this one, by its host, pid and start time. A zombie gives an empty string."""
    process = psutil.Process(pid)
    alive = process.status() != psutil.STATUS_ZOMBIE
    return f"{socket.gethostname()}/{process.pid}/{process.create_time() - psutil.boot_time():.1f}" if alive else ""


def process_tags(run_id: str) -> dict[str, str]:
    """Return the tags that say that this process executes the run."""
    return {tags.PROCESS: _identity(), tags.PROCESS_RUN: run_id}


def process_of(run: dg.DagsterRun) -> str:
    """Return the run's process tag, or an empty string if it has none or has only inherited one."""
    tagged_run = run.tags.get(tags.PROCESS_RUN, run.parent_run_id or run.run_id)
    return run.tags.get(tags.PROCESS, "") if tagged_run == run.run_id else ""


def close_orphans(instance: dg.DagsterInstance) -> None:
    """End this host's unfinished runs whose process has died."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        tag = process_of(run)
        if tag.startswith(f"{socket.gethostname()}/"):
            try:
                alive = _identity(int(tag.split("/")[1])) == tag
            except psutil.NoSuchProcess:
                alive = False
            if not alive:
                instance.add_run_tags(run.run_id, {tags.MAX_RETRIES: "0"})
                instance.report_run_failed(run, "Its process has died. The next build resumes its work.")
