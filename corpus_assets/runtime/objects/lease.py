"""A lease allows one writer at a time per stored folder. It is an object that only conditional writes change.

Its holder rewrites it every few seconds. Another build takes it over once it has seen it unchanged for a minute, so no
two clocks need to agree.
"""

import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.runtime.objects.bucket import as_only_writer
from corpus_assets.runtime.objects.client import Conflict
from corpus_assets.runtime.objects.paths import StoredPath

RENEWAL_SECONDS, EXPIRY_SECONDS = 10.0, 60.0


class Lease:
    """The lease of one folder. `machine` names a holder that cannot be alive, since this process has its local lock."""

    def __init__(self, folder: StoredPath, machine: str) -> None:
        self._folder, self._machine = folder, machine
        self._client, self._key = folder.bucket.client, (folder / ".lock").key
        self._holder = f"{machine} {uuid.uuid4().hex} {socket.gethostname()}"
        self._tag: str | None = None
        self._renewed = 0.0
        self._writing = threading.Lock()

    def _current(self) -> tuple[str | None, str]:
        """Return the lease's ETag and content."""
        try:
            tag, content = self._client.get_whole(self._key)
            return tag, content.decode(errors="replace")
        except FileNotFoundError:
            return None, ""

    def _replace(self, tag: str | None, holder: str) -> bool:
        """Write the lease if it still has this ETag, and tell whether that worked."""
        content = f"{holder} {uuid.uuid4().hex}".encode()  # an ETag follows the content
        started = time.monotonic()
        try:
            self._tag = self._client.put(
                self._key, len(content), lambda: iter([content]), {"e_tag": tag} if tag else "create"
            ).tag
        except Conflict:  # which a repeated request gets too, if the answer to the first was lost
            tag, current = self._current()
            self._tag = tag if current.startswith(self._holder) else None
        self._renewed = started
        return self._tag is not None

    def acquire(self, when_busy: Callable[[], None], inform: Callable[[str], None] = lambda _: None) -> None:
        """Wait for the lease. Call `when_busy`, which may raise, once its holder has shown that it is alive."""
        seen, since = list[str](), 0.0
        while True:
            tag, holder = self._current()
            is_free = not tag or holder.startswith(("free ", f"{self._machine} "))
            if is_free or ([tag] == seen[-1:] and time.monotonic() - since > EXPIRY_SECONDS):
                if self._replace(tag, self._holder):
                    return
            elif tag and [tag] != seen[-1:]:
                if not seen:
                    inform(f"{self._folder} is locked; if the build that holds it has died, it is free in a minute")
                elif len(seen) == 1:
                    when_busy()
                seen, since = [*seen[-1:], tag], time.monotonic()
            time.sleep(RENEWAL_SECONDS / 5)

    def require(self) -> None:
        """Raise ResumableError if the lease is lost. That needs a request only if renewing it is overdue."""
        if not self._tag or time.monotonic() - self._renewed > EXPIRY_SECONDS / 2:
            self.renew()

    def renew(self) -> None:
        """Rewrite the lease. Raise ResumableError if another build has taken it over."""
        with self._writing:
            if not (self._tag and self._replace(self._tag, self._holder)):
                raise ResumableError(
                    f"{self._folder}: another build took it over while this one could not reach the store; "
                    "build again to continue after that one"
                )

    def release(self) -> None:
        with self._writing:
            if self._tag and time.monotonic() - self._renewed < EXPIRY_SECONDS:
                with suppress(CorpusError):  # it expires anyway
                    self._replace(self._tag, "free")
            self._tag = None


@contextmanager
def leased(
    folder: StoredPath, machine: str, when_busy: Callable[[], None], inform: Callable[[str], None]
) -> Iterator[None]:
    """Hold the folder's lease during the block. Once it is lost, every write of this process raises ResumableError."""
    lease, ended = Lease(folder, machine), threading.Event()

    def keep() -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with suppress(CorpusError):  # the next write finds out whether it was lost
                lease.renew()

    lease.acquire(when_busy, inform)
    threading.Thread(target=keep, name="lease", daemon=True).start()
    try:
        with as_only_writer(lease.require):
            yield
    finally:
        ended.set()
        # A build that is stopped during an outage must not wait for the store, and the lease expires anyway.
        releasing = threading.Thread(target=lease.release, name="lease", daemon=True)
        releasing.start()
        releasing.join(RENEWAL_SECONDS)
