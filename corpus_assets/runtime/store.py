"""Finished results in the work folder. Resume, refresh and caching are this one mechanism."""

import hashlib
import itertools
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.files import read_sealed, stamp, unfinished_name, write_sealed
from corpus_assets.runtime.fingerprint import CACHE_VERSION, fingerprint
from corpus_assets.runtime.npy import HEADER_BYTES, ArrayWriter, mapped
from corpus_assets.runtime.page_cache import read_ahead, start_writing

_RECORD = "entry.json"
_SCRATCH = "scratch"
_AHEAD = 16_000_000  # values


def _content_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


class Draft:
    """An entry that is being written."""

    def __init__(self, path: Path, closing: ExitStack) -> None:
        self.path = path
        self.info: dict[str, Any] = {}
        self._closing = closing
        self._writers: dict[str, ArrayWriter] = {}

    def append(self, **columns: np.ndarray) -> None:
        for name, rows in columns.items():
            if name not in self._writers:
                writer = ArrayWriter(self.path / f"{name}.npy", rows.dtype, rows.shape[1:])
                self._writers[name] = self._closing.enter_context(writer)
            self._writers[name].append(rows)

    def append_rows(self, rows: Ragged) -> None:
        """Adds to the entry's one column of variable-length rows."""
        before = self._writers.get("values")
        self.append(offsets=rows.offsets[1:] + before.rows if before else rows.offsets)
        self.append(values=rows.values)


class Entry:
    """A folder of arrays and a small record, named by the fingerprint of what made it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Entry, (self.path,)

    @property
    def key(self) -> str:
        return self.path.name

    def ready(self) -> bool:
        """Whether the entry is whole. A file that was touched since it was written is hashed again."""
        if self._record is None:
            record = read_sealed(self.path / _RECORD)
            if record and all(self._intact(name, *marks) for name, marks in record["files"].items()):
                self._record = record
        return self._record is not None

    def _intact(self, name: str, written_stamp: str, content: str) -> bool:
        now = stamp(self.path / name)
        return now == written_stamp or (now is not None and _content_hash(self.path / name) == content)

    def _checked_record(self) -> dict[str, Any]:
        if not self.ready() or self._record is None:
            raise OSError(f"{self.path} was removed or damaged during the build")
        return self._record

    @property
    def info(self) -> dict[str, Any]:
        return self._checked_record()["info"]

    @property
    def rows_fingerprint(self) -> str:
        """Identifies the variable-length rows by their content, whatever settings led to them."""
        files = self._checked_record()["files"]
        return fingerprint(files["values.npy"][1], files["offsets.npy"][1])

    @contextmanager
    def create(self) -> Iterator[Draft]:
        folder = unfinished_name(self.path)
        folder.mkdir(parents=True)
        try:
            with ExitStack() as closing:
                draft = Draft(folder, closing)
                yield draft
            files = {file.name: [stamp(file), _content_hash(file)] for file in folder.iterdir()}
            write_sealed(folder / _RECORD, {"info": draft.info, "files": files})
            if self.path.parent.name != _SCRATCH and "values.npy" in files:
                start_writing(folder / "values.npy")
            self._take(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _take(self, folder: Path) -> None:
        try:
            folder.rename(self.path)
        except OSError:
            # Either another worker has just made the same entry, or a damaged one is in the way.
            if not self.ready():
                shutil.rmtree(self.path)
                folder.rename(self.path)

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self._checked_record()["files"]

    def load(self, name: str) -> np.ndarray:
        return self.mapped(name).copy()

    def mapped(self, name: str) -> np.ndarray:
        return mapped(f"{self.path}/{name}.npy")

    def lengths(self, rows: np.ndarray | None = None) -> np.ndarray:
        offsets = self.mapped("offsets")
        return np.diff(offsets) if rows is None else offsets[rows + 1] - offsets[rows]

    def take(self, rows: np.ndarray, most: int | np.ndarray = 2**62) -> Ragged:
        """Chosen rows, or the first `most` values of each."""
        starts, lengths = self.mapped("offsets")[rows], np.minimum(self.lengths(rows), most)
        return Ragged.from_ranges(self.mapped("values"), starts, lengths)

    def read_ahead(self, rows: np.ndarray) -> None:
        """Call this before taking scattered rows in several batches."""
        offsets = self.mapped("offsets")
        self._read_ahead(offsets[rows], offsets[rows + 1])

    def _read_ahead(self, starts: np.ndarray, ends: np.ndarray) -> None:
        width = self.mapped("values").itemsize
        read_ahead(self.path / "values.npy", starts * width, ends * width + HEADER_BYTES)

    def batches(self, size: int) -> Iterator[tuple[int, Ragged]]:
        """The rows in batches of about `size` values, each with the number of its first row.

        Each batch has a map of its own, so that the pages of those before it leave this process's memory.
        """
        offsets = self.mapped("offsets")
        asked = 0
        for first, last in itertools.pairwise(chunk_edges(offsets, size)):
            if asked < min(offsets[last] + _AHEAD // 2, offsets[-1]):
                start, asked = asked, min(offsets[last] + _AHEAD, offsets[-1])
                self._read_ahead(np.array([start]), np.array([asked]))
            yield first, Ragged(self.mapped("values"), offsets).slice(first, last)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: dict[Path, Entry] = {}

    def entry(self, kind: str, *parts: Any) -> Entry:
        path = self.folder / kind / fingerprint(CACHE_VERSION, *parts)
        return self.used.setdefault(path, Entry(path))

    def scratch(self, *parts: Any) -> Entry:
        """An entry that only one step needs."""
        return Entry(self.folder / _SCRATCH / fingerprint(CACHE_VERSION, *parts))

    def clear_scratch(self) -> None:
        shutil.rmtree(self.folder / _SCRATCH, ignore_errors=True)
