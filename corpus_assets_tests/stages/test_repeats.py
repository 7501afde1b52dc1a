"""A source's `repeat`: the copies in each output, the budget, and what verification sees of them."""

import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.greedy import deal_to_lightest
from corpus_assets_tests.support.damage import array, damaged, described, first, problems, rows
from corpus_assets_tests.support.project import TINY, Project
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

KEPT = "provenance/document-splits.parquet"
BUDGET = 55_001
OUTPUTS = [
    {"format": "megatron", "shards": 4},
    {"format": "nanotron", "shards": 2},
    {"format": "parquet", "rows_per_shard": 100},
    {"format": "parquet", "path": "packed", "pack": {"length": 32}},
    {"format": "flat"},
    {"format": "llmc", "tokens_per_shard": 30_000},
]


def write_sources(project, **repeats):
    for seed, name in enumerate(repeats):
        texts = documents(90, seed, (20, 90))
        for part in range(3):
            project.write(f"{name}/{part}.jsonl", texts[part::3])
    project.configure(sources=[{"name": name, "files": f"{name}/*", "repeat": own} for name, own in repeats.items()])


def train_of(built, source):
    return [row for row in built.kept if (row["split"], row["source"]) == (0, source)]


def tokens_of(rows):
    return sum(row["length"] * row["copies"] for row in rows)


def shard_uids(built):
    return [np.load(file).tolist() for file in sorted(built.folder.glob("train/*.ids.npy"))]


@pytest.fixture(scope="module")
def repeated(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("repeated"), tokenizer_file)
    write_sources(project, web=1, books=2.5, papers=3)
    split = {"validation": 3000, "test": 2000, "validation_small": 900}
    return project.build(outputs=OUTPUTS, split=split, budget={"tokens": BUDGET, "sample": ["web", "papers"]})


def test_train_alone_is_repeated_and_the_budget_is_exact(repeated):
    assert {row["copies"] for row in repeated.kept if row["split"] or row["source"] == 0} == {1}
    assert {row["source"] for row in repeated.kept if row["split"]} == {0, 1, 2}
    books = train_of(repeated, 1)
    lengths = [row["length"] for row in books]
    assert {row["copies"] for row in books} == {2, 3}
    assert abs(tokens_of(books) - 2.5 * sum(lengths)) <= max(lengths) / 2
    assert {row["copies"] for row in train_of(repeated, 2) if not row["truncated"]} == {3}
    written = [
        file.stat().st_size // 2
        for own in ("train", "validation", "test")
        for file in repeated.folder.glob(f"{own}/*.bin")
    ]
    assert sum(written) == tokens_of(repeated.kept) == repeated.manifest["counts"]["tokens"] == BUDGET
    assert "repeats books 2.5 times, papers 3 times" in (repeated.folder / "README.md").read_text()


def test_every_output_holds_every_copy(repeated):
    train = [row for row in repeated.kept if row["split"] == 0]
    passes = [repeated.ids[row["uid"]] for number in range(3) for row in train if row["copies"] > number]
    tokens = np.concatenate(passes)

    def stream(pattern, header=0):
        return np.concatenate(
            [np.fromfile(file, "<u2", offset=header) for file in sorted(repeated.folder.glob(pattern))]
        )

    assert stream("flat/train.bin").tolist() == tokens.tolist()
    assert sorted(repeated.parquet_rows()) == sorted(passes)
    for own in (stream("train/*.bin"), stream("nanotron/train/*.ds"), stream("llmc/*train*", 1024)):
        assert np.array_equal(np.bincount(own), np.bincount(tokens))
    assert len(repeated.parquet_rows(folder="packed")) == len(tokens) // 32


def test_copies_lie_apart(repeated):
    shards = shard_uids(repeated)
    assert all(len(set(uids)) == len(uids) for uids in shards)
    thrice = {row["uid"] for row in repeated.kept if row["copies"] == 3}
    for uids in shards:  # no shard has them mostly at one end
        assert 0.35 < np.mean([place for place, uid in enumerate(uids) if uid in thrice]) / len(uids) < 0.65
    stream = np.load(repeated.folder / "provenance/order/data/train.ids.npy")
    places = np.array([np.flatnonzero(stream == uid) for uid in thrice]) / len(stream)
    assert (abs(places - [1 / 6, 1 / 2, 5 / 6]) < 1 / 6 + 0.05).all()


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 9)), min_size=1, max_size=30), st.integers(1, 6))
def test_dealing_spreads_copies_and_keeps_shards_even(given, shards):
    lengths, copies = np.array([own[0] for own in given], np.int32), np.array([own[1] for own in given], np.int16)
    dealt = deal_to_lightest(lengths, copies, shards)
    assert np.ptp(np.bincount(dealt, np.repeat(lengths, copies), shards)) <= lengths.max()
    for own in np.split(dealt, np.cumsum(copies)[:-1]):
        assert np.ptp(np.bincount(own, minlength=shards)) <= 1


@pytest.mark.parametrize("equal_lengths", [False, True])
def test_a_budget_that_is_no_multiple_of_the_copies_is_met(project, equal_lengths):
    project.write("a/a.jsonl", [{"ids": [7 + n] * (19 if equal_lengths else 3 + n * 7 % 40)} for n in range(40)])
    project.source(token_ids="ids", eos_id=0, repeat=4).configure(tokenizer=None, outputs=[{"format": "flat"}])
    for tokens in (1203, 1241, 1278, 1280):
        built = project.build(budget={"tokens": tokens})
        assert (built.folder / "flat/train.bin").stat().st_size == 2 * tokens
        assert sum(row["truncated"] for row in built.kept) <= 1
        assert sum(row["copies"] != 4 for row in built.kept) <= 2


def test_shares_count_the_copies_and_a_repeat_below_one_leaves_documents_out(project):
    write_sources(project, web=0.5, books="450%")
    built = project.build(split={"validation": 1500})
    left_out = [row for row in built.removed if row["reason"] == "over_budget"]
    assert {row["source"] for row in left_out} == {0} and 0.4 < len(train_of(built, 0)) / len(left_out) / 2 < 0.6
    built = project.build(fresh=True, budget={"tokens": 50_010, "shares": {"web": 0.1, "books": 0.9}})
    assert [tokens_of(row for row in built.kept if row["source"] == code) for code in (0, 1)] == [5001, 45_009]


def test_editing_repeat_keeps_the_heldouts_and_reads_nothing_again(project):
    write_sources(project, web=1, books=1)
    before = project.materialize(split={"validation": 2000, "test": 1000}, outputs=OUTPUTS[:1])
    project.settings["sources"][1]["repeat"] = 6
    after = project.materialize(sizes=TINY)
    assert after.files("validation/", "test/") == before.files("validation/", "test/")
    assert Counter(sum(shard_uids(after), [])) == {
        row["uid"]: 6 if row["source"] else 1 for row in before.kept if row["split"] == 0
    }
    fresh = project.materialize(fresh=True)
    assert fresh.files("train/", "validation/") == after.files("train/", "validation/")
    assert fresh.processed("cleaned_text") == fresh.processed("document_tokens") == 0


@pytest.mark.parametrize("repeat", [0, -1, 1001, "2 +", float("nan")])
def test_a_wrong_repeat_is_named(project, repeat):
    with pytest.raises(CorpusError, match=r"sources\[0\]\.repeat: "):
        project.source(repeat=repeat)


def crowd_a_shard(file):
    """Puts a second copy of one document in the place of another."""
    kept = pq.read_table(file.parents[1] / KEPT).to_pylist()
    uids = np.load(file)
    place = next(place for place, uid in enumerate(uids) if first(kept, uid=uid)["copies"] > 1)
    uids[place - 1] = uids[place]
    np.save(file, uids)


@pytest.mark.parametrize(
    ("check", "name", "damage", "problem"),
    [
        (
            "uid_union",
            KEPT,
            rows(lambda own: first(own, source=1, copies=2).update(copies=3)),
            "2 times, and the provenance says 3",
        ),
        (
            "uid_union",
            "provenance/order/flat/train.ids.npy",
            array(lambda own: own[[0, *range(len(own) - 1)]]),
            "times, and the provenance says",
        ),
        ("budget", KEPT, rows(lambda own: first(own, split=1).update(copies=2)), "a heldout"),
        ("budget", KEPT, rows(lambda own: first(own, source=1, copies=2).update(copies=1)), "books is not repeated"),
        ("budget", "manifest.json", described(lambda own: own["settings"]["sources"][1].update(repeat=2.8)), "2.8"),
        ("budget", "manifest.json", described(lambda own: own["settings"]["sources"][2].update(repeat=2)), "papers"),
        ("budget", "manifest.json", described(lambda own: own["settings"]["sources"][2].update(repeat=4)), "papers"),
        ("accounting", "manifest.json", described(lambda own: own["counts"].pop("further_copies")), "count of copies"),
        ("shards", "train/train-00001-of-00004.ids.npy", crowd_a_shard, "its share of the copies"),
    ],
)
def test_wrong_copies_fail_verification(repeated, tmp_path, check, name, damage, problem):
    assert problem in problems(damaged(shutil.copytree(repeated.folder, tmp_path / "copy"), name, damage), check)
