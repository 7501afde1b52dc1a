"""Files that are either whole or absent, and ways to notice that one has changed."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash

UNFINISHED = ".unfinished-"


def unfinished_name(path: Path) -> Path:
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = unfinished_name(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_sealed(path: Path, value: Any) -> None:
    """Writes JSON under its own checksum."""
    body = json.dumps(value).encode()
    with replacing(path) as temporary:
        temporary.write_bytes(xxhash.xxh3_64_hexdigest(body).encode() + b"\n" + body)


def read_sealed(path: Path) -> Any:
    """What `write_sealed` wrote, or None if the file is missing or damaged."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return json.loads(body) if seal == xxhash.xxh3_64_hexdigest(body).encode() else None


def stamp_of(status: os.stat_result) -> str:
    """Changes with every write to the file: unlike mtime, ctime cannot be set back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def stamp(path: Path | str) -> str | None:
    try:
        return stamp_of(os.stat(path))
    except FileNotFoundError:
        return None


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def remembered_sha256(path: Path) -> str:
    """The same, but read only once by a process for as long as the file is untouched."""
    return _sha256_at(path, stamp(path))


@lru_cache(maxsize=1024)
def _sha256_at(path: Path, stamp: str | None) -> str:
    return sha256_of(path)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def files_under(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def size_under(path: Path) -> int:
    return sum(file.lstat().st_size for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir())
