"""These errors are reported to the user as one message, without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class CorpusError(Exception):
    """A mistake in a recipe or a damaged input. The message names the file or key, the cause and the remedy."""


class DamagedFile(CorpusError):
    """An input file's own bytes or permissions keep it from being read. The message starts with the file's name."""


class ResumableError(CorpusError):
    """A failure of the machine, such as a full disk or a lost worker. The same recipe and inputs may build later."""


class TransientError(ResumableError):
    """A network or server failure that a retry may get past."""


class VerificationError(CorpusError):
    """A release has failed one of its verification checks."""


@contextmanager
def worded_system_errors(folder: Path) -> Iterator[None]:
    """Turn a MemoryError or OSError in the block into a ResumableError that gives the cause and the remedy.

    The message names `folder` if the error names no file.
    """
    try:
        yield
    except MemoryError as error:
        raise ResumableError(
            f"out of memory ({error}); build again to resume, with fewer workers or more memory"
        ) from error
    except OSError as error:
        place = error.filename or folder
        # NumPy reports a short write without its errno.
        if error.errno in DISK_FULL or "requested and" in str(error):
            raise ResumableError(
                f"{place}: the disk is full ({error.strerror or error}); free some space, for example with "
                "`corpus gc`, and build again to resume"
            ) from error
        raise ResumableError(f"{place}: {error.strerror or error}; fix that, and build again to resume") from error
