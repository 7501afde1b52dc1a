import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

PARQUET = [{"format": "parquet", "dtype": "uint32", "rows_per_shard": 64}]


def rows_of(count, seed, largest=500):
    rng = random.Random(seed)
    return [[rng.randint(1, largest) for _ in range(rng.randint(1, 30))] for _ in range(count)]


def test_a_merge_interleaves_rows_unchanged_and_repeats(project):
    a, b = rows_of(100, 1, 2**32 - 1), rows_of(100, 2)
    pq.write_table(pa.table({"ids": a}), project.write("a/a.parquet", b""))
    project.write("b/b.jsonl", [{"ids": row} for row in b])
    sources = [{"name": name, "files": f"{name}/*", "token_ids": "ids"} for name in "ab"]
    built = project.build(sources=sources, tokenizer=None, outputs=PARQUET)
    merged = built.parquet_rows()
    assert sorted(merged) == sorted(a + b) and 15 < sum(row in a for row in merged[:64]) < 49
    assert [pq.read_metadata(file).num_rows for file in sorted(built.folder.glob("data/*"))] == [64, 64, 64, 8]
    assert "| a | 100 | 100 | 0 |" in (built.folder / "README.md").read_text()
    assert project.build(output="again", sizes=TINY).sums == built.sums
    assert project.build(output="other", seed=2).parquet_rows() != merged


def test_rows_that_are_not_ids_are_listed_with_their_cause(project):
    bad = [[1.5], [[1]], ["1"], [1, None], [True], 7, "text", [-1], [70_000], [2**70]]
    project.write("a/a.jsonl", [{"ids": row} for row in [[1, 2], *bad, [], None, [3]]])
    pq.write_table(pa.table({"ids": [[4], [5, None], None, [-2]]}), project.folder / "a/b.parquet")
    built = project.source(token_ids="ids", max_unreadable=1).build(
        tokenizer=None, outputs=[{"format": "parquet", "dtype": "uint16"}]
    )
    assert sorted(built.parquet_rows()) == [[1, 2], [3], [4]]
    assert built.reasons("a/a.jsonl") == dict.fromkeys(range(1, 11), "unreadable") | {11: "empty", 12: "empty"}
    assert built.reasons("a/b.parquet") == {1: "unreadable", 2: "empty", 3: "unreadable"}
    assert "the id 70000" in built.removed[8]["detail"] and "flat list of integers" in built.removed[0]["detail"]


def test_token_sources_can_be_deduplicated_budgeted_split_and_refreshed(project):
    rows = rows_of(300, 3)
    project.write("a/a.jsonl", [{"ids": row} for row in [*rows, [*rows[0], 0]]])
    with pytest.raises(CorpusError, match="eos_id"):
        project.source(token_ids="ids").build(tokenizer=None)
    built = project.source(token_ids="ids", eos_id=0).build(
        dedup={"exact": True}, budget={"tokens": 4000}, split={"test": 400}
    )
    assert built.reasons()[300] == "exact_duplicate" and sum(map(len, built.ids.values())) == 4000
    assert all(built.ids[row["uid"]] == [*rows[row["row"]][: row["length"] - 1], 0] for row in built.kept)
    project.write("a/a.jsonl", [{"ids": row} for row in rows_of(300, 4)])
    assert project.build().files("test/") == built.files("test/") != {}


@pytest.mark.parametrize("kind", ["release", "megatron", "flat"])
def test_our_own_files_are_sources(project, every_output, small_pieces, kind):
    old = every_output[0]
    source = {
        "release": {"release": str(old.folder)},
        "megatron": {"files": f"{old.folder}/train/*.idx", "format": "megatron", "eos_id": 0},
        "flat": {"files": f"{old.folder}/flat/train.bin", "format": "flat", "dtype": "uint16", "eos_id": 0},
    }[kind]
    built = project.build(sources=[{"name": "old"} | source], tokenizer=None, sizes=TINY)
    assert sorted(built.ids.values()) == sorted(old.ids[row["uid"]] for row in old.kept if row["split"] == 0)
    assert (built.folder / "tokenizer").exists() == (kind == "release")


def test_a_flat_file_may_lack_its_last_end_token_but_not_half_a_value(project):
    project.write("a/a.bin", np.array([5, 0, 6, 7], "<i4").tobytes())
    assert sorted(project.source(format="flat", dtype="int32", eos_id=0).build(tokenizer=None).ids.values()) == [
        [5, 0],
        [6, 7, 0],
    ]
    project.write("a/a.bin", b"12345")
    with pytest.raises(CorpusError, match="a/a.bin: its 5 bytes"):
        project.build()


def test_different_tokenizers_are_refused_and_the_same_one_mixes_with_text(project, every_output):
    old = every_output[0]
    project.write("a/a.jsonl", documents(5))
    with pytest.raises(CorpusError, match="the recipe and source old have different tokenizers"):
        project.build(sources=[{"name": "a", "files": "a/*"}, {"name": "old", "release": str(old.folder)}])
    built = project.build(tokenizer={"load": str(old.folder / "tokenizer")})
    assert built.texts()[:5] == documents(5) and len(built.kept) > 100
