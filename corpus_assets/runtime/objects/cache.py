"""Keeps this machine's copies of stored objects, and deletes the least recently used ones past a limit.

A copy is named by its object's ETag, so it is never stale. All processes of a user share the cache, without locks.
"""

import atexit
import hashlib
import math
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from corpus_assets.errors import CorpusError, worded_system_errors

FOLDER_VARIABLE, SIZE_VARIABLE = "CORPUS_CACHE", "CORPUS_CACHE_SIZE"
_DEFAULT_SIZE = "20GB"
IN_USE_SECONDS = 60  # a file that was asked for so recently may be about to be opened
_ABANDONED_SECONDS = 24 * 3600
_SLACK = 0.1  # the share of the limit that a process adds between two trims
_STARTED = uuid.uuid4().hex
_added = {"bytes": math.inf}  # so that each process trims once


def cache_folder() -> Path:
    return _own_folder(os.environ.get(FOLDER_VARIABLE) or f"{tempfile.gettempdir()}/corpus-assets-{os.getuid()}")


@cache
def _own_folder(name: str) -> Path:
    folder = Path(name).expanduser().absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not os.environ.get(FOLDER_VARIABLE) and folder.lstat().st_uid != os.getuid():
        raise CorpusError(f"{folder} belongs to another user; set {FOLDER_VARIABLE} to a folder of your own")
    return folder


@cache
def _limit(setting: str | None) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        return int(TypeAdapter(ByteSize).validate_python(setting or _DEFAULT_SIZE))
    except ValidationError:
        raise CorpusError(f"{SIZE_VARIABLE} is not a size; write it like {_DEFAULT_SIZE}") from None


def copies_of(url: str, tag: str) -> Path:
    """Return the folder for the copies of one version of an object."""
    return cache_folder() / "objects" / hashlib.blake2b(f"{url} {tag}".encode(), digest_size=16).hexdigest()


def is_cached(file: Path, size: int | None = None) -> bool:
    """Tell whether the copy is there, and mark it as used. A crash of the machine can leave one too short."""
    try:
        os.utime(file)
        return size in (None, file.stat().st_size)
    except FileNotFoundError:
        return False


@contextmanager
def drafting() -> Iterator[Path]:
    """Yield a new folder on the cache's disk, which is deleted afterwards."""
    folder = cache_folder() / "drafts" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def pinned(copy: str) -> str:
    """Return another name for a copy, which stays until this process ends."""
    folder = cache_folder() / "drafts" / f"pinned-{os.getpid()}-{_STARTED}"
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with suppress(FileExistsError):
        os.link(copy, link := folder / "-".join(Path(copy).parts[-2:]))
    return str(link)


@contextmanager
def empty_cache() -> Iterator[None]:
    """Give this process, and those that it starts in the block, a cache of their own."""
    before = os.environ.get(FOLDER_VARIABLE, "")
    with drafting() as folder:
        os.environ[FOLDER_VARIABLE] = str(folder)
        try:
            yield
        finally:
            os.environ[FOLDER_VARIABLE] = before


def add(file: Path, write: Callable[[BinaryIO], object]) -> None:
    """Put into the cache, atomically, the file that `write` fills."""
    with worded_system_errors(file), drafting() as folder:  # an OSError would pass for damage to the object
        with (folder / "copy").open("wb") as stream:
            write(stream)
        adopt(folder / "copy", file)


def adopt(draft: Path, file: Path) -> None:
    """Move a finished file from a draft into the cache."""
    os.utime(draft)
    _added["bytes"] += draft.stat().st_size
    while not is_cached(file, draft.stat().st_size):
        with suppress(FileNotFoundError):  # another process's trim has just deleted the empty folder
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(file)
            break
    if _added["bytes"] > _SLACK * _limit(os.environ.get(SIZE_VARIABLE)):
        trim()


def trim() -> None:
    """Delete the least recently used copies until the rest fit the limit, and the drafts of killed processes."""
    _added["bytes"], now, copies = 0, time.time(), []
    for folder, _, names in os.walk(cache_folder() / "objects"):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.stat(file := os.path.join(folder, name))
                copies.append((status.st_mtime, status.st_size, file))
    excess = sum(size for _, size, _ in copies) - (1 - _SLACK) * _limit(os.environ.get(SIZE_VARIABLE))
    for _, size, file in sorted(copies):
        with suppress(OSError):
            if excess > 0 and now - os.stat(file).st_mtime >= IN_USE_SECONDS:
                os.unlink(file)
                excess -= size
                os.rmdir(os.path.dirname(file))
    for draft in cache_folder().glob("drafts/*"):
        with suppress(FileNotFoundError):
            if now - draft.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(draft, ignore_errors=True)
