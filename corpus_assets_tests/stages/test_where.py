"""`where`: SQL over input fields and the steps' columns."""

import datetime
import random

import polars as pl
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents

_rng = random.Random(0)
TABLE = pl.DataFrame(
    {
        "text": text,
        "score": _rng.choice([None, float("nan"), _rng.random(), _rng.random(), _rng.random()]),
        "lang": _rng.choice(["en", "de", "it's", None]),
        "day": datetime.date(2020, 1, 1) + datetime.timedelta(row),
        "meta": {"star count": row % 7},
        "tags": _rng.sample("abc", row % 3),
    }
    for row, text in enumerate(documents(60, words=(5, 60)))
)
score, lang = pl.col("score").fill_nan(None), pl.col("lang")
CONDITIONS = {
    "score > .3": score > 0.3,
    "score BETWEEN 0.2 AND 8e-1 and lang IN ('en', 'it''s') -- both": score.is_between(0.2, 0.8)
    & lang.is_in(["en", "it's"]),
    "lang = 'de' AND score < 0.5 OR lang IS NULL": ((lang == "de") & (score < 0.5)) | lang.is_null(),
    "day >= '2020-02-01' AND meta.\"star count\" != 3": (pl.col("day") >= datetime.date(2020, 2, 1))
    & (pl.col("meta").struct.field("star count") != 3),
    "length(text) > 150 AND NOT text ~ '^[b-f]'": (pl.col("text").str.len_chars() > 150)
    & ~pl.col("text").str.contains("^[b-f]"),
    "array_contains(tags, 'a')": pl.col("tags").list.contains("a"),
    "CASE WHEN lang LIKE 'e%' AND score > 0 THEN 1 ELSE 0 END = 1": (lang == "en") & (score > 0),
}


@pytest.fixture
def table(project):
    (project.folder / "a").mkdir()
    TABLE.write_parquet(project.folder / "a/a.parquet", row_group_size=7)


@pytest.mark.parametrize(("number", "where"), list(enumerate(CONDITIONS)))
def test_where_keeps_what_a_plain_query_keeps(project, table, number, where):
    built = project.source(where=where, keep=["score"] if number % 2 else None).build(sizes=TINY)
    expected = TABLE.with_row_index().filter(CONDITIONS[where])["index"].to_list()
    assert [row["row"] for row in built.kept] == expected and set(built.reasons().values()) == {"filtered"}


def test_a_new_threshold_reruns_no_step_and_reads_nothing(project, table):
    steps = [{"min_chars": {"limit": 100, "annotate": True}}]
    project.source(steps=steps, where="chars > 100").build(where="lang = 'en'", dedup={"near": True})
    cache = project.folder / "out/work/cache"
    before = set(cache.glob("*/*"))
    built = project.source(steps=steps, where="chars > 200").build()
    made = {entry.parent.name for entry in set(cache.glob("*/*")) - before}
    assert "verdicts" in made and not made & {"steps", "text", "fields", "signatures", "tokens"}
    for row in built.removed:
        size, language = len(TABLE["text"][row["row"]]), TABLE["lang"][row["row"]] or "null"
        wanted = f"fails chars > 200; chars is {size}" if size <= 200 else f"fails lang = 'en'; lang is {language}"
        assert row["detail"] == wanted


def test_numbers_in_a_csv_and_fields_that_some_files_lack(project):
    project.write("a/a.csv", "text,score,site\none,0.5,x.org\ntwo, 10 ,x.org\nthree,,x.org\nfour,2,y.com\n")
    project.write("a/b.jsonl", [{"text": "five", "score": 3}, {"text": "six", "score": 0}])
    built = project.source(where="score >= 2 AND coalesce(site LIKE '%.org', true)").build()
    assert built.texts() == ["two", "five"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("scor > 1", "no document has a column or field 'scor'; those that exist are text, score, lang, day"),
        ('lang = "en"', "'en'.*single quotes"),
        ("lang > 3", "lang > 3 cannot be evaluated.*lang is String"),
        ("score + 1", "gives Float64, not true or false"),
        ("nothing(score)", "cannot be evaluated.*nothing"),
        ("score >", "where: this is not a valid SQL condition near '>'"),
        ("lang = 'en", "not a valid SQL condition"),
        ("(" * 2000 + "score > 1" + ")" * 2000, "not a valid SQL condition"),
        ("score > 0) AS x FROM read_csv('a.csv') --", "not a valid SQL condition"),
        ("score > 0; SELECT 1", "where"),
        ("lang IN (SELECT lang FROM read_parquet('a/a.parquet'))", "no query, table"),
        ("score > avg(score)", "aggregate"),
        ("lang = $$en$$", "single quotes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(project, table, where, message):
    with pytest.raises(CorpusError, match=message):
        project.source(where=where).build()
