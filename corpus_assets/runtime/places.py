"""A place is a folder on a disk or in an object store. This module has what differs between the two, apart from locks.

Code that only reads takes either as a `Path`.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.objects import cache
from corpus_assets.runtime.objects.bucket import THREADS, side_by_side
from corpus_assets.runtime.objects.client import LARGEST_COPY
from corpus_assets.runtime.objects.paths import StoredPath

Item = TypeVar("Item")
Result = TypeVar("Result")


def place(location: str | os.PathLike[str], base: Path | None = None) -> Path:
    """Return the path for an `s3://` URL, or for a local path, which may start with `~` or at `base`."""
    if isinstance(location, StoredPath):
        return cast(Path, location)
    if "://" not in (text := os.fspath(location)):
        return Path(base or "", os.path.expanduser(text))
    scheme, _, rest = text.partition("://")
    bucket, _, key = rest.partition("/")
    if scheme != "s3" or not bucket:
        raise CorpusError(
            f"{text}: a work folder or a release lies on a disk or at s3://BUCKET/PATH; give one of those"
        )
    return cast(Path, StoredPath(bucket, "") / key)


def stored(path: Path | str) -> StoredPath | None:
    """Return the path as a `StoredPath`, or None if it is local."""
    return path if isinstance(path, StoredPath) else None


def is_within(path: Path, folder: Path) -> bool:
    """Tell whether the path is the folder or lies in it. Either may be stored."""
    return bool(stored(path)) == bool(stored(folder)) and path.is_relative_to(folder)


def local_twin(folder: Path) -> Path:
    """Return the folder in which this machine keeps what it has of a stored folder besides copies, such as its lock."""
    return cache.cache_folder() / "folders" / hashlib.blake2b(str(folder).encode(), digest_size=16).hexdigest()


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Yield a local folder whose new files become those of `folder`: itself, or a draft that is uploaded at the end."""
    if not (target := stored(folder)):
        yield folder
        return
    with cache.drafting() as draft:
        yield draft
        files = [file for file in draft.rglob("*") if file.is_file()]
        side_by_side(lambda file: (target / file.relative_to(draft).as_posix()).upload(file), files)


def link(source: Path, folder: Path, name: str, is_fixed: bool) -> None:
    """Give `folder` a file `name` with the content of `source`.

    That is a hard link if the source `is_fixed`, or a copy that the store makes by itself, or else an ordinary copy.
    """
    original, target = stored(source), stored(folder / name)
    if original and target and original.bucket is target.bucket and source.stat().st_size <= LARGEST_COPY:
        target.bucket.copy(original.key, target.key)
        return
    with writing(folder) as draft:
        file = draft / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if is_fixed and not (original or target):
            with suppress(OSError):  # another file system, or one without links
                os.link(source.resolve(), file)
        if not file.exists():
            shutil.copyfile(source, file)


def delete(paths: Iterable[Path], strictly: bool = False) -> None:
    """Delete files and whole folders, where they exist. Unless `strictly`, a local folder that resists stays."""
    keys: dict[Any, list[str]] = {}
    for path in paths:
        if not (target := stored(path)):
            shutil.rmtree(path, ignore_errors=not strictly) if path.is_dir() else path.unlink(missing_ok=True)
        elif found := target.stored():
            keys.setdefault(target.bucket, []).append(found.key)
        else:
            keys.setdefault(target.bucket, []).extend(key for key, _ in target.bucket.objects_under(target.key))
    for bucket, doomed in keys.items():
        bucket.delete(doomed)


def read_each(read: Callable[[Item], Result], items: Sequence[Item], where: Path) -> Iterator[Result]:
    """Yield `read(item)` for each item. If they lie in a store, as `where` does, several are read at a time."""
    if not stored(where):
        yield from map(read, items)
        return
    for start in range(0, len(items), THREADS):
        yield from side_by_side(read, items[start : start + THREADS])
