"""Kept fields have the same values however they are batched, and never hold the text as it was read."""

import itertools
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.stages.ingest import documents as reading
from corpus_assets.stages.ingest.columns import as_column, concatenated
from corpus_assets_tests.support.json_values import field_values
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.variants import parquet

ADDRESS = "desk@mill.org"
RAW = f"Write to {ADDRESS} today."
CHAT = [{"role": "user", "content": RAW}]


def test_a_column_is_the_same_wherever_its_batches_are_cut():
    def merged(values, rng):
        if len(values) < 2 or rng.random() < 0.2:
            return pa.table({"v": as_column(values)})
        edges = [0, *sorted(rng.sample(range(1, len(values)), min(len(values) - 1, 2))), len(values)]
        return concatenated([merged(values[first:last], rng) for first, last in itertools.pairwise(edges)])

    for seed in range(400):
        values = field_values(rng := random.Random(seed), 12)
        assert merged(values, rng).equals(pa.table({"v": as_column(values)})), values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], [1.0, 2.5, None]),
        ([2**62 + 1, 2.5, "n/a"], ["4611686018427387905", "2.5", "n/a"]),
        ([2.5, True], ["2.5", "true"]),
        ([{"b": 1, "a": 2.0}, {"a": "x"}], ['{"a": 2, "b": 1}', '{"a": "x"}']),
        ([{}, {"a": 1}], [{"a": None}, {"a": 1}]),
        ([{"a": None, "b": 1}] * 2 + [{"b": 0.5}], [{"a": None, "b": 1.0}] * 2 + [{"a": None, "b": 0.5}]),
        ([[None] * 3, None, []], [[None] * 3, None, []]),
        ([{"a": [{"b": None}] * 3}, {"c": 1}], [{"a": [{"b": None}] * 3, "c": None}, {"a": None, "c": 1}]),
        ([{}, {}], ["{}", "{}"]),
    ],
    ids=str,
)
def test_mixed_values_are_released_in_the_type_that_holds_them_all(project, values, expected):
    texts = documents(len(values), words=(600, 600))
    project.write("a/a.jsonl", [{"text": text, "v": value} for text, value in zip(texts, values, strict=True)])
    built = project.source(keep=["v"], where="v IS NULL OR v IS NOT NULL").build(
        sizes=TINY, outputs=[{"format": "documents"}, {"format": "documents", "file_type": "jsonl", "path": "lines"}]
    )
    assert [row["v"] for row in built.table("columns")] == expected


def test_prefer_orders_numbers_by_value_in_a_column_of_text(project):
    rows = [{"text": "same", "score": score} for score in ("n/a", 9, 10, None, 2.5)]
    project.write("a/a.jsonl", rows)
    built = project.source(keep=["score"]).build(dedup={"exact": True, "prefer": "score desc"})
    assert [row["row"] for row in built.kept] == [2]


def released(built):
    return json.dumps([pq.read_table(file).to_pylist() for file in built.folder.rglob("*.parquet")], default=str)


@pytest.mark.parametrize("as_parquet", [False, True])
@pytest.mark.parametrize(
    ("record", "source", "columns"),
    [
        ({"b": {"text": RAW, "n": 1}}, {"text": "b.text", "keep": ["b"]}, {"b": {"n": 1}}),
        ({"b": {"text": RAW}}, {"text": "b.text", "keep": ["b"]}, {"b": "{}"}),
        (
            {"b": {"c": [{"t": RAW, "n": 1}]}},
            {"text": "b.c.t", "keep": ["b", "b.c"]},
            {"b": {"c": [{"n": 1}]}, "b.c": [{"n": 1}]},
        ),
        ({"b": {"text": RAW}, "n": 1}, {"text": "b.text", "keep": "all"}, {"n": 1}),
        ({"m": CHAT}, {"text": "m", "chat": {}, "keep": ["m.content", "m.role"]}, {"m.role": ["user"]}),
        ({"q": RAW, "a": "No.", "n": 1}, {"text": "a", "chat": {"prompt": {"user": "q"}}, "keep": "all"}, {"n": 1}),
        (
            {"b": {"q": RAW, "n": 1}, "a": "No."},
            {"text": "a", "chat": {"prompt": {"user": "b.q"}}, "keep": "all"},
            {"b": {"n": 1}},
        ),
    ],
    ids=["parent", "only child", "list", "all", "chat", "prompt", "nested prompt"],
)
def test_no_kept_field_carries_the_raw_text(project, record, source, columns, as_parquet):
    content = parquet(pa.Table.from_pylist([record])) if as_parquet else [record]
    project.write("a/a.parquet" if as_parquet else "a/a.jsonl", content)
    built = project.source(**source).build(steps=["pii"], outputs=[{"format": "documents"}])
    assert built.table("columns") == [{"uid": built.kept[0]["uid"]} | columns]
    assert "Write to" in released(built) and ADDRESS not in released(built)
    assert any("keep leaves out" in message for message in built.messages) == ("m" in record)


def test_a_failed_condition_does_not_quote_the_raw_text(project):
    project.write("a/a.jsonl", [{"q": RAW, "a": "No."}, {"q": "Hi", "a": "Yes."}])
    built = project.source(text="a", chat={"prompt": {"user": "q"}}, where="length(q) < 5").build(steps=["pii"])
    assert len(built.removed) == 1 and ADDRESS not in released(built)


def test_a_heldout_without_a_record_loses_the_raw_text_that_an_earlier_release_kept(project, monkeypatch):
    def write(seed):
        project.write("a/a.jsonl", [{"b": {"text": f"{text} {RAW}", "n": 1}} for text in documents(20, seed)])

    write(0)
    project.source(text="b.text", keep=["b"]).configure(steps=["pii"], split={"validation": 600, "test": 0})
    with monkeypatch.context() as earlier:
        earlier.setattr(reading, "text_paths", lambda *_: [])
        assert ADDRESS in released(project.build())
    write(1)
    built = project.build()
    assert built.manifest["carried"] and ADDRESS not in released(built)
    assert all(row["b"] == {"n": 1} for row in built.table("columns"))
