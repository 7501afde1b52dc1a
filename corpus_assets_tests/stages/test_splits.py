from collections import Counter

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.built import read_prefix
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.text import documents


def tokens_by(built, key):
    totals = Counter()
    for row in built.kept:
        totals[row[key]] += row["length"]
    return totals


def write_two_sources(project):
    for number, (name, count) in enumerate([("a/1", 40), ("a/2", 80), ("b/1", 60)]):
        project.write(f"{name}.jsonl", documents(count, number, (5, 40)))
    project.configure(sources=[{"name": name, "files": f"{name}/*"} for name in "ab"])


@pytest.fixture
def two_sources(project):
    write_two_sources(project)
    return project.build()


@pytest.mark.slow
def test_the_budget_is_exact_and_spread_over_files(project, two_sources):
    supply = tokens_by(two_sources, "file")
    for extra in [1, 2, 3, 50, 51, 52, 1234, supply["a/1.jsonl"] + supply["a/2.jsonl"]]:
        built = project.build(budget={"tokens": supply["b/1.jsonl"] + extra, "sample": ["a"]})
        found = tokens_by(built, "file")
        assert (
            sum(map(len, built.ids.values())) == supply["b/1.jsonl"] + extra
            and found["b/1.jsonl"] == supply["b/1.jsonl"]
        )
        assert abs(found["a/1.jsonl"] - extra * supply["a/1.jsonl"] / (supply["a/1.jsonl"] + supply["a/2.jsonl"])) <= 2
        assert max(Counter(row["file"] for row in built.kept if row["truncated"]).values(), default=0) <= 1
        for row in built.kept:
            ids, whole = built.ids[row["uid"]], two_sources.ids[row["uid"]]
            assert ids == [*whole[: len(ids) - 1], 0] and row["truncated"] == (ids != whole)


def test_shares_are_exact(project, two_sources):
    assert tokens_by(project.build(budget={"tokens": 3000, "shares": {"a": 0.7, "b": 0.3}}), "source") == {
        0: 2100,
        1: 900,
    }


def test_a_folder_of_documents_has_one_boundary_not_one_each(project):
    for number, text in enumerate(documents(30)):
        project.write(f"a/{number}.txt", text)
    built = project.source(separator="file").build(budget={"tokens": 3001})
    assert sum(row["truncated"] for row in built.kept) <= 1 and sum(tokens_by(built, "split").values()) == 3001


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": {"tokens": 10**6}}, r"budget.tokens: 1,000,000 is above the [\d,]+ that"),
        ({"budget": {"tokens": 10, "sample": ["a"]}}, r"budget.tokens: 10 is below the [\d,]+ tokens"),
        (
            {"budget": {"tokens": 9000, "shares": {"a": 0.1, "b": 0.9}}},
            "source b is to give 8,100 tokens, but supplies",
        ),
        ({"split": {"validation": 10**6}}, "split: validation and test ask for 1,000,000"),
        ({"outputs": [{"format": "megatron", "shards": 181}]}, "shards is 181, but train has only 180 documents"),
        ({"clean": {"min_chars": 9000}}, "no document is left.*180 too_short"),
    ],
)
def test_a_request_that_cannot_be_met_gives_the_numbers_and_the_key(project, settings, message):
    write_two_sources(project)
    with pytest.raises(CorpusError, match=message):
        project.build(**settings)


def test_heldouts_meet_their_quotas_in_the_corpuss_mix_and_shards_are_alike(project):
    related_sources(project, count=1500)
    built = project.build()
    mix, total = tokens_by(built, "source"), built.manifest["counts"]["tokens"]
    for split, quota in [(1, 75_000), (2, 37_500)]:
        assert 0.97 * quota <= tokens_by(built, "split")[split] <= quota
        for source in (0, 1):
            tokens = sum(row["length"] for row in built.kept if (row["split"], row["source"]) == (split, source))
            assert tokens == pytest.approx(quota * mix[source] / total, rel=0.03)
    rows = {row["uid"]: row for row in built.kept}
    small = [rows[uid] for index in built.folder.glob("validation-small/*.idx") for uid in read_prefix(index)]
    assert {row["split"] for row in small} == {1} and 17_000 < sum(row["length"] for row in small) <= 18_000

    shards = [[rows[uid] for uid in read_prefix(index)] for index in built.folder.glob("train/*.idx")]
    for measure, tolerance in [
        (lambda r: r["length"], 0.01),
        (lambda r: r["length"] * (r["source"] == 0), 0.03),
        (lambda r: 1, 0.03),
    ]:
        values = [sum(map(measure, shard)) for shard in shards]
        assert max(values) <= min(values) * (1 + tolerance)
    assert sum(a["source"] != b["source"] for a, b in zip(shards[0], shards[0][1:], strict=False)) > len(shards[0]) / 3

    sampled = {row["uid"] for row in built.table("tokenizer-sample")}
    assert {rows[uid]["split"] for uid in sampled} == {0} and 0.3 < len(sampled) / len(rows) < 0.7


def test_a_source_with_one_family_stays_in_train_and_says_so(project):
    project.write("a/a.jsonl", [{"text": text, "repo": "only"} for text in documents(50)])
    built = project.source(group={"field": "repo"}).build(
        split={"validation": 500}, tokenizer={"train": "bpe", "vocab_size": 300}
    )
    assert set(tokens_by(built, "split")) == {0} and not (built.folder / "validation").exists()
    assert "validation has 0 of the 500 tokens wanted from a: it has no other family" in built.manifest["warnings"][0]
