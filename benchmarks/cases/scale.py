"""Inputs that are large in one way each."""

import gzip
import json
import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import dedup_quality, made_text, real_text
from benchmarks.bench import REPEATS, Bench
from benchmarks.measure import Usage
from corpus_assets.runtime.files import size_under


def tenfold(bench: Bench) -> None:
    corpus = bench.tenfold_corpus()
    usage, release = bench.run("tenfold", real_text.recipe_for(corpus, bench.tokenizer, bench.screen, 10))
    size, counts = real_text.text_bytes(corpus), release.manifest.counts
    print(f"{size / 1e6:.0f} MB, {size / 1e6 / usage.cpu:.1f} MB per CPU second, cores {usage.busy:.0%} busy")
    print(f"{counts.records:,} records, {counts.tokens:,} tokens, removed {counts.removed}")
    work, released = size_under(bench.folder / "ours/out/work") / size, size_under(release.folder) / size
    print(f"times the text: work folder {work:.2f}, release {released:.2f}, peak {usage.disk / size:.2f}")


def small_files(bench: Bench) -> None:
    def files(count: int) -> Path:
        return bench.made(f"files{count}", lambda path: made_text.write_jsonl(bench.corpus, path, count))

    runs = [
        [bench.on_files(f"{count:,} JSONL files", files(count))[0] for count in (10, 10_000)] for _ in range(REPEATS)
    ]
    wall = statistics.median(many.wall / few.wall for few, many in runs)
    cpu = statistics.median(many.cpu / few.cpu for few, many in runs)
    print(f"10,000 files take {wall:.2f} times the wall time and {cpu:.2f} times the CPU time")


def listed_files(bench: Bench) -> None:
    """Build sources of many small files from a list, with no tokenizer, and refresh each with nothing changed."""

    def make(count: int, path: Path) -> None:
        names, generator = [f"{number // 1000:03d}/{number}.jsonl.gz" for number in range(count)], random.Random(0)
        for name in names:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            lines = (json.dumps({"text": generator.randbytes(400).hex(" ", 3)}) + "\n" for _ in range(2))
            (path / name).write_bytes(gzip.compress("".join(lines).encode(), 1))
        (path / "all.paths.gz").write_bytes(gzip.compress("\n".join(names).encode()))

    for count in (1_000, 25_000, 100_000):
        folder = bench.made(f"listed{count}", partial(make, count))
        source = {"name": "text", "files": {"list": f"{folder}/all.paths.gz", "base": str(folder)}}
        recipe = {"sources": [source], "dedup": {"exact": True}, "outputs": [{"format": "documents"}]}
        bench.run(f"{count:,} listed files", recipe)
        bench.run("unchanged refresh", recipe, keep=True)


def one_compressed_file(bench: Bench) -> None:
    corpus = bench.made("fivefold", lambda path: made_text.multiply(bench.corpus, path, 5))

    def run(files: int, megabytes: int) -> Usage:
        folder = bench.made(
            f"zstd{files}x{megabytes}", lambda path: made_text.write_zstd_jsonl(corpus, path, files, megabytes * 10**6)
        )
        return bench.on_files(f"{megabytes:,} MB in {files} .jsonl.zst", folder)[0]

    small, many, one = run(1, 500), run(16, 2000), run(1, 2000)
    print(
        f"one file takes {one.wall / many.wall:.2f} times the wall time of 16, "
        f"and {one.memory / small.memory:.2f} times the memory of a quarter of it"
    )


def crowds(bench: Bench) -> None:
    def crowd(kind: str, count: int) -> Callable[[Path], None]:
        def make(path: Path) -> None:
            shared, vary = bench.prose.draw(300), getattr(bench.prose, kind)
            made_text.write_parts(path, (bench.prose.texts(vary(shared, 10_000)) for _ in range(count // 10_000)))

        return make

    for kind in ("templated", "near_copies"):
        for count in (50_000, 100_000, 200_000):
            files = bench.made(f"{kind}{count}", crowd(kind, count))
            recipe = {"sources": [{"name": "text", "files": f"{files}/*"}], "dedup": {"exact": True, "near": True}}
            recipe |= {"tokenizer": {"load": str(bench.tokenizer)}, "outputs": [{"format": "megatron"}]}
            _, release = bench.run(f"{count:,} {kind}", recipe)
            print(f"{'':28}removed {release.manifest.counts.removed}; {dedup_quality.spot_check(files, release)}")


def huge_documents(bench: Bench) -> None:
    def make(path: Path) -> None:
        prose = bench.prose
        long, word = (prose.texts(prose.draw(1, count))[0].as_py() for count in (9_000_000, 1_100_000))
        texts = [
            long[:50_000_000],
            f"a{' ' * 5_000_000}b",
            "".join(filter(str.isalpha, word))[:5_000_000].ljust(5_000_000, "x"),
        ]
        made_text.write_parts(path, iter([pa.array(texts), prose.texts(prose.draw(5000, 200))]))

    _, release = bench.on_files("50 MB, spaces, one word", bench.made("huge", make))
    print(f"{release.manifest.counts.bytes:,} bytes kept, removed {release.manifest.counts.removed}")


def text_file(bench: Bench) -> None:
    file = bench.made("lines", lambda path: made_text.write_text_file(bench.tenfold_corpus(), path, 2_200_000_000))
    recipe = {
        "sources": [{"name": "lines", "files": str(file), "separator": "line"}],
        "clean": {"repair": True, "normalize": "NFC", "min_chars": 20},
        "dedup": {"exact": True},
        "tokenizer": {"train": "bpe", "vocab_size": 32000},
        "outputs": [{"format": "flat", "dtype": "int32", "gzip": True}],
    }
    usage, release = bench.run(f"{file.stat().st_size / 1e9:.2f} GB text file", recipe)
    print(f"{release.manifest.counts.records:,} lines, cores {usage.busy:.0%} busy")


def merge(bench: Bench) -> None:
    def source(seed: int) -> dict[str, str]:
        folder = bench.made(f"tokens{seed}", lambda path: made_text.write_token_rows(path, 5, 251_000_000, seed))
        return {"name": f"s{seed}", "files": f"{folder}/*", "token_ids": "input_ids"}

    recipe = {"sources": [source(1), source(2)], "outputs": [{"format": "parquet", "dtype": "uint32"}]}
    print(f"{bench.run('merge', recipe)[1].manifest.counts.tokens:,} tokens")
