"""These functions write files atomically, and detect that a file has changed."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash

from corpus_assets.runtime.places import stored

UNFINISHED = ".unfinished-"
_written: dict[Path, tuple[str | None, str]] = {}  # the stamp and SHA-256 of each file of `write_hashed`


def unfinished_name(path: Path) -> Path:
    """Return a unique temporary path beside `path`."""
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` atomically if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = unfinished_name(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_sealed(path: Path, value: Any) -> None:
    """Write `value` atomically as JSON, after a line with its checksum."""
    body = json.dumps(value).encode()
    sealed = xxhash.xxh3_64_hexdigest(body).encode() + b"\n" + body
    with nullcontext(path) if stored(path) else replacing(path) as target:
        target.write_bytes(sealed)


def read_sealed(path: Path) -> Any:
    """Return the value that `write_sealed` wrote, or None if the file is missing or damaged."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return json.loads(body) if seal == xxhash.xxh3_64_hexdigest(body).encode() else None


def stamp_of(status: os.stat_result) -> str:
    """Return a string of the file's size, mtime and ctime, which changes with every write.

    It includes ctime because, unlike mtime, that cannot be set back.
    """
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def stamp(path: Path | str) -> str | None:
    """Return the file's change stamp (see `stamp_of`) or its ETag, or None if it does not exist."""
    try:
        return target.member()[0].version.tag if (target := stored(path)) else stamp_of(os.stat(path))
    except FileNotFoundError:
        return None


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def has_sha256(path: Path, sha256: str | None) -> bool:
    return path.is_file() and remembered_sha256(path) == sha256


def write_hashed(path: Path, blocks: Iterable[Any]) -> None:
    """Write bytes or arrays one after another, atomically, and hash them on the way for `sha256_as_written`."""
    digest = hashlib.sha256()
    with replacing(path) as temporary, temporary.open("wb") as stream:
        for block in blocks:
            stream.write(block)
            digest.update(block)
    _written[path] = stamp(path), digest.hexdigest()


def sha256_as_written(path: Path) -> str:
    """Return the SHA-256 of a file that this process has just written, without reading it if `write_hashed` did."""
    written_stamp, digest = _written.pop(path, (None, ""))
    return digest if written_stamp and written_stamp == stamp(path) else sha256_of(path)


def remembered_sha256(path: Path) -> str:
    """Return the file's SHA-256, cached in this process until the file changes."""
    return _sha256_at(path, stamp(path))


@lru_cache(maxsize=1024)
def _sha256_at(path: Path, stamp: str | None) -> str:
    return sha256_of(path)


def flush_to_disk(path: Path) -> None:
    if stored(path):
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def files_under(folder: Path) -> list[str]:
    """Return the sorted relative paths of all files under a folder."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def size_under(path: Path) -> int:
    """Return the size in bytes of a file, or of all files under a folder."""
    if target := stored(path):
        return sum(file.stat().st_size for file in ([target] if target.stored() else target.rglob("*")))
    return sum(file.lstat().st_size for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir())
