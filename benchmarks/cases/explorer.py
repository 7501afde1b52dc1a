"""The explorer's pages on 10 M documents."""

import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from corpus_assets.release import layout
from corpus_assets.release.folder import ReleaseFolder

_FILES, _ROWS, _HOSTS = 40, 250_000, 500_000


def _write_pages(bench: Bench, folder: Path) -> None:
    """Short documents with a host, a score and a language. One of every file is a benchmark's item."""
    folder.mkdir(parents=True)
    random, items = np.random.default_rng(1), []
    for number in range(_FILES):
        texts = bench.prose.texts(bench.prose.short(_ROWS))
        hosts = pl.Series((_HOSTS ** random.random(_ROWS)).astype(int)).cast(str)
        table = {
            "text": texts,
            "url": ("https://h" + hosts + ".example/").to_arrow(),
            "score": random.beta(2, 5, _ROWS),
        }
        table["language"] = pa.array(["en", "de", "fr", "es"]).take(random.integers(4, size=_ROWS))
        pq.write_table(pa.table(table), folder / f"{number:04d}.parquet", row_group_size=20_000, compression="zstd")
        items.append(texts[_ROWS - 5].as_py())
    pl.DataFrame({"text": items}).write_ndjson(folder / "items.jsonl")


def recipe_for(bench: Bench) -> dict[str, object]:
    folder = bench.made("pages10", lambda path: _write_pages(bench, path))
    source = {"name": "web", "files": f"{folder}/*.parquet", "group": {"host": "url"}, "keep": ["score", "language"]}
    return {
        "sources": [source],
        "clean": {"min_chars": 80},
        "screen": [{"files": f"{folder}/items.jsonl"}],
        "dedup": {"exact": True, "near": True},
        "tokenizer": {"load": str(bench.tokenizer)},
        "split": {"validation": 200_000, "test": 50_000},
        "outputs": [{"format": "megatron", "shards": 32}],
    }


def explorer(bench: Bench) -> None:
    recipe = recipe_for(bench)
    first = bench.run("10 M documents", recipe)[1]
    second = bench.run("split anew", recipe | {"split": {"validation": 400_000, "test": 50_000}}, keep=True)[1]
    time_pages(bench.folder / "ours/recipe.yaml", first, second)


def _pages(earlier: ReleaseFolder, release: ReleaseFolder) -> dict[str, str]:
    """The documents are the last of their kind, which takes longest."""
    kept = pl.scan_parquet(release.folder / layout.DOCUMENTS).tail(1).collect().row(0, named=True)
    removed = pl.read_parquet(release.folder / layout.REMOVED).group_by("reason").last().sort("reason")
    counts = release.manifest.counts
    return {
        "funnel": "",
        "report": layout.REPORT,
        "list, first page": "documents?reason=kept",
        "list, last page": f"documents?reason=kept&skip={counts.documents - 20}",
        "list of a split": "documents?split=test",
        "list, text from the inputs": f"documents?reason=too_short&skip={counts.removed['too_short'] - 20}",
        "list of a family": f"documents?family={kept['family']}",
        "list of a group": f"documents?group={kept['group_key']}",
        "kept document": f"documents/{kept['uid']}",
        **{f"{reason} document": f"documents/{uid}" for reason, uid in removed.select("reason", "uid").rows()},
        "histogram of numbers": "columns?name=score",
        "its threshold": "threshold?name=score&at=0.3",
        "histogram of names": "columns?name=language",
        "its choice": "threshold?name=language&at=en",
        "largest groups": "groups",
        "largest clusters": "clusters",
        "search by uid": f"search?q={kept['uid']}",
        "search by group": "groups?q=h12345.",
        "two releases": f"compare?with={earlier.id}",
        "their documents, paired": f"moves?with={earlier.id}",
        "text search, a rare word": "search?q=zebra",
        "text search, no match": "search?q=no+such+words+anywhere",
    }


def _fetch(address: str) -> tuple[float, float | None]:
    """Seconds to the end of the page, and to the first search result in it."""
    started, first = time.monotonic(), None
    with urllib.request.urlopen(address) as answer:
        for line in answer:
            first = first or (time.monotonic() - started if b'class="match"' in line else None)
    return time.monotonic() - started, first


def time_pages(recipe: Path, earlier: ReleaseFolder, release: ReleaseFolder) -> None:
    pages, started = _pages(earlier, release), time.monotonic()
    command = [sys.executable, "-P", "-m", "corpus_assets", "explore", recipe]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            print(f"{release.manifest.counts.records:,} records; serving after {time.monotonic() - started:.1f} s")
            for label, page in pages.items():
                before = sum(server.cpu_times()[:2])
                cold, first = _fetch(address + page)
                cpu, (again, _) = sum(server.cpu_times()[:2]) - before, _fetch(address + page)
                status = Path(f"/proc/{server.pid}/status").read_text()
                peak, own = (int(re.findall(rf"{key}:\s+(\d+)", status)[0]) / 1e6 for key in ("VmHWM", "RssAnon"))
                line = f"{label:28}{cold:6.2f} s ({cpu:.2f} CPU), again {again:5.2f} s"
                line += f"; peak RSS {peak:.2f} GB, {own:.2f} GB now that are not mapped files"
                print(line + (f"; first match after {first:.2f} s" if first else ""), flush=True)
        finally:
            server.terminate()
