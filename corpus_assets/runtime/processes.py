"""These functions set up a build's processes, and make workers end with their parent."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

# Workers are processes, so the libraries in them need no threads of their own.
WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
# loky takes 300 MB of growth for a leak, mapped files included, and would then fork a new worker from a busy parent.
WORKER_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_for_imports() -> None:
    """Limit the libraries' threads and make garbage collection rarer, before the heavy imports.

    Call this only in a process that belongs to corpus-assets: a command or a worker.
    """
    os.environ.update(WORKER_ENVIRONMENT)
    # Loading Dagster and Numba makes a million lasting objects, which the collector would scan again and again.
    gc.set_threshold(100_000)


def _keep_freed_memory() -> None:
    """Make glibc keep freed memory, so that each batch does not fault in again the pages that the last one freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def start_worker(parent: int, warm_up: Callable[[], None] | None) -> None:
    """Set up a worker process: leave Ctrl-C to the parent, exit if the parent dies, and load what tasks will need."""
    prepare_for_imports()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a forked worker has Dagster's handler
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _end_with(parent)
    if sys.platform == "linux":
        _keep_freed_memory()
    if warm_up:
        warm_up()


def _end_with(parent: int) -> None:
    if sys.platform == "linux":
        # Unlike a watching thread, this works while a step holds the interpreter, and leaves forking safe.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
        return

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
