"""Remembers what a process knows of a bucket's objects, so that it seldom asks: a store charges for each request.

A build's driver holds the lease, so only it and its tasks write. It lists each folder once, and every task reports
what it wrote. A worker forgets all between two rounds of tasks. Any other process trusts a listing for a few seconds.
"""

import math
import posixpath
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from corpus_assets.runtime.objects.client import Client, Version, traffic

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADS = 16
_TRUSTED_SECONDS, _TRUSTED_LISTINGS = 2, 20  # a long listing is trusted for this many times what it took


@dataclass
class Folder:
    """Holds what is known of one folder. A name that `files` maps to None is known to be missing."""

    files: dict[str, Version | None] = field(default_factory=dict)
    subfolders: set[str] = field(default_factory=set)
    complete_until: float = -math.inf


class TaskReport(NamedTuple):
    """Tells the driver what a task did in the stores."""

    written: list[tuple[str, str, Version | None]]  # bucket, key, and the new version or None for a deletion
    traffic: Counter[str]


_buckets: dict[str, "Bucket"] = {}
_task: ContextVar[TaskReport | None] = ContextVar("task", default=None)
_leases: list[Callable[[], None]] = []  # for each that this process holds, what raises once it is lost
_state = {"round": ""}


class Bucket:
    """A bucket's client, with what this process has learned through it."""

    def __init__(self, name: str) -> None:
        self.name, self.client = name, Client(name)
        self.client.has_answered = in_task()  # the driver has reached it, so a worker waits out a fault
        self._folders: dict[str, Folder] = {}
        self._lock = threading.RLock()

    def forget(self) -> None:
        with self._lock:
            self._folders = {}

    def listed(self, key: str) -> Folder:
        """Return the whole content of the folder `key`."""
        with self._lock:
            if (folder := self._folders.get(key)) and time.monotonic() < folder.complete_until:
                return folder
            started = time.monotonic()
            files, subfolders = self.client.listing(key)
            trusted = _TRUSTED_SECONDS + _TRUSTED_LISTINGS * (time.monotonic() - started)
            until = math.inf if _leases or in_task() else started + trusted
            folder = self._folders[key] = Folder(dict(files), subfolders, until)
            return folder

    def version(self, key: str) -> Version | None:
        """Return an object's version, or None if there is no such object."""
        parent, name = posixpath.split(key)
        return self.listed(parent).files.get(name)

    def known(self, key: str) -> list[Version | None]:
        """Return what `version` would, as a list of one, if that needs no request. Otherwise return an empty list."""
        parent, name = posixpath.split(key)
        folder = self._folders.get(parent, Folder())
        is_current = time.monotonic() < folder.complete_until
        return [folder.files.get(name)] if is_current or (name in folder.files and (in_task() or _leases)) else []

    def note(self, key: str, version: Version | None) -> None:
        """Remember an object's version, which this process or one of its tasks has just learned."""
        with self._lock:
            parent, name = posixpath.split(key)
            self._folders.setdefault(parent, Folder()).files[name] = version
            while parent and version:
                parent, name = posixpath.split(parent)
                self._folders.setdefault(parent, Folder()).subfolders.add(name)

    def _changed(self, key: str, version: Version | None) -> None:
        self.note(key, version)
        if report := _task.get():
            report.written.append((self.name, key, version))

    def put(self, key: str, size: int, chunks: Callable[[], Iterator[bytes]], mode: Any = "overwrite") -> Version:
        _require_leases()
        version = self.client.put(key, size, chunks, mode)
        self._changed(key, version)
        return version

    def copy(self, source: str, key: str) -> None:
        _require_leases()
        self._changed(key, self.client.copy(source, key))

    def objects_under(self, key: str) -> Iterator[tuple[str, Version]]:
        """Yield the key and version of every object below the folder `key`."""
        folder = self.listed(key)
        yield from [(posixpath.join(key, name), version) for name, version in folder.files.items() if version]
        for name in sorted(folder.subfolders):
            yield from self.objects_under(posixpath.join(key, name))

    def delete(self, keys: list[str]) -> None:
        _require_leases()
        self.client.delete(keys)
        for key in keys:
            self._changed(key, None)


def bucket_named(name: str) -> Bucket:
    return _buckets.get(name) or _buckets.setdefault(name, Bucket(name))


def forget_all() -> None:
    for bucket in list(_buckets.values()):
        bucket.forget()


def in_task() -> bool:
    return _task.get() is not None


@contextmanager
def as_only_writer(require_lease: Callable[[], None]) -> Iterator[None]:
    """Trust every listing that is made in the block until its end, and call `require_lease` before every write."""
    forget_all()
    _leases.append(require_lease)
    try:
        yield
    finally:
        _leases.remove(require_lease)
        forget_all()


def _require_leases() -> None:
    for require_lease in list(_leases):
        require_lease()


@contextmanager
def reporting(round: str) -> Iterator[TaskReport]:
    """Run a worker's task of this round in the block, and fill in its report."""
    if _state["round"] != round:
        forget_all()
        _state["round"] = round
    report = TaskReport([], Counter())
    token = _task.set(report)
    try:
        yield report
    finally:
        _task.reset(token)
    report.traffic.update(take_traffic())


def receive(report: TaskReport) -> None:
    """Take in, on the driver, what a task did."""
    for name, key, version in report.written:
        bucket_named(name).note(key, version)
    traffic.update(report.traffic)


def take_traffic() -> Counter[str]:
    """Return the requests and bytes since the last call."""
    return Counter({name: traffic.pop(name, 0) for name in list(traffic)})


def side_by_side(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Make a request for each item on several threads, since each mostly waits."""
    with ThreadPoolExecutor(THREADS) as pool:
        return [future.result() for future in [pool.submit(copy_context().run, request, item) for item in items]]
