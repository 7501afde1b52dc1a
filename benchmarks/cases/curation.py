"""The curation loop: a new threshold, a pilot, and carried columns."""

import shutil
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import real_text
from benchmarks.bench import REPEATS, Bench

_COLUMNS = ["address", "title", "fetched", "score", "stars"]


def new_threshold(bench: Bench) -> None:
    recipe, folder = real_text.recipe_for(bench.corpus, bench.tokenizer, bench.screen), bench.folder / "ours"
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parents[1] / "counted_step.py", folder)
    recipe["steps"], log, runs = ["counted_step:CountedLanguage"], folder / "scored.txt", []
    for least in (0.1, 0.3):
        log.write_text("")
        where = f"language_score > {least}"
        usage, release = bench.run(where, recipe | {"where": where}, keep=bool(runs))
        scored, removed = sum(map(int, log.read_text().split())), release.manifest.counts.removed
        print(f"{'':28}the step scored {scored:,} documents; {removed.get('filtered', 0):,} are filtered")
        runs.append(usage)
    print(f"the rebuild takes {runs[1].cpu / runs[0].cpu:.0%} of the first build's CPU time")


def pilot(bench: Bench) -> None:
    recipe = real_text.recipe_for(bench.tenfold_corpus(), bench.tokenizer, bench.screen, 10)
    pilots = [bench.run(f"1%, seed {seed}", recipe | {"seed": seed}, sample="1%") for seed in range(REPEATS)]
    full, release = bench.run("full", recipe)
    for label, counts, scale in [*(("projected", own.manifest.counts, 100) for _, own in pilots)] + [
        ("real", release.manifest.counts, 1)
    ]:
        removed = {reason: count * scale for reason, count in counts.removed.items()}
        print(f"{label:10}{counts.records * scale:,} records, {counts.tokens * scale:,} tokens, removed {removed}")
    wall, cpu = (statistics.median(getattr(usage, name) for usage, _ in pilots) for name in ("wall", "cpu"))
    print(f"a pilot takes {wall / full.wall:.1%} of the build's wall time and {cpu / full.cpu:.1%} of its CPU time")


def columns(bench: Bench) -> None:
    corpus = bench.made("columns", lambda path: _add_columns(bench.corpus, path))
    plain = real_text.recipe_for(corpus, bench.tokenizer, bench.screen)
    carrying = plain | {"sources": [source | {"keep": _COLUMNS} for source in plain["sources"]]}
    runs = [(bench.run("no columns", plain)[0], bench.run("five columns", carrying)[0]) for _ in range(REPEATS)]
    wall = statistics.median(five.wall / none.wall for none, five in runs)
    cpu = statistics.median(five.cpu / none.cpu for none, five in runs)
    print(f"five columns take {wall:.2f} times the wall time and {cpu:.2f} times the CPU time")


def _add_columns(corpus: Path, folder: Path) -> None:
    random = np.random.default_rng(1)
    for file, text in real_text.files_of(corpus):
        table = pq.read_table(file)
        added = [
            pa.array([f"https://example.org/{random.bytes(24).hex()}" for _ in range(len(table))]),
            pc.utf8_slice_codeunits(table[text], 0, 80),
            pa.array(random.integers(10**9, 2 * 10**9, len(table)), pa.timestamp("s")),
            pa.array(random.random(len(table))),
            pa.array(random.integers(0, 10_000, len(table))),
        ]
        for name, values in zip(_COLUMNS, added, strict=True):
            table = table.append_column(name, values)
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / file.parent.name / file.name, row_group_size=1000, compression="zstd")
