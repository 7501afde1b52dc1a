"""`where`: SQL over input fields and the steps' columns."""

import datetime
import random

import polars as pl
import pytest
import xxhash

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.where.conditions import parse_where
from corpus_assets.stages.clean.evaluation import evaluate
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
        ("nothing(score)", r"nothing\(\) is not among the functions.*lower"),
        ("score >", "where: this is not a valid SQL condition near '>'"),
        ("lang = 'en", "not a valid SQL condition"),
        ("(" * 2000 + "score > 1" + ")" * 2000, "not a valid SQL condition"),
        ("score > 0) AS x FROM read_csv('a.csv') --", "not a valid SQL condition"),
        ("score > 0; SELECT 1", "where"),
        ("lang IN (SELECT lang FROM read_parquet('a/a.parquet'))", "no query, table"),
        ("score > avg(score)", "aggregate"),
        ("lang = $$en$$", "single quotes"),
        ("RANDOM /* */ () < 0.5", r"random\(\) differs from build to build.*hash\(text\)"),
        ("day < current_date", "current_date differs"),
        ("try_cast(lang AS DATE) < day", "guess the format of dates.*try_strptime"),
        ("safe_cast(lang AS TIMESTAMP) IS NULL", "guess the format of dates"),
        ("day < now()", "now differs"),
        ("unnest(tags) = 'a'", r"unnest\(\) is not among"),
        ("score > ANY(score)", "cannot be evaluated"),
        ("lang = ANY(lang)", "cannot be evaluated"),
        ("hash(text) % 10 = 0", "hash gives a fraction"),
        ("hash(text, score) < 0.5", "whole number as its seed"),
        ("hash(tags) < 0.5", "not a list"),
        ("lang LIKE 'e!' ESCAPE '!'", "ends with its ESCAPE"),
        ("lang LIKE text ESCAPE '!'", "ESCAPE must follow a pattern"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(project, table, where, message):
    with pytest.raises(CorpusError, match=message):
        project.source(where=where).build()


def holds(where, values, dtype=None):
    """Return the verdict of a condition of one term on each of these values of the column `x`."""
    (condition,) = parse_where(where)
    table = pl.DataFrame({"x": pl.Series(values, dtype=dtype)}).with_row_index("_row").to_arrow()
    return evaluate(condition, table, "a").to_pylist()


ID = 1234567890123456789


@pytest.mark.parametrize(
    ("where", "matching", "other", "dtype"),
    [
        ("x * 2 = 200", 100, -28, pl.Int8),
        ("x - 5 < 0", 3, 5, pl.UInt8),
        ("abs(x) = 128", -128, 1, pl.Int8),
        ("pow(x, 20) > 1e39", 100, 2, pl.Int64),
        ("x * 100 > 0", ID, -ID, pl.Int64),
        ("x > 4 * 1024 * 1024 * 1024", 2**32 + 1, 2**32, None),
        ("x = -(2000000000 + 2000000000) * (-2) - 1", 7_999_999_999, -589_934_593, None),
        ("x IN (2 * 1024 * 1024 * 1024, -1)", 2**31, -(2**31), None),
        (f"x < {ID} * 100", "1e19", "1e21", None),
        ("substr(x, 1 + 1, 2 * 1) = 'bc'", "abcd", "bc", None),
        ("x::int * x::int > 0", "50000", "0", None),
        ("x[1] + x[2] = 200", [100, 100], [-28, -28], pl.List(pl.Int8)),
        (f"x = {2**64 - 1}", 2**64 - 1, 2**64 - 2, pl.UInt64),
        (f"x IN ({ID}, 0.5)", ID, ID + 1, None),
        (f"x = {ID}", f" {ID}", str(ID + 1), None),
        (f"x > {ID}", str(ID + 1), "0.5", None),
        (f"x IN ({ID}, 0.5)", "0.5", str(ID + 1), None),
        ("x % 2 = 1", str(ID), str(ID + 1), None),
        ("x LIKE '5!%.%' ESCAPE '!'", "5%.\n", "50.", None),
        (r"x NOT ILIKE 'A\_\\_' ESCAPE '\'", r"ab\c", r"a_\c", None),
        (r"x LIKE 'a\%'", r"a\b", "a%", None),
        ("x = ANY(ARRAY[1, 2])", 2, 3, None),
        ("'a' = ANY(x)", ["b", "a"], ["b"], None),
        ("lpad(trim(both ' ' from x), 3, '0') || repeat('!', 2) = '007!!'", " 7", "8", None),
        ("replace(replace(x, '&', '&amp;'), '<', '&lt;') = '&lt;'", "<", "&", None),
        ("replace(" * 30 + "x" + ", 'b', '')" * 30 + " = 'a'", "ab", "b", None),
        ("CAST(x AS DECIMAL(9, 2)) > 1", "1.5", "1", None),
        ("try_strptime(x, '%d/%m/%Y') > DATE '2020-01-01'", "02/01/2020", "unknown", None),
        ("extract(year from date(x)) = 2020", "2020-01-02", "2021-01-02", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_condition_tells_two_values_apart(where, matching, other, dtype):
    assert holds(where, [other, matching, other, None], dtype) == [False, True, False, False]


@pytest.mark.parametrize("keep", [None, ["id"]])
def test_a_long_id_stays_exact_when_another_batch_has_a_float(project, keep):
    texts = documents(3, words=(600, 600))
    project.write("a/a.jsonl", [{"text": text, "id": id} for text, id in zip(texts, [ID, ID + 1, 0.5], strict=True)])
    built = project.source(where=f"id = {ID} OR id < 1", keep=keep).build(sizes=TINY)
    assert built.reasons() == {1: "filtered"}


def test_long_chains_keep_their_meaning():
    terms = " OR ".join(f"x BETWEEN {n} AND {n + 1} AND NOT x = {n}" for n in range(0, 90, 3))
    others = " AND ".join(f"x <> {n}" for n in range(30))
    where = f"CASE WHEN {terms} THEN {others} ELSE false END"
    assert holds(where, range(100)) == [n % 3 == 1 and 30 <= n < 90 for n in range(100)]


def reference_hash(text, seed):
    def mixed(value):
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    digest = int.from_bytes(xxhash.xxh3_128_digest(text.encode())[:8], "little")
    return (mixed(digest ^ mixed(seed ^ 0x7768657265)) >> 11) / 2**53


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.Float64, pl.String])
def test_a_hash_is_that_of_the_values_text(dtype):
    expected = [reference_hash(str(n), 7) < 0.25 for n in range(1000)]
    assert holds("hash(x, 7) < 0.25", pl.Series(range(1000)).cast(dtype)) == expected and 200 < sum(expected) < 300


def test_a_sample_follows_its_own_seed_and_nothing_else(project, table):
    def kept(where, **settings):
        return [row["row"] for row in project.source(where=where).build(fresh=True, **settings).kept]

    def expected(seed, suffix=""):
        return [row for row, text in enumerate(TABLE["text"]) if reference_hash(text + suffix, seed) < 0.5]

    assert kept("hash(text) < 0.5", seed=5, sizes=TINY) == expected(0)
    assert kept("hash(text || 'a b', 1) < 0.5") == expected(1, "a b")
    assert kept("hash(text || 'a  b', 1) < 0.5") == expected(1, "a  b")
