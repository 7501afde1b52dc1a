"""The benchmarks. Each prints its own figures."""

import json
import os
import shutil
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks import dedup_quality, made_text, real_text
from benchmarks.measure import Usage, build, environment_with, measure, stage_seconds
from corpus_assets.formats.release import REMOVED, Release, read_checksums
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.steps import Normalizer, TokenizerSettings
from corpus_assets.tokenizing.encoding import Encoder
from corpus_assets.tokenizing.training import train_vocabulary

_DATATROVE = ["datatrove==0.10.1", "xxhash<4", "tokenizers<1", "pyarrow", "regex", "orjson", "nltk"]
_REPEATS = 3


@dataclass
class Bench:
    folder: Path
    corpus: Path
    screen: Path | None

    @cached_property
    def tokenizer(self) -> Path:
        """Training it also compiles the kernels and creates Dagster's instance, as any first build does."""
        if not (self.folder / "tokenizer").exists():
            _, release = build(self.folder / "ours", real_text.recipe_for(self.corpus, None, self.screen))
            shutil.copytree(release.folder / "tokenizer", self.folder / "tokenizer")
        return self.folder / "tokenizer"

    @cached_property
    def prose(self) -> made_text.Prose:
        return made_text.Prose(self.corpus)

    def made(self, name: str, make: Callable[[Path], None]) -> Path:
        path = self.folder / "inputs" / name
        if not path.with_suffix(".ready").exists():
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(exist_ok=True)
            make(path)
            path.with_suffix(".ready").touch()
        return path

    def run(self, label: str, recipe: dict[str, Any], keep: bool = False) -> tuple[Usage, Release]:
        usage, release = build(self.folder / "ours", recipe, keep)
        print(f"{label:28}{usage}\n{'':28}{stage_seconds(self.folder / 'ours')}", flush=True)
        return usage, release

    def on_files(self, label: str, files: Path) -> tuple[Usage, Release]:
        recipe = real_text.recipe_for(self.corpus, self.tokenizer, self.screen)
        small_heldouts = {"validation": 200_000, "test": 50_000}
        return self.run(label, recipe | {"sources": [{"name": "text", "files": f"{files}/*"}], "split": small_heldouts})

    def tenfold_corpus(self) -> Path:
        return self.made("tenfold", lambda path: made_text.multiply(self.corpus, path, 10))


def ours(bench: Bench) -> tuple[float, Release]:
    size, recipe = real_text.text_bytes(bench.corpus), real_text.recipe_for(bench.corpus, bench.tokenizer, bench.screen)
    runs = [bench.run("corpus build", recipe) for _ in range(_REPEATS)]
    wall, cpu = (statistics.median(getattr(usage, name) for usage, _ in runs) for name in ("wall", "cpu"))
    print(f"{size / 1e6:.0f} MB of text; median {wall:.1f} s wall, {size / 1e6 / cpu:.1f} MB per CPU second")
    return wall, runs[-1][1]


def datatrove(bench: Bench) -> None:
    python, out = environment_with(bench.folder / "datatrove-env", *_DATATROVE), bench.folder / "datatrove"
    wall, release = ours(bench)
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    job = Path(__file__).with_name("datatrove_job.py")
    usage = measure([python, job, bench.corpus, out, bench.tokenizer / "tokenizer.json", os.cpu_count()], out)
    seconds = json.loads((out / "seconds.json").read_text())
    print(f"{'datatrove':28}{usage}\n{'':28}" + ", ".join(f"{name} {value:.1f}" for name, value in seconds.items()))
    dedup = sum(seconds.values()) - seconds["tokens"]
    print(
        f"datatrove takes {usage.wall / wall:.1f} times our wall time, and its dedup stages alone "
        f"{dedup / wall:.1f} times"
    )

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


def tenfold(bench: Bench) -> None:
    corpus = bench.tenfold_corpus()
    usage, release = bench.run("tenfold", real_text.recipe_for(corpus, bench.tokenizer, bench.screen, 10))
    size, counts = real_text.text_bytes(corpus), release.manifest["counts"]
    busy = usage.cpu / usage.wall / (os.cpu_count() or 1)
    print(f"{size / 1e6:.0f} MB, {size / 1e6 / usage.cpu:.1f} MB per CPU second, cores {busy:.0%} busy")
    print(f"{counts['records']:,} records, {counts['tokens']:,} tokens, removed {counts['removed']}")


def short_documents(bench: Bench) -> None:
    def parts(millions: int) -> Callable[[Path], None]:
        return lambda path: made_text.write_parts(
            path, (bench.prose.texts(bench.prose.short(250_000)) for _ in range(4 * millions))
        )

    small, large = (bench.on_files(f"{n} M short documents", bench.made(f"short{n}", parts(n)))[0] for n in (2, 10))
    print(
        f"per further document: {(large.memory - small.memory) / 8e6:.0f} bytes, "
        f"{(large.cpu - small.cpu) / 8:.1f} microseconds"
    )


def small_files(bench: Bench) -> None:
    def files(count: int) -> Path:
        return bench.made(f"files{count}", lambda path: made_text.write_jsonl(bench.corpus, path, count))

    few, many = (bench.on_files(f"{count:,} JSONL files", files(count))[0] for count in (10, 10_000))
    print(
        f"10,000 files take {many.wall / few.wall:.2f} times the wall time and {many.cpu / few.cpu:.2f} times "
        "the CPU time"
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
            print(f"{'':28}removed {release.manifest['counts']['removed']}; {dedup_quality.spot_check(files, release)}")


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
    print(f"{release.manifest['counts']['bytes']:,} bytes kept, removed {release.manifest['counts']['removed']}")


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
    print(
        f"{release.manifest['counts']['records']:,} lines, cores "
        f"{usage.cpu / usage.wall / (os.cpu_count() or 1):.0%} busy"
    )


def merge(bench: Bench) -> None:
    def source(seed: int) -> dict[str, str]:
        folder = bench.made(f"tokens{seed}", lambda path: made_text.write_token_rows(path, 5, 251_000_000, seed))
        return {"name": f"s{seed}", "files": f"{folder}/*", "token_ids": "input_ids"}

    recipe = {"sources": [source(1), source(2)], "outputs": [{"format": "parquet", "dtype": "uint32"}]}
    print(f"{bench.run('merge', recipe)[1].manifest['counts']['tokens']:,} tokens")


def tokenizers(bench: Bench) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = list(real_text.texts_of(bench.corpus))
    sample = [Ragged.from_strings(own) for own in texts[::9]]
    unseen = [Ragged.from_strings(own[at : at + 200]) for own in texts[2::6] for at in range(0, len(own), 200)]
    size = sum(len(rows.values) for rows in unseen)

    def timed(work: Callable[[], Any]) -> tuple[Any, float]:
        started = time.process_time()
        return work(), time.process_time() - started

    fast, fast_seconds = timed(lambda: train_vocabulary(TokenizerSettings(train="bpe"), lambda: sample))
    slow = Tokenizer(models.BPE())
    slow.pre_tokenizer = fast.tokenizer.pre_tokenizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=32768, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    _, slow_seconds = timed(
        lambda: slow.train_from_iterator((t for rows in sample for t in rows.strings().to_pylist()), trainer)
    )
    for name, vocabulary, seconds in [
        ("rustbpe", fast, fast_seconds),
        ("tokenizers", type(fast)(slow.to_str(), {}), slow_seconds),
    ]:
        encoder = Encoder(vocabulary)
        tokens = sum(len(encoder.encode(rows).values) for rows in unseen)
        print(f"BPE training with {name}: {seconds:.1f} s CPU, {size / tokens:.4f} bytes per token on unseen text")
    print("rustbpe repeats:", train_vocabulary(TokenizerSettings(train="bpe"), lambda: sample) == fast)

    options = Normalizer(force_lowercase=True, strip_accents=True, force_english_keyboard=True)
    encoder = Encoder(train_vocabulary(TokenizerSettings(train="wordpiece", normalizer=options), lambda: sample[:2]))
    (ids, seconds), (expected, reference_seconds) = (
        timed(lambda way=way: list(map(way, unseen))) for way in (encoder.encode, encoder.reference)
    )
    same = all(a.lists().equals(b.lists()) for a, b in zip(ids, expected, strict=True))
    print(
        f"WordPiece on {size / 1e6:.0f} MB: {size / 1e6 / seconds:.1f} MB/s, "
        f"{reference_seconds / seconds:.1f} times tokenizers; same ids: {same}"
    )


CASES = [
    datatrove,
    ours,
    refresh,
    tenfold,
    short_documents,
    small_files,
    crowds,
    huge_documents,
    text_file,
    merge,
    tokenizers,
]
