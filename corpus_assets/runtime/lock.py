"""One writer at a time per output. The system drops the lock when its holder dies."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(folders: list[Path], when_busy: Callable[[Path], None]) -> Iterator[None]:
    """Holds every folder's lock. `when_busy` is called before waiting for one, and may raise instead."""
    with ExitStack() as held:
        for folder in dict.fromkeys(folder.resolve() for folder in folders):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / ".lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                when_busy(folder)
                lock.acquire(poll_interval=0.2)
            held.callback(lock.release)
        yield
