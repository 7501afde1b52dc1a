"""Opens the Dagster instance that the commands record to, and fails the runs in it whose process has died."""

import os
import shutil
import socket
import sqlite3
from pathlib import Path

import dagster as dg
import psutil

from corpus_assets.defs import tags
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.lock import locked

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_LEAST_ROOM = 2_000_000  # bytes; with less, a failure of SQLite is put down to the disk
# Capturing would pass a command's progress through a file, `tail` and a watcher that prints a traceback on Ctrl-C.
# The module is named as Dagster's manual names it for dagster.yaml.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def dagster_home() -> Path:
    """Return the Dagster instance's folder: DAGSTER_HOME, or else a folder in the user's data directory."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return Path(os.environ.get("DAGSTER_HOME") or data / "corpus-assets/dagster").expanduser().absolute()


def open_instance() -> dg.DagsterInstance:
    """Open the Dagster instance in `dagster_home`, creating it if it is new, and fail its orphaned runs."""
    home = dagster_home()
    try:
        # Two processes that create the databases at once break them.
        with locked([home], lambda _: None):
            if not (home / "dagster.yaml").exists():
                shutil.copyfile(Path(__file__).with_name("dagster.yaml"), home / "dagster.yaml")
            _redo_cut_short_creation(home)
            instance = dg.DagsterInstance.local_temp(str(home), _UNCAPTURED)
            instance.has_run(""), instance.all_asset_keys(), instance.schedule_storage
            (home / ".creating").unlink(missing_ok=True)
    except OSError as error:
        raise CorpusError(
            f"{home}: Dagster cannot keep its records here ({error.strerror}); set DAGSTER_HOME"
        ) from None
    except CorpusError as error:
        raise CorpusError(f"DAGSTER_HOME: {error}") from None
    except Exception as error:  # each storage raises its own driver's errors
        if failure := storage_failure(error):
            raise failure from None
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        raise CorpusError(
            f"{home / 'dagster.yaml'}: Dagster cannot open this instance ({cause}); "
            "correct the file or start its database, or set DAGSTER_HOME to another folder"
        ) from None
    close_orphans(instance)
    return instance


def _causes(error: BaseException | None) -> list[BaseException]:
    """List `error` and its chain of causes.

    The chain can be a cycle, since Dagster raises a step's error while it handles its own wrapper of that error.
    """
    found: list[BaseException] = []
    while error and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def storage_failure(error: BaseException) -> CorpusError | None:
    """Return a clear error if `error` comes from Dagster's SQLite files on a full disk, which SQLite seldom says."""
    in_sqlite = any(isinstance(cause, sqlite3.OperationalError) for cause in _causes(error))
    if not in_sqlite or shutil.disk_usage(dagster_home()).free >= _LEAST_ROOM:
        return None
    return CorpusError(
        f"{dagster_home()}: the disk is full, so Dagster cannot keep its records; "
        "free some space, with `corpus gc` say, and build again to resume"
    )


def _redo_cut_short_creation(home: Path) -> None:
    """Delete Dagster's databases if a kill left them half created, since Dagster cannot open those.

    A marker file exists for as long as they are being created.
    """
    marker, storage = home / ".creating", [home / "history", home / "schedules"]
    if marker.exists():
        for folder in storage:
            shutil.rmtree(folder, ignore_errors=True)
    elif not any(folder.exists() for folder in storage):
        marker.touch()


def process_tag(pid: int | None = None) -> str:
    """Identify a process, by default this one, by its host, pid and start time. A zombie gives an empty string."""
    process = psutil.Process(pid)
    alive = process.status() != psutil.STATUS_ZOMBIE
    return f"{socket.gethostname()}/{process.pid}/{process.create_time() - psutil.boot_time():.1f}" if alive else ""


def close_orphans(instance: dg.DagsterInstance) -> None:
    """Fail this host's unfinished runs whose process has died. Dagster monitors only the runs that it launched."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        tag = run.tags.get(tags.PROCESS, "")
        if tag.startswith(f"{socket.gethostname()}/"):
            try:
                alive = process_tag(int(tag.split("/")[1])) == tag
            except psutil.NoSuchProcess:
                alive = False
            if not alive:
                instance.add_run_tags(run.run_id, {tags.MAX_RETRIES: "0"})
                instance.report_run_failed(run, "Its process has died. The next build resumes its work.")
