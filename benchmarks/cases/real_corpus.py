"""The real corpus: against datatrove, and refreshed."""

import json
import os
import shutil
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from benchmarks import dedup_quality, real_text
from benchmarks.bench import REPEATS, Bench
from benchmarks.measure import build, environment_with, listed, measure, stage_seconds
from corpus_assets.commands.publish.publication import publish
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import REMOVED, read_checksums
from corpus_assets.runtime.files import size_under, stamp
from corpus_assets.runtime.places import delete
from corpus_assets.runtime.progress import Observer

_DATATROVE = ["datatrove==0.10.1", "xxhash<4", "tokenizers<1", "pyarrow", "regex", "orjson", "nltk"]
_AFTER_DEDUP = ["document_tokens", "source_families", "family_splits", "token_binaries", "verification_report"]


class _Times(NamedTuple):
    whole: float
    dedup: float  # from the start until the duplicates are known


def _run_ours(bench: Bench, recipe: dict[str, Any]) -> tuple[_Times, ReleaseFolder]:
    usage, release = bench.run("corpus build", recipe)
    stages = stage_seconds(bench.folder / "ours")
    return _Times(usage.wall, usage.wall - sum(stages[name] for name in _AFTER_DEDUP)), release


def ours(bench: Bench) -> tuple[_Times, ReleaseFolder]:
    runs = [_run_ours(bench, real_text.recipe_for(bench.corpus, bench.tokenizer, bench.screen)) for _ in range(REPEATS)]
    times = _Times(*map(statistics.median, zip(*(own for own, _ in runs), strict=True)))
    print(f"{real_text.text_bytes(bench.corpus) / 1e6:.0f} MB of text; median {times.whole:.1f} s wall")
    return times, runs[-1][1]


def _run_datatrove(bench: Bench, corpus: Path) -> _Times:
    python, out = environment_with(bench.folder / "datatrove-env", *_DATATROVE), bench.folder / "datatrove"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    job = Path(__file__).parents[1] / "datatrove_job.py"
    usage = measure([python, job, corpus, out, bench.tokenizer / "tokenizer.json", os.cpu_count()], out)
    seconds = json.loads((out / "seconds.json").read_text())
    print(f"{'datatrove':28}{usage}, cores {usage.busy:.0%} busy\n{'':28}{listed(seconds)}", flush=True)
    return _Times(usage.wall, sum(seconds.values()) - seconds["tokens"])


def _print_ratios(theirs: _Times, own: _Times) -> None:
    print(f"datatrove takes {theirs.whole / own.whole:.1f} times our {own.whole:.1f} s")
    print(f"its dedup alone takes {theirs.dedup / own.dedup:.1f} times our {own.dedup:.1f} s up to the end of dedup")


def datatrove_tenfold(bench: Bench) -> None:
    """Ours runs twice before and twice after it, since the machine drifts in the half hour that it takes."""
    corpus = bench.tenfold_corpus()
    recipe = real_text.recipe_for(corpus, bench.tokenizer, bench.screen, 10)
    runs = [_run_ours(bench, recipe)[0] for _ in range(2)]
    theirs = _run_datatrove(bench, corpus)
    runs += [_run_ours(bench, recipe)[0] for _ in range(2)]
    _print_ratios(theirs, _Times(*map(statistics.mean, zip(*runs, strict=True))))


def datatrove(bench: Bench) -> None:
    times, release = ours(bench)
    _print_ratios(_run_datatrove(bench, bench.corpus), times)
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


def refresh_tenfold(bench: Bench) -> None:
    """Twice adds files with 1% of the tenfold corpus's bytes under `append`, and publishes each release."""
    copy, published = bench.folder / "growing", bench.folder / "published"
    for keep_released in (True, False):
        delete([copy, published])
        shutil.copytree(bench.tenfold_corpus(), copy, copy_function=os.link)
        recipe = real_text.recipe_for(copy, bench.tokenizer, bench.screen, 10)
        recipe["outputs"][0]["append"], recipe["dedup"]["keep_released"] = True, keep_released
        lots = [_set_aside(copy, 0.01) for _ in range(2)]
        full, release = bench.run(f"full, keep_released {keep_released}", recipe)
        _published_bytes(release, published)
        for files, share in reversed(lots):
            for file in files:
                (copy / file.name).rename(file)
            added, release = bench.run(f"{share:.1%} added", recipe, keep=True)
            statuses = [file.stat() for file in release.folder.rglob("*") if file.is_file()]
            written, size = (
                sum(status.st_size for status in statuses if status.st_nlink == 1),
                size_under(release.folder),
            )
            sent = _published_bytes(release, published)
            print(f"it takes {added.wall / full.wall:.0%} of the wall time and {added.cpu / full.cpu:.0%} of the CPU")
            print(f"it writes {written / size:.1%} of the release, and publishing sends {sent / size:.1%}")
    delete([copy, published])


def _set_aside(corpus: Path, least_share: float) -> tuple[list[Path], float]:
    """Move the last files of code out of the recipe's reach. Return where they were, and their share of the bytes."""
    files, moved, share = sorted(corpus.glob("l2/*")), [], 0.0
    while share < least_share:
        moved.append(files.pop())
        share += moved[-1].rename(corpus / moved[-1].name).stat().st_size / size_under(corpus)
    return moved, share


def _published_bytes(release: ReleaseFolder, folder: Path) -> int:
    """Publish the release in the place of what the folder holds, and return the size of the files that were sent."""
    before = {file: stamp(file) for file in folder.rglob("*")}
    publish(release, str(folder), True, False, Observer())
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file() and stamp(file) != before.get(file))
