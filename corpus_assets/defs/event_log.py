"""Makes recording a run cheaper on Dagster's default storage.

For every event, Dagster's SQLite log builds a new engine, compiles its statements again, and closes the database with a
flush to disk. Over the events of 32 partitions that takes as long as cleaning 400 MB of text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage


@contextmanager
def lasting_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """The databases and what is written to them stay the same. Any other storage is left alone."""
    storage: Any = instance.event_log_storage
    if type(instance.event_log_storage) is not SqliteEventLogStorage:
        yield
        return
    usual = storage._connect
    engines: dict[str, sqlalchemy.Engine] = {}

    @contextmanager
    def connect(shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in engines:
            with usual(shard):  # creates the database if it is new
                engine = sqlalchemy.create_engine(storage.conn_string_for_shard(shard), connect_args={"timeout": 60})
            # With a write-ahead log this risks the last events in a power cut, never the database.
            sqlalchemy.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
            engines[shard] = engine
        with storage._db_lock, engines[shard].begin() as connection:
            yield connection

    storage._connect = connect
    try:
        yield
    finally:
        del storage._connect
        for engine in engines.values():
            engine.dispose()
