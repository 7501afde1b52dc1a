"""So many documents that the numbers held for each one decide the memory."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

from benchmarks import real_text
from benchmarks.bench import Bench
from benchmarks.measure import build
from corpus_assets.release.layout import CHECKSUMS

_CAP = 2 * 10**9
_MILLIONS, _PART = 30, 250_000
_EXACT_EVERY, _NEAR_EVERY, _GROUP_SIZE = 20, 50, 10
_TOPICS = 1000
_KILL_DURING = "Searching LSH bands"


def _write_documents(bench: Bench, folder: Path, millions: int) -> None:
    """Documents of 20 words. One in 20 is an exact copy and one in 50 a near copy, of one in the file before.

    Every second one has a group, of about ten documents from all over the corpus. Each has a uniform `score`, and one
    of 1,000 values of `topic`, of which the commonest is 60 times as common as the rarest.
    """
    folder.mkdir()
    rng, rows, before = np.random.default_rng(0), np.arange(_PART), None
    for number in range(millions * 10**6 // _PART):
        texts = own = bench.prose.texts(bench.prose.draw(_PART, 20)).cast(pa.string())
        if before is not None:
            texts = pc.if_else(rows % _EXACT_EVERY == 0, before, texts)
            texts = pc.if_else(rows % _NEAR_EVERY == 1, pc.binary_join_element_wise(before, "too", " "), texts)
        groups = pa.array(rng.integers(millions * 10**6 // (2 * _GROUP_SIZE), size=_PART), mask=rows % 2 == 0)
        draws = np.random.default_rng([1, number]).random((2, _PART))
        columns = {"topic": (draws[0] ** 2 * _TOPICS).astype(np.int16), "score": draws[1].astype(np.float32)}
        table = pa.table({"text": texts, "site": groups.cast(pa.string())} | columns)
        pq.write_table(table, folder / f"{number:04}.parquet", row_group_size=25_000, compression="zstd")
        before = own.take(np.roll(rows, 2))


def _recipe(bench: Bench, millions: int) -> dict[str, Any]:
    files = bench.made(f"topical{millions}", lambda path: _write_documents(bench, path, millions))
    sources = [{"name": "text", "files": f"{files}/*", "group": {"field": "site"}}]
    return real_text.recipe_for(bench.corpus, bench.tokenizer, bench.screen) | {"sources": sources, "memory": "2GB"}


def capped(bench: Bench) -> None:
    """Fails if the build's processes together ever hold more than the cap."""
    small = bench.run("6 M short documents", _recipe(bench, 6))[0]
    large, release = bench.run(f"{_MILLIONS} M short documents", _recipe(bench, _MILLIONS))
    further, counts = (_MILLIONS - 6) * 10**6, release.manifest.counts
    print(f"{counts.records:,} records, {counts.families:,} families, removed {counts.removed}")
    print(
        f"per further document: {(large.memory - small.memory) / further:.0f} bytes, "
        f"{(large.cpu - small.cpu) / further * 1e6:.1f} microseconds"
    )
    (bench.folder / "capped.sums").write_bytes((release.folder / CHECKSUMS).read_bytes())
    if large.memory > _CAP:
        sys.exit(f"the build held {large.memory / 1e9:.2f} GB, which is over the cap")


def phases(bench: Bench) -> None:
    """Builds the same documents without a mix, and in three phases that together write as many tokens."""
    recipe = _recipe(bench, _MILLIONS)
    recipe["sources"][0]["keep"] = ["topic", "score"]
    plain, release = bench.run("without a mix", recipe)
    train = release.manifest.counts.splits["train"].tokens
    planned = [
        {"name": "main", "tokens": train * 85 // 100, "by": "topic", "alpha": 0.3, "max_repeat": 4},
        {"name": "anneal", "tokens": train * 10 // 100, "by": "topic", "alpha": 0.7, "where": "score >= 0.8"},
        {"name": "long", "tokens": train * 5 // 100, "by": "topic", "where": "tokens >= 30", "max_repeat": 2},
    ]
    phased, release = bench.run("three phases", recipe | {"phases": planned})
    strata, cut = [len(phase.strata) for phase in release.manifest.mix], release.manifest.counts.truncated
    print(f"{strata} strata, {cut} documents cut short")
    print(f"the phases add {phased.wall / plain.wall - 1:.1%} wall time and {phased.cpu / plain.cpu - 1:.1%} CPU time")
    if phased.memory > _CAP:
        sys.exit(f"the build held {phased.memory / 1e9:.2f} GB, which is over the cap")


@contextmanager
def _killing_a_worker(client: Client, log: Path) -> Iterator[list[int]]:
    """Kills a busy worker once the build's `log` names the step. Gives a list that then holds its process id."""
    killed, over = list[int](), threading.Event()
    processes = client.run(lambda: psutil.Process().pid)

    def watch() -> None:
        while not over.wait(0.2):
            if log.exists() and _KILL_DURING in log.read_text():
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy:
                    psutil.Process(processes[busy[0]]).kill()
                    killed.append(processes[busy[0]])
                    return

    log.unlink(missing_ok=True)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield killed
    finally:
        over.set()
        watcher.join()


def killed_worker(bench: Bench) -> None:
    """The build of `capped` on three Dask worker processes, one of which is killed."""
    local, folder = bench.folder / "capped.sums", bench.folder / "ours"
    if not local.exists():
        capped(bench)
    recipe, started = _recipe(bench, _MILLIONS), time.monotonic()
    with (
        LocalCluster(n_workers=3, threads_per_worker=1, memory_limit=0, dashboard_address=None) as cluster,
        Client(cluster) as client,
        _killing_a_worker(client, folder / "log.txt") as killed,
    ):
        usage, release = build(folder, recipe, arguments=["--cluster", cluster.scheduler_address])
    same = (release.folder / CHECKSUMS).read_bytes() == local.read_bytes()
    print(f"{time.monotonic() - started:.0f} s; the assets' process alone: {usage}")
    print(f"killed {len(killed)} worker while {_KILL_DURING.lower()}; same {CHECKSUMS}: {same}")
    if not (killed and same):
        sys.exit(1)
