"""The real corpus: against datatrove, and refreshed."""

import json
import os
import shutil
import statistics
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import dedup_quality, real_text
from benchmarks.bench import REPEATS, Bench
from benchmarks.measure import build, environment_with, measure
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import REMOVED, read_checksums

_DATATROVE = ["datatrove==0.10.1", "xxhash<4", "tokenizers<1", "pyarrow", "regex", "orjson", "nltk"]


def ours(bench: Bench) -> tuple[float, ReleaseFolder]:
    size, recipe = real_text.text_bytes(bench.corpus), real_text.recipe_for(bench.corpus, bench.tokenizer, bench.screen)
    runs = [bench.run("corpus build", recipe) for _ in range(REPEATS)]
    wall, cpu = (statistics.median(getattr(usage, name) for usage, _ in runs) for name in ("wall", "cpu"))
    print(f"{size / 1e6:.0f} MB of text; median {wall:.1f} s wall, {size / 1e6 / cpu:.1f} MB per CPU second")
    return wall, runs[-1][1]


def _run_datatrove(bench: Bench, corpus: Path) -> tuple[float, float]:
    """Its wall time, and that of its dedup stages alone."""
    python, out = environment_with(bench.folder / "datatrove-env", *_DATATROVE), bench.folder / "datatrove"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    job = Path(__file__).parents[1] / "datatrove_job.py"
    usage = measure([python, job, corpus, out, bench.tokenizer / "tokenizer.json", os.cpu_count()], out)
    seconds = json.loads((out / "seconds.json").read_text())
    stages = ", ".join(f"{name} {value:.1f}" for name, value in seconds.items())
    print(f"{'datatrove':28}{usage}, cores {usage.busy:.0%} busy\n{'':28}{stages}", flush=True)
    return usage.wall, sum(seconds.values()) - seconds["tokens"]


def _print_ratios(theirs: float, their_dedup: float, wall: float) -> None:
    print(
        f"datatrove takes {theirs / wall:.1f} times our wall time, and its dedup alone {their_dedup / wall:.1f} times"
    )


def datatrove_tenfold(bench: Bench) -> None:
    """Ours runs before and after it, since the machine drifts in the half hour that it takes."""
    corpus = bench.tenfold_corpus()
    recipe = real_text.recipe_for(corpus, bench.tokenizer, bench.screen, 10)
    before = bench.run("corpus build", recipe)[0]
    theirs = _run_datatrove(bench, corpus)
    after = bench.run("corpus build", recipe)[0]
    _print_ratios(*theirs, (before.wall + after.wall) / 2)


def datatrove(bench: Bench) -> None:
    wall, release = ours(bench)
    _print_ratios(*_run_datatrove(bench, bench.corpus), wall)
    out = bench.folder / "datatrove"
    pairs = dedup_quality.similar_pairs(bench.corpus)
    removed = {
        "/".join(row["file"].split("/")[-2:]) + f":{row['row']}": row
        for row in pq.read_table(release.folder / REMOVED).to_pylist()
    }
    near = {name for name, row in removed.items() if row["reason"] == "near_duplicate"}
    print("ours, near only:", dedup_quality.quality(pairs, near).partition(", recall")[0])
    print(
        "ours:           ",
        dedup_quality.quality(pairs, {name for name, row in removed.items() if "duplicate" in row["reason"]}),
    )
    kept = {name for file in out.glob("kept-*.txt") for name in file.read_text().split()}
    files = [file for file, _ in real_text.files_of(bench.corpus)]
    names = {
        f"{file.parent.name}/{file.name}:{row}" for file in files for row in range(pq.read_metadata(file).num_rows)
    }
    print(
        "datatrove:      ",
        dedup_quality.quality(
            pairs, names - kept - {name for name, row in removed.items() if row["reason"] == "empty"}
        ),
    )


def refresh(bench: Bench) -> None:
    copy = bench.folder / "growing"
    for tokenizer in (None, bench.tokenizer):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(bench.corpus, copy)
        recipe = real_text.recipe_for(copy, tokenizer, bench.screen)
        full, _ = bench.run("full, tokenizer " + ("given" if tokenizer else "trained"), recipe)
        late = sorted(copy.glob("l2/*"))[-1]
        late.rename(copy / "late")
        first = build(bench.folder / "ours", recipe)[1]
        (copy / "late").rename(late)
        added, second = bench.run("one file added", recipe, keep=True)
        idle, third = build(bench.folder / "ours", recipe, keep=True)
        before, after = read_checksums(first.folder), read_checksums(second.folder)
        same = all(
            after[name] == before[name] for name in before if name.startswith(("tokenizer", "validation", "test"))
        )
        share = (added.cpu - idle.cpu) / (full.cpu - idle.cpu)
        print(f"{'nothing changed':28}{idle}; new release: {third.id != second.id}")
        print(
            f"1 file in {len(real_text.files_of(copy))}: {share:.0%} of the CPU time beyond the fixed cost; "
            f"same heldouts: {same}"
        )
