"""Measures what a task costs Dask's scheduler and the driver, and what a piece of input costs the driver."""

import argparse
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import cloudpickle

from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.workers import Workers, open_workers
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.support.processes import free_port, listening, running, wait_for
from corpus_assets_tests.support.project import ORDINARY, Project
from corpus_assets_tests.support.stages import run_stages
from corpus_assets_tests.support.text import documents

_BEYOND_THE_QUEUE = 1000  # tasks; the runner queues four for each worker
_PIECES = (200, 1000)


def dask_costs() -> None:
    """Run empty tasks on one real worker, with as many queued as the runner keeps for a cluster of each size."""
    dask, port = [sys.executable, "-m", "dask"], free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with (
        running([*dask, "scheduler", "--port", port, *local]) as scheduler,
        running([*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]),
    ):
        wait_for(lambda: listening(port))
        with open_workers(cluster=address) as workers:
            Runner(workers, Observer()).run("Starting", int, [()])
            for count in (16, 1000):
                tasks = 4 * count + _BEYOND_THE_QUEUE
                before = time.process_time(), sum(scheduler.cpu_times()[:2])
                Runner(replace(workers, count=count), Observer()).run("Waiting", int, [()] * tasks)
                driver, scheduling = time.process_time() - before[0], sum(scheduler.cpu_times()[:2]) - before[1]
                print(
                    f"queue for {count:>5,} workers: {driver / tasks * 1e3:.2f} ms a task in the driver, "
                    f"{scheduling / tasks * 1e3:.2f} ms in the scheduler"
                )


class CountingExecutor(ThreadPoolExecutor):
    """Counts tasks by their label, and the bytes that a cluster would be sent for them."""

    def __init__(self) -> None:
        super().__init__(1)
        self.tasks, self.sent = Counter[str](), Counter[str]()

    def submit(self, work: Any, /, *arguments: Any) -> Any:
        label = next(argument for argument in arguments if isinstance(argument, str))
        self.tasks[label] += 1
        self.sent[label] += len(cloudpickle.dumps(arguments))
        return super().submit(work, *arguments)


def piece_costs(folder: Path, tokenizer: Path, count: int) -> None:
    """Build `count` pieces of five documents, so that the driver's time is what the pieces themselves cost."""
    shutil.rmtree(folder, ignore_errors=True)
    project = Project(folder, tokenizer)
    for number in range(count):
        project.write(f"a/{number}.jsonl", documents(5, number))
    recipe = project.configure(
        dedup={"exact": True, "near": True}, split={"validation": 5000}, outputs=[{"format": "megatron", "shards": 32}]
    )
    executor, started = CountingExecutor(), time.thread_time()
    with mock.patch.object(pieces, "BUNDLE_ABOVE_FILES", count):
        run_stages(Context.of(recipe, Workers(executor, 2, ORDINARY), Observer()))
    seconds, entries = time.thread_time() - started, len(list(recipe.cache_folder.glob("*/*")))
    print(f"{count:,} pieces: {seconds:.2f} s in the driver, {executor.tasks.total():,} tasks, {entries:,} entries")
    for label, sent in executor.sent.most_common(6):
        print(f"    {label}: {executor.tasks[label]:,} tasks of {sent // executor.tasks[label]:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.task_costs", description=__doc__)
    parser.add_argument("folder", type=Path, help="for inputs and results")
    parser.add_argument("--tokenizer", type=Path, required=True, help="a tokenizer.json")
    options = parser.parse_args()
    for count in (_PIECES[0], *_PIECES):  # the first build also loads the libraries
        piece_costs(options.folder.absolute() / "pieces", options.tokenizer.absolute(), count)
    dask_costs()


if __name__ == "__main__":
    main()
