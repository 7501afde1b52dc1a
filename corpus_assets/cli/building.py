"""`corpus build` and `corpus verify`."""

import gc
import sys
from pathlib import Path

import click
import numpy as np
import pyarrow as pa

from corpus_assets.cli.terminal import ProgressBars, print_counts, print_table
from corpus_assets.errors import CorpusError
from corpus_assets.formats.release import CHECKSUMS, MANIFEST, Release
from corpus_assets.kernels.hashing import first_equal
from corpus_assets.pipeline.graph import steps_of
from corpus_assets.pipeline.run import Run
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.context import Runner
from corpus_assets.stages.verify.verification import require_passed, verify
from corpus_assets.store.workers import open_workers


def can_fork() -> bool:
    """Readies this process so that forked workers start with Numba loaded, where forking is safe."""
    first_equal(np.zeros(1, np.uint64))
    pa.array([""])  # the first conversion loads more of pyarrow
    gc.freeze()
    return sys.platform == "linux"


def build_release(recipe: Recipe, workers: int | None, cluster: str | None, fresh: bool) -> None:
    # The steps' thread needs the interpreter briefly but often, and would wait 5 ms each time that Dagster has it.
    sys.setswitchinterval(0.0005)
    steps, keys = [step.name for step in steps_of(recipe)], set(range(recipe.partitions))
    with (
        open_workers(recipe.memory, workers, cluster, fork=can_fork()) as pool,
        ProgressBars() as bars,
        Run(recipe, steps, keys, pool, fresh, bars) as run,
    ):
        from corpus_assets.assets.launch import execute_job

        execute_job(run)
    assert run.released
    print_counts(Release.open(run.released).manifest["counts"])
    click.echo(run.released)


def verify_release(folder: Path, workers: int | None) -> None:
    if (folder / "latest").exists() and not (folder / MANIFEST).exists():
        folder = folder / "latest"
    if not any((folder / name).exists() for name in (MANIFEST, CHECKSUMS)):
        raise CorpusError(f"{folder}: this is not a release; give its folder, such as <output>/latest")
    with open_workers(workers=workers, fork=can_fork()) as pool, ProgressBars() as bars:
        result = verify(Runner(pool, bars), folder.resolve())
    rows = [
        [name, "FAILED" if not check["passed"] else "passed" if check["covered"] else "n/a", check["promise"]]
        for name, check in result["checks"].items()
    ]
    print_table(["Check", "Result", "Promise"], rows)
    require_passed(result, folder, "copy or build it again")
    click.echo(f"{folder} is verified")
