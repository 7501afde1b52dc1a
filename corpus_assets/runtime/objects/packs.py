"""A pack is one object that holds all files of a work entry, so that writing it is one request, and atomic.

It has the length of its index in 8 bytes, the index as JSON, and then the files, the smallest first. The first request
of a reader thus gets the index and most of the files.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from corpus_assets.errors import ResumableError
from corpus_assets.runtime.objects import cache
from corpus_assets.runtime.objects.bucket import Bucket, bucket_named
from corpus_assets.runtime.objects.client import PART_BYTES, Version

SUFFIX = ".entry-pack"
_INDEX = ".index"
_LENGTH_BYTES = 8
_FIRST_BYTES = 2_000_000
_CHUNK_BYTES = 4_000_000


class Member(NamedTuple):
    """Says where a file lies in its object. A plain object is its own one member, and has no digest."""

    start: int
    size: int
    digest: str | None = None


class Stored(NamedTuple):
    """Names one version of an object."""

    bucket: str
    key: str
    version: Version

    @property
    def copies(self) -> Path:
        return cache.copies_of(f"{self.bucket}/{self.key}", self.version.tag)

    def read(self, start: int, stop: int) -> memoryview:
        return bucket_named(self.bucket).client.get(self.key, self.version.tag, start, stop)

    def damaged(self) -> ResumableError:
        """Delete a damaged pack, so that the next build makes it again, and return the error to raise."""
        bucket_named(self.bucket).delete([self.key])
        return ResumableError(f"s3://{self.bucket}/{self.key} was damaged, and is deleted; build again to resume")

    def copy(self, name: str, member: Member, first_bytes: memoryview | None = None) -> Path:
        """Return the local copy of a member, after downloading it if it is not cached."""

        def download(stream: BinaryIO) -> None:
            import xxhash  # the loader imports this module, and needs only NumPy

            digest, stop = xxhash.xxh3_128(), member.start + member.size
            for start in range(member.start, stop, PART_BYTES):
                end = min(start + PART_BYTES, stop)
                data = self.read(start, end) if first_bytes is None else first_bytes[start:end]
                digest.update(data)
                stream.write(data)
            if member.digest not in (None, digest.hexdigest()):
                raise self.damaged()

        if not cache.is_cached(file := self.copies / name, member.size):
            cache.add(file, download)
        return file


def chunks_of(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")


def write_pack(bucket: Bucket, key: str, folder: Path, digests: dict[str, str]) -> None:
    """Upload the files of a draft, which `digests` names, as one object. Then move them into the cache."""
    listed = sorted(((folder / name).stat().st_size, name, digest) for name, digest in digests.items())
    index = json.dumps(listed).encode()

    def chunks() -> Iterator[bytes]:
        yield len(index).to_bytes(_LENGTH_BYTES, "little") + index
        for _, name, _ in listed:
            yield from chunks_of(folder / name)

    version = bucket.put(key, _LENGTH_BYTES + len(index) + sum(size for size, *_ in listed), chunks)
    (folder / _INDEX).write_bytes(index)
    copies = Stored(bucket.name, key, version).copies
    for name in [*digests, _INDEX]:
        cache.adopt(folder / name, copies / name)


@lru_cache(maxsize=4096)
def members_of(pack: Stored) -> dict[str, Member]:
    """Return the pack's files by name. Unless its index is cached, download that with the files that follow it."""
    if cache.is_cached(file := pack.copies / _INDEX) and (members := _parsed(file.read_bytes(), pack.version.size)):
        return members
    first = pack.read(0, min(_FIRST_BYTES, pack.version.size))
    end = min(_LENGTH_BYTES + int.from_bytes(first[:_LENGTH_BYTES], "little"), pack.version.size)
    index = bytes(first[_LENGTH_BYTES:end] if end <= len(first) else pack.read(_LENGTH_BYTES, end))
    if not (members := _parsed(index, pack.version.size)):
        raise pack.damaged()
    for name, member in members.items():
        if member.start + member.size <= len(first):
            pack.copy(name, member, first)
    cache.add(file, lambda stream: stream.write(index))
    return members


def _parsed(index: bytes, size: int) -> dict[str, Member] | None:
    """Return the members that an index lists, or None unless they lie in one folder and fill a pack of this size."""
    members, start = {}, _LENGTH_BYTES + len(index)
    try:
        for length, name, digest in json.loads(index):
            if name.startswith("/") or ".." in name.split("/"):
                return None
            members[name], start = Member(start, length, digest), start + length
    except (ValueError, TypeError, AttributeError):
        return None
    return members if start == size else None
