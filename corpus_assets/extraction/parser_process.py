"""Runs an HTML extractor in a process of its own, so that a page that hangs or crashes it costs that page only."""

import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection

from corpus_assets.errors import CorpusError
from corpus_assets.operators.support.main_text import EXTRACTORS

_TEXT, _FAILURE = b"T", b"F"
_CLOCK_ALLOWANCE = 30  # times the CPU limit, for a page that blocks without using any
_thread = threading.local()


class PageError(Exception):
    """The extractor failed on one page."""


class ExtractorProcess:
    def __init__(self, extractor: str, timeout: float) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", __name__, extractor, str(timeout), str(theirs.fileno())]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with theirs:
            quiet = subprocess.DEVNULL
            self.process = subprocess.Popen(
                command, pass_fds=[theirs.fileno()], env=environment, stdin=quiet, stdout=quiet, stderr=quiet
            )
        self._connection = Connection(ours.detach())
        self.owner = (os.getpid(), extractor, timeout)
        weakref.finalize(self, _end, self.process, os.getpid())
        try:
            self.answer(b"")
        except (PageError, EOFError, OSError) as error:
            raise CorpusError(
                f"steps: html cannot start its {extractor} extractor ({str(error) or 'it crashed'}); "
                'run `pip install ".[web]"` in the corpus-assets folder'
            ) from None

    def answer(self, page: bytes | memoryview) -> bytes:
        """Raises EOFError or OSError if the process dies."""
        self._connection.send_bytes(page)
        reply = self._connection.recv_bytes()
        if reply.startswith(_FAILURE):
            raise PageError(reply[1:].decode())
        return reply[1:]


def _end(process: subprocess.Popen[bytes], parent: int) -> None:
    if os.getpid() == parent:
        process.kill()
        process.wait()


def process_for(extractor: str, timeout: float) -> ExtractorProcess:
    """This thread's process, which is started if need be."""
    own = getattr(_thread, "own", None)
    if own is None or own.owner != (os.getpid(), extractor, timeout) or own.process.returncode is not None:
        own = _thread.own = ExtractorProcess(extractor, timeout)
    return own


def main_text(page: memoryview, extractor: str, timeout: float) -> bytes:
    """UTF-8 in and out. Raises PageError if the extractor fails, crashes or takes `timeout` seconds of CPU time."""
    for _ in range(2):  # the first death may not be this page's fault
        own = process_for(extractor, timeout)
        try:
            return own.answer(page)
        except (EOFError, OSError):
            if -own.process.wait() in (signal.SIGPROF, signal.SIGALRM):
                raise PageError(f"the parser took over {timeout:g} s") from None
    raise PageError("the parser crashed")


def _serve(extractor: str, timeout: float, connection: Connection) -> None:
    """Answers until the parent goes. The timers' signals are left to end the process, which works within C code too."""
    extract = None
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    while True:
        page = connection.recv_bytes()
        try:
            if extract is None:
                extract = EXTRACTORS[extractor]()
                extract(b"<p>The first page loads the rest of the library.</p>")
            signal.setitimer(signal.ITIMER_PROF, timeout)
            signal.setitimer(signal.ITIMER_REAL, max(timeout, 1) * _CLOCK_ALLOWANCE)
            reply = _TEXT + (extract(page).encode(errors="replace") if page else b"")
        except Exception as error:
            reply = _FAILURE + f"{type(error).__name__}: {str(error)[:200]}".encode(errors="replace")
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        connection.send_bytes(reply)


if __name__ == "__main__":
    _serve(sys.argv[1], float(sys.argv[2]), Connection(int(sys.argv[3])))
