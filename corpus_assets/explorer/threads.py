"""A command gives polars one thread, since a build's workers are processes. The explorer has no workers."""

import os

_VARIABLE = "POLARS_MAX_THREADS"


def use_all_cores() -> None:
    """Start polars with a thread for each core. Call this before anything imports polars.

    Processes that are started later keep their one thread.
    """
    limit = os.environ.pop(_VARIABLE, None)
    import polars as pl

    pl.thread_pool_size()  # starts the pool
    if limit:
        os.environ[_VARIABLE] = limit
