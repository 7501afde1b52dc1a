"""The store keeps finished results in the work folder. Resuming, refreshing and caching all rely on it."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, get_args

import numpy as np
import pyarrow as pa
import xxhash
from pydantic import BaseModel

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.files import files_under, read_sealed, stamp, unfinished_name, write_sealed
from corpus_assets.runtime.fingerprint import CACHE_VERSION, fingerprint
from corpus_assets.runtime.frames import Frames, FrameWriter
from corpus_assets.runtime.mapped_values import MappedValues
from corpus_assets.runtime.npy import HEADER_BYTES, ArrayWriter, mapped
from corpus_assets.runtime.objects import cache, packs
from corpus_assets.runtime.page_cache import start_writing
from corpus_assets.runtime.places import delete, read_each, stored

_RECORD = "entry.json"
_SCRATCH = "scratch"
_MAPPED, _COMPRESSED = "values.npy", "values.lz4"  # the files that may hold the variable-length rows
_AHEAD = 16_000_000  # values


def _content_hash(path: Path, header_last: bool = False) -> str:
    """Hash a file. With `header_last`, a .npy file gets the hash that `ArrayWriter` took as it wrote the file."""
    with path.open("rb") as stream:
        header = stream.read(HEADER_BYTES if header_last and path.suffix == ".npy" else 0)
        digest = hashlib.file_digest(stream, xxhash.xxh3_128)  # type: ignore[arg-type]
    digest.update(header)
    return digest.hexdigest()


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    folder = unfinished_name(path)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


Facts = TypeVar("Facts", bound=BaseModel)
Kind = TypeVar("Kind", bound="Entry[Any]")


class Column:
    """Declares an array in a store entry. Reading the attribute maps the array from disk, read-only.

    A column with a `blank` value may be left unwritten, and then has that value in each of the entry's rows.
    """

    def __init__(self, blank: np.ndarray | None = None) -> None:
        self._blank = blank

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, entry: "Entry[Any]", owner: type) -> np.ndarray:
        if self._blank is None or entry.has(self._name):
            return entry.mapped(self._name)
        return np.broadcast_to(self._blank, (len(entry.offsets) - 1, *self._blank.shape))


class Draft(Generic[Facts]):
    """An entry that is being written. Set `info` before the end, if its kind has any."""

    def __init__(self, path: Path, closing: ExitStack, compressed: bool) -> None:
        self.path, self._compressed = path, compressed
        self.info: Facts | None = None
        self._closing = closing
        self._writers: dict[str, ArrayWriter | FrameWriter] = {}
        self._table_files: dict[str, pa.NativeFile] = {}

    def append(self, **columns: np.ndarray) -> None:
        """Append rows to each named column."""
        for name, rows in columns.items():
            if name not in self._writers:
                writer = ArrayWriter(self.path / f"{name}.npy", rows.dtype, rows.shape[1:])
                self._writers[name] = self._closing.enter_context(writer)
            self._writers[name].append(rows)

    def append_rows(self, rows: Ragged) -> None:
        """Append to the entry's one column of variable-length rows."""
        before = self._writers.get("values")
        self.append(offsets=rows.offsets[1:] + before.rows if before else rows.offsets)
        if self._compressed and not before:
            writer = FrameWriter(self.path / _COMPRESSED, rows.values.dtype)
            self._writers["values"] = self._closing.enter_context(writer)
        self.append(values=rows.values)

    def hash_of(self, name: str) -> str:
        """Return the hash of one of the files, once they are closed."""
        writer = self._writers.get(name.removesuffix(".npy"))
        if isinstance(writer, ArrayWriter):
            return writer.digest.hexdigest()
        return _content_hash(self.path / name, header_last=True)

    def append_table(self, name: str, table: pa.Table) -> None:
        """Append a table to the compressed Arrow file `name`. The tables' schemas may differ."""
        if name not in self._table_files:
            self._table_files[name] = self._closing.enter_context(pa.OSFile(f"{self.path}/{name}.arrows", "wb"))
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(self._table_files[name], table.schema, options=options) as stream:
            stream.write_table(table)


class Entry(Generic[Facts]):
    """A folder of arrays and a small record, named by the fingerprint of what made it.

    A subclass is one kind of result. It names its folder, and declares its `Column`s and the model of its `info`.
    """

    kind: ClassVar[str] = _SCRATCH
    version: ClassVar[int] = 1  # raise it when the files' layout changes; a stage's version covers their content
    compressed: ClassVar[bool] = False  # whether the variable-length rows may be, so that `values` cannot be mapped
    # The variable-length rows, in a kind of entry that has them.
    values = Column()
    offsets = Column()

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    @property
    def key(self) -> str:
        return self.path.name.removesuffix(packs.SUFFIX)

    def ready(self) -> bool:
        """Tell whether the entry is complete and undamaged. A file whose stamp has changed is hashed again."""
        if stored(self.path):  # a pack is written whole, and its files are checked as they are downloaded
            return self.path.exists()
        if self._record is None:
            record = read_sealed(self.path / _RECORD)
            if record and all(self._intact(name, *marks) for name, marks in record["files"].items()):
                self._record = record
        return self._record is not None

    def _intact(self, name: str, written_stamp: str, content: str) -> bool:
        now = stamp(self.path / name)
        return now == written_stamp or (
            now is not None and _content_hash(self.path / name, header_last=True) == content
        )

    def _checked_record(self) -> dict[str, Any]:
        if self._record is None and stored(self.path):
            self._record = read_sealed(self.path / _RECORD)
        elif self._record is None:
            self.ready()
        if self._record is None:
            raise OSError(f"{self.path} was removed or damaged during the build")
        return self._record

    @cached_property
    def info(self) -> Facts:
        return self._model().model_validate(self._checked_record()["info"])

    @classmethod
    def _model(cls) -> type[Facts]:
        """Return the model of `info`, which the subclass or its parent gave as `Entry[Model]`."""
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]

    @property
    def rows_fingerprint(self) -> str:
        """Return a fingerprint of the variable-length rows' content, whatever settings produced them."""
        files = self._checked_record()["files"]
        return fingerprint([files[name][1] for name in (_MAPPED, _COMPRESSED, "offsets.npy") if name in files])

    @contextmanager
    def create(self, saves_space: bool = True) -> Iterator[Draft[Facts]]:
        """Yield a draft to write into, and publish it atomically as this entry if the block succeeds.

        Unless it `saves_space`, even a kind that is `compressed` is stored plainly.
        """
        pack = stored(self.path)
        with cache.drafting() if pack else _draft_beside(self.path) as folder:
            with ExitStack() as closing:
                draft = Draft[Facts](folder, closing, self.compressed and saves_space)
                yield draft
            # A pack has no stamps, so that two workers that make the same entry write the same object.
            files = {
                name: [None, _content_hash(folder / name)] if pack else [stamp(folder / name), draft.hash_of(name)]
                for name in files_under(folder)
            }
            write_sealed(
                folder / _RECORD, {"info": draft.info.model_dump(mode="json") if draft.info else {}, "files": files}
            )
            if pack:
                digests = {name: digest for name, (_, digest) in files.items() if digest}
                packs.write_pack(pack.bucket, pack.key, folder, digests | {_RECORD: _content_hash(folder / _RECORD)})
                return
            for name in files.keys() & {_MAPPED, _COMPRESSED} if self.kind != _SCRATCH else ():
                start_writing(folder / name)
            self._take(folder)

    def _take(self, folder: Path) -> None:
        try:
            folder.rename(self.path)
        except OSError:
            if not self.path.exists():
                raise
            # Either another worker has just made the same entry, or a damaged one is in the way.
            if not self.ready():
                shutil.rmtree(self.path)
                folder.rename(self.path)

    def has(self, name: str) -> bool:
        """Tell whether the column `name` was written."""
        return f"{name}.npy" in self._checked_record()["files"]

    def tables(self, name: str) -> Iterator[pa.Table]:
        """Yield the tables that `Draft.append_table` wrote under `name`, if any."""
        if f"{name}.arrows" in self._checked_record()["files"]:
            with pa.OSFile(os.fspath(self.path / f"{name}.arrows")) as file:
                while file.tell() < file.size():
                    yield pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()

    def mapped(self, name: str) -> np.ndarray:
        return mapped(self.path / f"{name}.npy" if stored(self.path) else f"{self.path}/{name}.npy")  # a join is slow

    def lengths(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the lengths of the given variable-length rows, or of all of them."""
        offsets = self.offsets
        return np.diff(offsets) if rows is None else offsets[rows + 1] - offsets[rows]

    @property
    def _is_compressed(self) -> bool:
        return self.compressed and _COMPRESSED in self._checked_record()["files"]

    def _values(self) -> Frames | MappedValues:
        return Frames(self.path / _COMPRESSED) if self._is_compressed else MappedValues(self.path / _MAPPED)

    @property
    def stored_bytes(self) -> int:
        """Return the size on disk of the variable-length rows' values."""
        return (self.path / (_COMPRESSED if self._is_compressed else _MAPPED)).stat().st_size

    def span(self, start: int, stop: int) -> np.ndarray:
        """Read a range of the rows' concatenated values, which may cross row boundaries."""
        return self._values().span(start, stop)

    def take(self, rows: np.ndarray, most: int | np.ndarray = 2**62) -> Ragged:
        """Read the given rows, or only the first `most` values of each."""
        return self._values().ranges(self.offsets[rows], np.minimum(self.lengths(rows), most))

    def read_ahead(self, rows: np.ndarray) -> None:
        """Prefetch the given rows from disk. Call this before taking scattered rows in several batches."""
        offsets = self.offsets
        self._values().read_ahead(offsets[rows], offsets[rows + 1])

    def batches(self, size: int) -> Iterator[tuple[int, Ragged]]:
        """Yield the rows in batches of about `size` values, each with the number of its first row."""
        offsets, values = self.offsets, self._values()
        asked = 0
        for first, last in itertools.pairwise(chunk_edges(offsets, size)):
            bounds = offsets[first : last + 1]
            if asked < min(bounds[-1] + _AHEAD // 2, offsets[-1]):
                start, asked = asked, min(bounds[-1] + _AHEAD, offsets[-1])
                values.read_ahead(np.array([start]), np.array([asked]))
            yield first, Ragged(values.span(int(bounds[0]), int(bounds[-1])), bounds - bounds[0])


def delete_entries(entries: Iterable[Entry[Any]]) -> None:
    delete(entry.path for entry in entries)


def fetch_records(entries: Iterable[Entry[Any]]) -> None:
    """Download the records and small files of those entries that are stored, several at a time."""
    if due := [entry for entry in entries if stored(entry.path) and entry.ready()]:
        list(read_each(Entry._checked_record, due, due[0].path))


class Store:
    """The entries in a work folder. `used` has those that this process asked for.

    `scope` is a part of every entry's name. A stage's store has the fingerprint of the stage's declaration there.
    `scratch` is the folder for the entries that only one step needs: those whose class sets no `kind`.
    """

    def __init__(self, folder: Path, scope: str = "", scratch: Path | None = None) -> None:
        self.folder, self._scope, self._scratch = folder, scope, scratch or folder / _SCRATCH
        self.used: dict[Path, Any] = {}

    def within(self, scope: str) -> "Store":
        """Return the same store under another scope."""
        scoped = Store(self.folder, scope, self._scratch)
        scoped.used = self.used
        return scoped

    def detached(self) -> "Store":
        """Return the same store without the list of entries that were `used`, to send it to a worker."""
        return Store(self.folder, self._scope, self._scratch)

    def entry(self, kind: type[Kind], *parts: Any) -> Kind:
        """Return the entry of this kind that the fingerprint of `parts` names. It may not have been written yet."""
        entry = self.named(kind, fingerprint(CACHE_VERSION, self._scope, kind.version, *parts))
        if stored(entry.path) and kind.kind != _SCRATCH:
            entry.ready()  # one listing tells for all of its kind, and saves each task a request
        return entry if kind.kind == _SCRATCH else self.used.setdefault(entry.path, entry)

    def named(self, kind: type[Kind], key: str) -> Kind:
        """Return the entry of this kind that has this `key`."""
        folder = self._scratch if kind.kind == _SCRATCH else self.folder / kind.kind
        return kind(folder / (key + packs.SUFFIX if stored(folder) else key))

    def clear_scratch(self) -> None:
        delete([self._scratch])
