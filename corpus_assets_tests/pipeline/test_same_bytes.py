"""Other batch sizes, worker counts and partitions give the same release, on generated inputs of many batches."""

import gzip
import os
import random
from dataclasses import replace

import pyarrow as pa
import pytest
from tokenizers import Tokenizer

from corpus_assets.runtime.memory import Sizes
from corpus_assets_tests.stages.test_markers import FIM, chat, save_model
from corpus_assets_tests.support.json_values import field_values
from corpus_assets_tests.support.project import ORDINARY
from corpus_assets_tests.support.text import documents, edited
from corpus_assets_tests.support.variants import parquet

SEEDS = int(os.environ.get("CORPUS_TEST_SEEDS", 4))
STEPS = """
import pyarrow as pa
from corpus_assets.steps import CorpusStep

def measures(texts):
    sizes = [len(text) for text in texts.to_pylist()]
    return pa.array([{"ab"[size % 2]: size if size % 23 else size / 2} if size % 5 else None for size in sizes])

def measure(batch):
    return batch.append_column("measured", measures(batch["text"]))

def describe(batch):
    return batch.append_column("described", pa.array([f"{len(batch)} {batch.schema}"] * len(batch)))

class Measure(CorpusStep):
    def columns(self):
        return ["text"]

    def gather(self, batch):
        return batch.select(["_row"])

    def decide(self, gathered):
        return gathered

    def apply(self, batch, decision):
        return batch.select(["_row"]).append_column("late", measures(batch["text"]))
"""
OUTPUTS = [
    {"format": "megatron", "shards": 2},
    {"format": "documents", "file_type": "jsonl", "path": "lines"},
    {"format": "parquet", "pack": {"length": 64}},
    {"format": "flat", "gzip": True},
]


def write_inputs(project, rng, large_integers):
    texts = documents(240, rng.random(), (15, 50))
    for place in rng.sample(range(len(texts)), 60):
        other = rng.choice(texts) or "None"
        texts[place] = rng.choice([other, edited(other, 1), f"A menu\n{texts[place]}", f"{texts[place]} {other}", ""])
    rows = [{"text": text, "site": f"s{rng.randrange(40)}"} for text in texts]
    for name in "uvw":
        for row, value in zip(rows, field_values(rng, len(rows), large_integers), strict=True):
            if value is not None or rng.random() < 0.5:
                row[name] = value
    for row in rows:
        row["score"] = rng.choices([rng.randrange(20), 2.5, "7", None], [100, 2, 1, 5])[0]
    project.write("a/0.jsonl", rows[:150])
    project.write("a/1.jsonl", rows[150:200])
    typed = [{"text": row["text"], "site": row["site"], "score": 3, "m": {"z": 1, "a": [0.5]}} for row in rows[200:]]
    project.write("b/0.parquet", parquet(pa.Table.from_pylist(typed)))
    project.write("mine.py", STEPS)


def draw_settings(rng, steps):
    def perhaps(value):
        return value if rng.random() < 0.5 else None

    source = {"group": {"field": "site"}, "keep": rng.choice(["all", ["u", "v", "w", "score"]])}
    dedup = {name: rng.random() < 0.6 for name in ("near", "lines", "substring")}
    return {
        "sources": [
            {"name": "a", "files": "a/*", "repeat": rng.choice([1, 1.5])} | source,
            {"name": "b", "files": "b/*", "keep": "all"},
        ],
        "steps": [*rng.sample(["pii", {"min_chars": 100}, "mine:measure"], rng.randint(1, 3)), *steps],
        "where": perhaps("score IS NULL OR score > 2"),
        "dedup": dedup | {"exact": True, "prefer": "score desc"},
        "corpus_steps": rng.sample([{"rank": "score"}, "mine:Measure"], rng.randint(0, 2)),
        "budget": perhaps({"tokens": 6000}),
        "split": perhaps({"validation": 600, "test": 300}),
        "outputs": [{"format": "documents", "rows_per_shard": 70}, *rng.sample(OUTPUTS, 2)],
        **({"tokenizer": {"train": "bpe", "vocab_size": 400}} if rng.random() < 0.3 else {}),
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_sizes_workers_and_partitions_do_not_change_a_release(project, seed):
    """Odd seeds have what depends on the batches of columns, and so leave their size alone, as `memory` does."""
    rng, same_column_batches = random.Random(seed), seed % 2
    write_inputs(project, rng, large_integers=same_column_batches)
    project.configure(**draw_settings(rng, ["mine:describe"] if same_column_batches else []))
    first = project.build(sizes=replace(ORDINARY, column_batch_bytes=5000) if same_column_batches else ORDINARY)
    for number, size in enumerate([rng.randint(300, 2000), rng.randint(2000, 20_000)]):
        sizes = Sizes(size, rng.randint(3000, 40_000), rng.choice([0, 10**9]), 5000 if same_column_batches else size)
        other = project.build(
            sizes=sizes, workers=rng.randint(2, 9), partitions=rng.randint(1, 7), output=f"out{number}"
        )
        assert other.files("") == first.files("")


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_nor_do_they_change_a_refresh_of_chats_repositories_and_joined_lines(project, tokenizer_file, seed):
    rng, tokenizer = random.Random(seed), Tokenizer.from_file(str(tokenizer_file))
    tokenizer.add_special_tokens(["<|repo_name|>", "<|file_sep|>"])
    save_model(project.folder / "model", tokenizer)

    def write(number):
        texts = rng.choices(documents(200, rng.random(), (8, 30)) + documents(20, 0, (8, 30)), k=200)
        files = [{"text": text, "repo": f"r{rng.randrange(30)}", "path": text[:9]} for text in texts[:60]]
        project.write(f"code/{number}.jsonl", files)
        talks = [{"text": chat(text, rng.choice(texts)), f"k{rng.randrange(9)}": 1} for text in texts[60:100]]
        project.write(f"chats/{number}.jsonl", [*talks, {"text": 7}])
        project.write(f"lines/{number}.txt.gz", gzip.compress("\n".join(texts[100:160]).encode()))
        project.write(f"table/{number}.csv", "n,text\n" + "".join(f"{len(text)},{text}\n" for text in texts[160:]))

    project.write("screen.jsonl", documents(2, 0, (8, 30)))
    project.configure(
        sources=[
            {"name": "code", "files": "code/*", "group": {"field": "repo"}, "repositories": {"path": "path"}},
            {"name": "chats", "files": "chats/*", "chat": "tokenizer", "keep": "all", "max_unreadable": 0.5},
            {"name": "lines", "files": "lines/*", "separator": "line", "join": 3, "steps": [{"fim": {"tokens": FIM}}]},
            {"name": "table", "files": "table/*", "keep": ["n"], "repeat": 2},
        ],
        tokenizer={"load": "model"},
        screen=[{"files": "screen.jsonl"}],
        dedup={"exact": True, "near": True, "substring": rng.random() < 0.5},
        budget={"tokens": 5000},
        split={"validation": 700, "test": 300},
        outputs=[{"format": "documents"}, *rng.sample(OUTPUTS, 2)],
    )
    for number in range(2):
        write(number)
        size = rng.randint(300, 3000)
        sizes = Sizes(size, rng.randint(3000, 40_000), 0, size)
        other = project.build(sizes=sizes, workers=rng.randint(2, 9), partitions=rng.randint(2, 7), output="other")
        assert other.files("") == project.build(partitions=1, output="out").files("")


@pytest.mark.slow
def test_sizes_do_not_move_the_pages_of_large_parquet_files(project):
    rng, texts = random.Random(0), documents(9000, words=(40, 80))
    project.write("a/a.jsonl", [{"text": text, "m": {"copy": text[::-1], "n": [rng.random()]}} for text in texts])
    project.source(keep="all").configure(outputs=[{"format": "documents"}, {"format": "parquet"}])
    other = project.build(sizes=Sizes(100_000, 700_000, 0, 150_000), workers=3)
    assert other.files("") == project.build(output="other").files("")
