"""Runs a command and measures its whole process tree."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg
import psutil
import yaml

from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.places import place


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    memory: int  # the peak sum of proportional set sizes, in which a shared page counts once
    resident: int  # the peak sum of resident sets, in which it counts once per process
    disk: int  # the peak growth of the file system, results included

    @property
    def busy(self) -> float:
        return self.cpu / self.wall / (os.cpu_count() or 1)

    def __str__(self) -> str:
        sizes = f"{self.memory / 1e9:5.2f} GB memory ({self.resident / 1e9:.2f} RSS) {self.disk / 1e9:6.2f} GB disk"
        return f"{self.wall:7.1f} s wall {self.cpu:7.1f} s CPU {sizes}"


def measure(command: list[Any], folder: Path, environment: dict[str, str] | None = None) -> Usage:
    os.sync()
    used, started, reaped = shutil.disk_usage(folder).used, time.monotonic(), os.times()
    cpu: dict[int, float] = {}
    memory = resident = disk = 0
    shared: dict[int, int] = {}
    with (folder / "log.txt").open("w") as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | (environment or {}))
        for tick in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
            if tick % 5 == 0:
                tree = [process, *process.children(recursive=True)]
            sizes = {}
            for one in tree:
                with contextlib.suppress(psutil.Error):
                    sizes[one.pid], cpu[one.pid] = one.memory_info().rss, sum(one.cpu_times()[:2])
            # Reading proportional sizes is slow, so it is done now and then, and whenever a new peak seems near.
            if tick % 30 == 0 or sum(size - shared.get(pid, 0) for pid, size in sizes.items()) > memory:
                full = _full_sizes(tree)
                shared = {pid: own.rss - own.pss for pid, own in full.items()}
                memory = max(memory, sum(own.pss for own in full.values()))
            resident, disk = max(resident, sum(sizes.values())), max(disk, shutil.disk_usage(folder).used - used)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{command} failed:\n{(folder / 'log.txt').read_text()[-3000:]}")
    # The kernel's count is exact but misses processes that nobody waited for; sampling sees those.
    waited = sum(os.times()[2:4]) - sum(reaped[2:4])
    return Usage(time.monotonic() - started, max(waited, sum(cpu.values())), memory, resident, disk)


def _full_sizes(processes: list[psutil.Process]) -> dict[int, Any]:
    sizes = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            sizes[process.pid] = process.memory_full_info()
    return sizes


def build(
    folder: Path,
    recipe: dict[str, Any],
    keep: bool = False,
    checkout: Path | None = None,
    sample: str | None = None,
    arguments: Sequence[str] = (),
) -> tuple[Usage, ReleaseFolder]:
    """`corpus build` as a user runs it, with an empty work folder unless `keep`; from another `checkout` if given."""
    folder.mkdir(parents=True, exist_ok=True)
    if not keep:
        shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"name": "bench", "output": "out", "seed": 1} | recipe))
    command = [sys.executable, "-P", "-m", "corpus_assets", "build", folder / "recipe.yaml", *arguments]
    command += ["--sample", sample] if sample else []
    usage = measure(
        command,
        folder,
        {"DAGSTER_HOME": str(folder.parent / "dagster")} | ({"PYTHONPATH": str(checkout)} if checkout else {}),
    )
    output = place(recipe.get("output", "out"), folder)
    return usage, ReleaseFolder.open(output / ("work/pilot/latest" if sample else "latest"))


def stage_seconds(folder: Path) -> dict[str, float]:
    """The wall time of each asset of the last build in `folder`, as the run's timeline shows it."""
    with dg.DagsterInstance.from_config(str(folder.parent / "dagster")) as instance:
        steps = instance.get_run_step_stats(instance.get_runs(limit=1)[0].run_id)
    return {step.step_key.partition("__")[2]: step.end_time - step.start_time for step in steps}


def listed(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.1f}" for name, value in seconds.items())


def environment_with(folder: Path, *requirements: str) -> Path:
    """The Python of a virtual environment for a tool whose requirements clash with ours."""
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-P", "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"
