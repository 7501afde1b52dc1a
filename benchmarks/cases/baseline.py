"""This checkout beside another one, such as that of the last release. Runs alternate, since machines drift."""

import itertools
import statistics
import sys
from pathlib import Path

from benchmarks import real_text
from benchmarks.bench import REPEATS, Bench
from benchmarks.measure import build, listed, stage_seconds
from corpus_assets.release.layout import read_checksums

_PARTITIONS = 8


def baseline(bench: Bench) -> None:
    _compare(bench, bench.corpus, 1, REPEATS + 2)


def baseline_tenfold(bench: Bench) -> None:
    _compare(bench, bench.tenfold_corpus(), 10, REPEATS - 1)


def unchanged(bench: Bench) -> None:
    """Rebuilds a corpus of one small file, at 32 partitions, when nothing has changed."""
    if not bench.baseline:
        sys.exit("this case needs --baseline")
    source = {"name": "text", "files": str(real_text.files_of(bench.corpus)[0][0]), "max_documents": 200}
    recipe = real_text.recipe_for(bench.corpus, bench.tokenizer, None)
    recipe |= {
        "sources": [source],
        "split": {"validation": 10_000, "test": 10_000},
        "outputs": [{"format": "megatron"}],
    }
    checkouts = {"baseline": bench.baseline, "this checkout": None}
    walls: dict[str, list[float]] = {name: [] for name in checkouts}
    for turn, (name, checkout) in itertools.product(range(REPEATS + 3), checkouts.items()):
        folder = bench.folder / name / "build"  # so that each has a Dagster instance of its own
        walls[name].append(build(folder, recipe, keep=turn > 0, checkout=checkout)[0].wall)
    old, new = (statistics.median(seconds[1:]) for seconds in walls.values())
    print(f"an unchanged rebuild takes {new:.2f} s against {old:.2f} s: {new / old:.0%}")


def _compare(bench: Bench, corpus: Path, scale: int, repeats: int) -> None:
    if not bench.baseline:
        sys.exit("this case needs --baseline")
    recipe = real_text.recipe_for(corpus, bench.tokenizer, bench.screen, scale) | {"partitions": _PARTITIONS}
    checkouts, folder = {"baseline": bench.baseline, "this checkout": None}, bench.folder / "ours"
    usages, tokens = {name: [] for name in checkouts}, {}
    for _ in range(repeats):
        for name, checkout in checkouts.items():
            usage, release = build(folder, recipe, checkout=checkout)
            usages[name].append(usage)
            tokens[name] = {file: own for file, own in read_checksums(release.folder).items() if file.endswith(".bin")}
            print(f"{name:28}{usage}" + ("" if checkout else f"\n{'':28}{listed(stage_seconds(folder))}"), flush=True)
    for measure, unit, size in [("wall", "s", 1), ("cpu", "s", 1), ("memory", "GB", 1e9)]:
        old, new = (statistics.median(getattr(usage, measure) for usage in own) / size for own in usages.values())
        print(f"median {measure}: {new:.2f} against {old:.2f} {unit} ({new - old:+.2f}, {new / old - 1:+.0%})")
    print(f"same token files: {tokens['baseline'] == tokens['this checkout']}")
