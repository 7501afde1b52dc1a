"""A file lock allows one writer at a time per output. The system drops the lock when its holder dies.

A stored folder has a lease besides, which keeps out other machines.
"""

import errno
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.objects.lease import leased
from corpus_assets.runtime.places import local_twin, stored

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_READ_ONLY = (errno.EROFS, errno.EACCES)


@contextmanager
def locked(
    folders: list[Path], when_busy: Callable[[Path], None], inform: Callable[[str], None] = lambda _: None
) -> Iterator[None]:
    """Hold every folder's lock during the block. `when_busy` is called before waiting for a lock, and may raise."""
    with ExitStack() as held:
        for folder in dict.fromkeys(folder.resolve() for folder in folders):
            home = local_twin(folder) if stored(folder) else folder
            home.mkdir(parents=True, exist_ok=True)
            # A marker file in place of the lock would outlive a killed job, and other machines would wait for ever.
            lock = FileLock(home / ".lock", thread_local=False, fallback_to_soft=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                when_busy(folder)
                lock.acquire(poll_interval=0.2)
            except OSError as error:
                if error.errno in _READ_ONLY:
                    raise CorpusError(
                        f"{folder}: it cannot be written ({error.strerror}); make it writable, or use another folder"
                    ) from None
                if error.errno not in _NO_LOCKS:
                    raise
                raise CorpusError(
                    f"{folder}: its file system has no locks ({error.strerror}), so two builds could not be kept "
                    "apart; use a folder on another one, or have it mounted with locks (on Lustre, `-o flock`)"
                ) from None
            held.callback(lock.release)
            if target := stored(folder):
                held.enter_context(leased(target, _holder_name(home), partial(when_busy, folder), inform))
        yield


def _holder_name(home: Path) -> str:
    """Return the name under which whoever has this local lock takes leases. Its last holder has ended, then."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()  # a disk may be the image of many machines
    if not (name := read_sealed(home / "holder")):
        write_sealed(home / "holder", name := uuid.uuid4().hex)
    return fingerprint(boot, name)
