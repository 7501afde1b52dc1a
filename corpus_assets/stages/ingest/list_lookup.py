"""Finds the sizes and stamps of the files that a list names, in as few requests as their store allows.

An object store is listed. A web server cannot be, so it is asked for each file, or for a sample where that will do.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import xxhash

from corpus_assets.readers.files import WEB_SCHEMES, FoundFile
from corpus_assets.readers.retries import retrying
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.ingest.local import describe_local
from corpus_assets.stages.ingest.remote import list_remote
from corpus_assets.stages.ingest.s3_keys import describe_keys

SAMPLED_FILES = 32
_THREADS = 8
_KEYS_PER_TASK = 10_000
_MOST_FOLDERS = 100  # with more that hold few files each, their common folder is listed in their place
_FEW_FILES = 10

Task = TypeVar("Task")


class Sample(NamedTuple):
    """Asks for no more than a seeded `share` of the files, or `SAMPLED_FILES`, if they cost a request each."""

    share: float
    seed: int


class Lookup(NamedTuple):
    """What was found of the files that a source names."""

    found: list[FoundFile]
    missing: list[str]
    unseen: int = 0  # the files that a sample left out
    sample_stamp: str | None = None  # where a sample is possible, a stamp that any sample and a full lookup agree on


def look_up(folder: Path, names: list[str], options: dict[str, Any], sample: Sample | None) -> Lookup:
    """Describe the named files. Local names start at `folder`."""
    if sum(name.startswith(WEB_SCHEMES) for name in names) <= SAMPLED_FILES:
        return _looked_up(folder, names, options)
    watched = _drawn(names, SAMPLED_FILES, 0)
    chosen = names
    if sample:
        count = math.ceil(sample.share * len(names))
        chosen = _drawn(names, max(count, SAMPLED_FILES), sample.seed) if count else watched
    lookup = _looked_up(folder, chosen, options)
    stamps = {file.name: file.stamp for file in lookup.found}
    stamp = fingerprint(sorted(names), [stamps.get(name) for name in watched])
    return lookup._replace(unseen=len(names) - len(chosen), sample_stamp=stamp)


def _drawn(names: list[str], count: int, seed: int) -> list[str]:
    """Draw names by their hashes, so that the draw hardly changes when others come or go."""
    return heapq.nsmallest(count, names, lambda name: xxhash.xxh3_64_intdigest(name.encode(), seed % 2**64))


def _looked_up(folder: Path, names: list[str], options: dict[str, Any]) -> Lookup:
    by_store: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        by_store[_store_of(name)].append(name)
    found = describe_local(folder, by_store.pop("", []), missing=[])
    for store, urls in by_store.items():
        if store.startswith(WEB_SCHEMES):
            found += _in_threads(partial(_on_web, options=options), urls)
        elif store.startswith("s3://"):
            runs = [urls[at : at + _KEYS_PER_TASK] for at in range(0, len(urls), _KEYS_PER_TASK)]
            found += _in_threads(partial(describe_keys, options=options), runs)
        else:
            found += _in_threads(partial(list_remote, options=options), _listings(urls))
    by_name = {file.name: file for file in found}
    return Lookup([by_name[name] for name in names if name in by_name], sorted(set(names) - by_name.keys()))


def _store_of(name: str) -> str:
    """Return the URL of the file's server, bucket or data set on the Hub, or "" for a local file."""
    return "/".join(name.split("/")[: 5 if name.startswith("hf://") else 3]) if "://" in name else ""


def _in_threads(describe: Callable[[Task], list[FoundFile]], tasks: Iterable[Task]) -> list[FoundFile]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return [file for files in pool.map(describe, tasks) for file in files]
    finally:
        pool.shutdown(cancel_futures=True)


def _on_web(url: str, options: dict[str, Any]) -> list[FoundFile]:
    from corpus_assets.stages.ingest.web import describe

    found = retrying(url, options, lambda: describe(url, options))
    return [found] if found else []


def _listings(urls: list[str]) -> list[str]:
    """Return globs that cover these sorted URLs of one store: one for each folder, or one for them all."""
    folders = list(dict.fromkeys(url.rpartition("/")[0] for url in urls))
    if len(folders) > max(_MOST_FOLDERS, len(urls) / _FEW_FILES):
        common = urls[0]
        while not urls[-1].startswith(f"{common}/"):
            common = common.rpartition("/")[0]
        if common != _store_of(urls[0]):  # a whole bucket may be of any size
            return [f"{common}/**"]
    return [f"{folder}/*" for folder in folders]
