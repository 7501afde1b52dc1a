"""Measures what one more kept document, and one more record that a step removes, cost the driver and the work folder.

The stages run in this process, with one worker process, so this process's CPU time and memory are the driver's. Tasks
are timed too, since a task that cannot be divided bounds a build as the driver does.
"""

import argparse
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.pipeline.stored_inputs import StoredInputs
from corpus_assets.recipe.file import load_recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.files import size_under
from corpus_assets.runtime.memory import Sizes, release_memory
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Task, call
from corpus_assets.runtime.workers import Workers
from corpus_assets.stages.context import Context
from corpus_assets.stages.verify.contents import check_contents
from corpus_assets.stages.verify.distinctness import check_distinctness, check_uids
from corpus_assets.stages.verify.shares import Share

_FILE_ROWS = 200_000
_WORDS = pa.array([f"{chr(97 + n % 26)}{chr(97 + n // 26)}x" for n in range(676)])


class _TimingPool(ProcessPoolExecutor):
    """Logs the CPU time of each task that the runner submits."""

    def __init__(self, log: Path) -> None:
        super().__init__(1, get_context("spawn"))
        self.log = log

    def submit(self, run: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return super().submit(_timed, self.log, run, *arguments)


def _timed(log: Path, run: Callable[..., Any], label: str, work: Callable[..., Any], *task: Any) -> Any:
    started = time.process_time()
    result = run(label, work, *task)
    with log.open("a") as stream:
        stream.write(f"{time.process_time() - started} {task[0].__name__ if work is call else label}\n")
    return result


def _write_inputs(folder: Path, kept: int, removed: int) -> None:
    """Write documents of 12 words among records of 5, which are too short. One in 20 is a copy. Ten share a site."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number, first in enumerate(range(0, kept + removed, _FILE_ROWS)):
        count = min(_FILE_ROWS, kept + removed - first)
        edges = np.append(0, np.cumsum(np.where(rng.random(count) < kept / (kept + removed), 12, 5)))
        words = pa.ListArray.from_arrays(edges.astype(np.int32), _WORDS.take(rng.integers(len(_WORDS), size=edges[-1])))
        texts = pc.binary_join(words, " ").take(np.arange(count) - (np.arange(count) % 20 == 19))
        sites = pa.array(rng.integers(kept // 10, size=count)).cast(pa.string())
        pq.write_table(pa.table({"text": texts, "site": sites}), folder / f"{number:04}.parquet", row_group_size=25_000)


def _measure(folder: Path, pool: _TimingPool, kept: int, removed: int) -> dict[str, float]:
    """Build a release, and return the seconds and bytes that it took, by name."""
    shutil.rmtree(folder, ignore_errors=True)
    _write_inputs(folder / "inputs", kept, removed)
    settings = {
        "name": "slopes",
        "output": "out",
        "sources": [{"name": "text", "files": "inputs/*", "group": {"field": "site"}}],
        "clean": {"min_chars": 30},
        "dedup": {"exact": True, "near": True},
        "tokenizer": {"train": "bpe", "vocab_size": 1200, "sample_bytes": 100_000},
        "split": {"validation": 5000},
        "phases": [{"name": "main", "tokens": 12 * kept, "max_repeat": 2}],
        "outputs": [{"format": "megatron", "shards": 8}],
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(settings))
    recipe, figures, done = load_recipe(folder / "recipe.yaml"), defaultdict[str, float](float), threading.Event()
    workers = Workers(pool, 1, Sizes(batch_bytes=4_000_000, run_bytes=10_000_000, page_cache_bytes=10**9))
    stages = stages_of(recipe)
    build = Build(Context.of(recipe, workers, Observer()), StoredInputs(recipe), stages, fresh=False)
    pool.log.write_text("")
    release_memory()
    watcher = threading.Thread(target=_watch_memory, args=(figures, done), daemon=True)
    watcher.start()
    for stage in (stage for stage in stages.values() if stage.used(recipe)):
        started = time.thread_time()
        result = build.run(stage, set(range(recipe.partitions)))
        figures[f"driver seconds: {stage.name}"] = time.thread_time() - started
    done.set()
    watcher.join()
    for seconds, name in (line.split(" ", 1) for line in pool.log.read_text().splitlines()):
        figures[f"worker seconds: {name}"] += float(seconds)
    figures.update({f"work bytes: {kind.name}": size_under(kind) for kind in recipe.cache_folder.iterdir()})
    figures["release bytes: provenance"] = size_under(result.release() / "provenance")
    return figures


def _watch_memory(figures: dict[str, float], done: threading.Event) -> None:
    """Record how far this process's memory grows, without the files that it maps."""
    process, sizes = psutil.Process(), []
    while not done.wait(0.02 if sizes else 0):
        memory = process.memory_info()
        sizes.append(memory.rss - memory.shared)
    figures["driver bytes: peak"] = max(sizes) - sizes[0]


def print_rereading(folder: Path) -> None:
    """Print what each further share of a verification costs, by checking one that holds next to nothing."""
    manifest, share = ReleaseFolder.open(folder).manifest, Share(1, 10_000)
    kept, removed = manifest.counts.documents, sum(manifest.counts.removed.values())
    checks: list[Task] = [(check_uids, folder, share)]
    checks += [(check, folder, manifest, share) for check in (check_distinctness, check_contents)]
    for task in checks:
        call(*task)
        started = time.process_time()
        call(*task)
        seconds = time.process_time() - started
        print(f"a share of {task[0].__name__}: {seconds:.3f} s for {kept:,} kept and {removed:,} removed")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.driver_slopes")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kept", type=int, default=1_000_000, help="the further kept documents")
    parser.add_argument("--removed", type=int, default=2_000_000, help="the further removed records")
    options = parser.parse_args()
    folder, kept, removed = options.folder.resolve(), 100_000, 200_000
    folder.mkdir(parents=True, exist_ok=True)
    with _TimingPool(folder / "tasks.txt") as pool:
        _measure(folder / "build", pool, 10_000, 20_000)  # loads the kernels
        base = _measure(folder / "build", pool, kept, removed)
        more_removed = _measure(folder / "build", pool, kept, removed + options.removed)
        # Removed records grow along, so that pieces are thinned as a crawl's are. Their part is taken off below.
        more_kept = _measure(folder / "build", pool, kept + options.kept, removed + options.kept // 2)
    print(f"{'seconds are in microseconds':52}{'per removed':>12}{'per kept':>12}")
    for name in sorted(more_kept):
        scale = 1e6 if "seconds" in name else 1
        per_removed = (more_removed[name] - base[name]) / options.removed * scale
        per_kept = (more_kept[name] - base[name]) / options.kept * scale - per_removed / 2
        print(f"{name:52}{per_removed:12.3f}{per_kept:12.3f}")
    print_rereading(folder / "build/out/latest")


if __name__ == "__main__":
    main()
