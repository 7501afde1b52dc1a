"""Opens the Dagster instance that the commands record to, and fails the runs in it whose process has died."""

import shutil
import sqlite3
from pathlib import Path

import dagster as dg

from corpus_assets.defs.orphans import close_orphans
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.home import dagster_home
from corpus_assets.runtime.lock import locked

_LEAST_ROOM = 2_000_000  # bytes; with less, a failure of SQLite is put down to the disk
# Capturing would pass a command's progress through a file, `tail` and a watcher that prints a traceback on Ctrl-C.
# The module is named as Dagster's manual names it for dagster.yaml.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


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
