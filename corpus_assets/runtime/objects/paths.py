"""A `StoredPath` names a file or folder in an object store, and reads like a `pathlib.Path`.

Whatever opens it, be it `open`, NumPy or pyarrow, gets the copy in this machine's cache, which is downloaded first if
need be. So the stages, the checks and the commands are the same for a disk and for a store.
"""

import io
import os
import posixpath
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import total_ordering
from pathlib import Path, PurePosixPath
from typing import IO, Any

from corpus_assets.runtime.objects import cache, packs
from corpus_assets.runtime.objects.bucket import Bucket, bucket_named, in_task, side_by_side
from corpus_assets.runtime.objects.client import Version
from corpus_assets.runtime.objects.packs import Member, Stored

LINK = "latest"  # a store has no symbolic links, so an object of this name holds the path that it points to
_COPY = "copy"
_LONGEST_LINK = 1000


@total_ordering
class StoredPath:
    """Has the methods of `Path` that read. A folder exists while it holds something, and a pack is a folder.

    A worker cannot afford to list a folder of packs, so a pack's path carries what the driver knew of it: `told`.
    """

    __slots__ = ("_bucket", "_told", "key")

    def __init__(self, bucket: str, key: str, told: list[Version | None] | None = None) -> None:
        self._bucket, self.key, self._told = bucket, key, told

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        pack, _ = self._in_pack()
        return StoredPath, (self._bucket, self.key, (self.bucket.known(pack) or self._told) if pack else None)

    def __str__(self) -> str:
        return f"s3://{self._bucket}/{self.key}".rstrip("/")

    __repr__ = as_posix = __str__

    def __hash__(self) -> int:
        return hash((self._bucket, self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredPath) and (self._bucket, self.key) == (other._bucket, other.key)

    def __lt__(self, other: object) -> bool:
        return str(self) < str(other)

    def __truediv__(self, name: str | PurePosixPath) -> "StoredPath":
        key = posixpath.normpath(f"/{self.key}/{name}").lstrip("/")
        return StoredPath(self._bucket, key, self._told if key.startswith(f"{self.key}/") else None)

    @property
    def bucket(self) -> Bucket:
        return bucket_named(self._bucket)

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def stem(self) -> str:
        return PurePosixPath(self.key).stem

    @property
    def parent(self) -> "StoredPath":
        return StoredPath(self._bucket, posixpath.dirname(self.key), self._told if self._in_pack()[1] else None)

    def with_name(self, name: str) -> "StoredPath":
        return self.parent / name

    def with_suffix(self, suffix: str) -> "StoredPath":
        return self.with_name(self.stem + suffix)

    def is_relative_to(self, other: object) -> bool:
        return isinstance(other, StoredPath) and f"{self}/".startswith(f"{other}/")

    def relative_to(self, other: "StoredPath") -> PurePosixPath:
        return PurePosixPath(self.key).relative_to(other.key)

    def absolute(self) -> "StoredPath":
        return self

    expanduser = absolute

    def resolve(self) -> "StoredPath":
        """Follow the link in the path, if it has one."""
        before, link, after = f"/{self.key}/".rpartition(f"/{LINK}/")
        if link and (target := StoredPath(self._bucket, f"{before}/{LINK}".lstrip("/")).read_link()):
            return StoredPath(self._bucket, before.lstrip("/")) / target / after
        return self

    def read_link(self) -> str | None:
        """Return the relative path that this link holds, or None if there is no such object."""
        if not (version := self.bucket.version(self.key)):
            return None
        copy = Stored(self._bucket, self.key, version).copy(_COPY, Member(0, min(version.size, _LONGEST_LINK)))
        return copy.read_text(errors="replace").strip()

    def is_symlink(self) -> bool:
        return self.name == LINK and self.bucket.version(self.key) is not None

    def _in_pack(self) -> tuple[str | None, str]:
        """Return the key of the pack that the path is or lies in, and its name there."""
        pack, suffix, name = f"{self.key}/".partition(f"{packs.SUFFIX}/")
        return (pack + packs.SUFFIX, name.rstrip("/")) if suffix else (None, "")

    def stored(self) -> Stored | None:
        """Return the object that the path is, or the pack that it lies in."""
        pack, _ = self._in_pack()
        key = pack or self.resolve().key
        if not (pack and in_task()):
            version = self.bucket.version(key)
        elif known := self.bucket.known(key) or self._told:
            (version,) = known
        else:
            try:
                version = self.bucket.client.head(key)
            except FileNotFoundError:
                version = None
            self.bucket.note(key, version)
        return version and Stored(self._bucket, key, version)

    def member(self) -> tuple[Stored, str, Member]:
        """Return the object that holds this file, and the file's name and place there. Raise if it is missing."""
        if stored := self.stored():
            pack, name = self._in_pack()
            if not pack:
                return stored, _COPY, Member(0, stored.version.size)
            if member := packs.members_of(stored).get(name):
                return stored, name, member
        raise FileNotFoundError(2, "No such file or directory", str(self))

    def __fspath__(self) -> str:
        """Return the path of the local copy of a file, or of a whole pack."""
        if self.name.endswith(packs.SUFFIX) and (pack := self.stored()):
            side_by_side(lambda named: pack.copy(*named), packs.members_of(pack).items())
            return str(pack.copies)
        stored, name, member = self.member()
        return str(stored.copy(name, member))

    def _children(self) -> list[str]:
        pack, name = self._in_pack()
        if pack:
            stored, prefix = self.stored(), f"{name}/".lstrip("/")
            inside = [member for member in (packs.members_of(stored) if stored else ()) if member.startswith(prefix)]
            return sorted({member.removeprefix(prefix).partition("/")[0] for member in inside})
        folder = self.bucket.listed(self.resolve().key)
        return sorted({*folder.subfolders, *(name for name, version in folder.files.items() if version)})

    def is_file(self) -> bool:
        try:
            return not self.name.endswith(packs.SUFFIX) and bool(self.member())
        except FileNotFoundError:
            return False

    def is_dir(self) -> bool:
        if self._in_pack()[0]:
            return bool(self.stored() if self.name.endswith(packs.SUFFIX) else self._children())
        path = self.resolve()
        if path.key and path.name not in self.bucket.listed(path.parent.key).subfolders:
            return False
        return any(True for _ in self.bucket.objects_under(path.key))

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self) -> os.stat_result:
        """Return the size and time of a file or of a whole pack. For a folder, they are those of its newest object."""
        if self._in_pack()[1]:
            stored, _, (_, size, _) = self.member()
            modified = stored.version.modified_ns
        elif found := self.stored():
            _, size, modified = found.version
        elif versions := [version for _, version in self.bucket.objects_under(self.resolve().key)]:
            _, size, modified = max(versions, key=lambda version: version.modified_ns)
        else:
            raise FileNotFoundError(2, "No such file or directory", str(self))
        times = {"st_mtime": modified / 1e9, "st_mtime_ns": modified}
        return os.stat_result((stat.S_IFREG | 0o444, 0, 0, 1, 0, 0, size, 0, 0, 0), times)

    def glob(self, pattern: str) -> Iterator["StoredPath"]:
        """Yield the paths that match a pattern without `**`."""
        first, _, rest = pattern.partition("/")
        for child in (self / name for name in self._children() if fnmatchcase(name, first)):
            yield from child.glob(rest) if rest else [child]

    def rglob(self, pattern: str) -> Iterator["StoredPath"]:
        """Yield the objects at any depth whose names match."""
        root = self.resolve().key
        found = (self / posixpath.relpath(key, root) for key, _ in self.bucket.objects_under(root))
        return (path for path in found if fnmatchcase(path.name, pattern))

    def open(self, mode: str = "r", **options: Any) -> IO[Any]:
        if set(mode) & set("wax+"):
            raise io.UnsupportedOperation(f"{self} is stored, and can only be written whole")
        return open(self, mode, **options)

    def read_bytes(self) -> bytes:
        return Path(self).read_bytes()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def write_bytes(self, data: bytes, mode: Any = "overwrite") -> None:
        """Write a small file atomically. `mode` is that of `Client.put`."""
        version = self.bucket.put(self.key, len(data), lambda: iter([data]), mode)
        cache.add(Stored(self._bucket, self.key, version).copies / _COPY, lambda stream: stream.write(data))

    def upload(self, draft: Path) -> None:
        """Write a file from a draft, which then moves into the cache."""
        version = self.bucket.put(self.key, draft.stat().st_size, lambda: packs.chunks_of(draft))
        cache.adopt(draft, Stored(self._bucket, self.key, version).copies / _COPY)
