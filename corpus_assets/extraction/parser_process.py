"""Runs a parser in a process of its own, so that a document that hangs or crashes it costs that document only."""

import gc
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection
from typing import Any

from corpus_assets.errors import CorpusError

_RESULT, _FAILURE, _NOT_LOADED = range(3)
_CLOCK_ALLOWANCE = 30  # times the CPU limit, for a parser that blocks without using any
_OBJECTS_PER_COLLECTION = 100_000  # more than a usual document makes
_thread = threading.local()


class ParseError(Exception):
    """One document cannot be parsed. A parser may raise it with its own message, which reaches the caller as it is."""


class ParserProcess:
    """A child process that calls the parsers it is sent, one at a time."""

    def __init__(self) -> None:
        parent_end, child_end = socket.socketpair()
        serve = f"from {__name__} import _serve; _serve({child_end.fileno()})"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with child_end:
            quiet = subprocess.DEVNULL
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", serve],
                pass_fds=[child_end.fileno()],
                env=environment,
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
            )
        self.connection = Connection(parent_end.detach())
        self.parent = os.getpid()
        weakref.finalize(self, _end, self.process, self.parent)
        try:
            self.connection.recv()
        except (EOFError, OSError):
            raise CorpusError(f"the parser's process does not start; check that {sys.executable} runs") from None


def _end(process: subprocess.Popen[bytes], parent: int) -> None:
    if os.getpid() == parent:
        process.kill()
        process.wait()


def current_process() -> ParserProcess:
    """Return this thread's parser process, and start one if it has none that is alive."""
    child = getattr(_thread, "child", None)
    if child is None or child.parent != os.getpid() or child.process.returncode is not None:
        child = _thread.child = ParserProcess()
    return child


def parse_isolated(parser: str, *arguments: Any, timeout: float) -> Any:
    """Call the function that `parser` names as `module:function`. Its arguments and its result are pickled.

    Raise ParseError if it raises, crashes, or takes `timeout` seconds of CPU time. Importing it is not timed.
    """
    for _ in range(2):  # the first death may not be this document's fault
        child = current_process()
        try:
            child.connection.send((parser, arguments, timeout))
            outcome, value = child.connection.recv()
        except (EOFError, OSError):
            if -child.process.wait() in (signal.SIGPROF, signal.SIGALRM):
                raise ParseError(f"the parser took over {timeout:g} s") from None
            continue
        if outcome == _NOT_LOADED:
            raise CorpusError(f"{parser} cannot be loaded ({value}); install corpus-assets again, with its extras")
        if outcome == _FAILURE:
            raise ParseError(value)
        return value
    raise ParseError("the parser crashed")


def _serve(descriptor: int) -> None:
    """Answer calls until the parent goes. The timers' signals end the process, which works within C code too."""
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    # A document's tree lives until it is answered, so looking for garbage before then is wasted.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    connection = Connection(descriptor)
    connection.send("ready")
    while True:
        connection.send(_answer(*connection.recv()))
        gc.collect(1)


def _answer(parser: str, arguments: tuple[Any, ...], timeout: float) -> tuple[int, Any]:
    try:
        parse = pkgutil.resolve_name(parser)
    except Exception as error:
        return _NOT_LOADED, _describe(error)
    signal.setitimer(signal.ITIMER_PROF, timeout)
    signal.setitimer(signal.ITIMER_REAL, max(timeout, 1) * _CLOCK_ALLOWANCE)
    try:
        return _RESULT, parse(*arguments)
    except Exception as error:
        return _FAILURE, _describe(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def _describe(error: Exception) -> str:
    message = str(error) if isinstance(error, ParseError) else f"{type(error).__name__}: {str(error)[:200]}"
    return message.encode(errors="replace").decode()
