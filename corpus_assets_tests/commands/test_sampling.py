"""`corpus sample`, against the input rows."""

import datetime
import decimal
import gzip
import json
import re
import shutil
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets.commands.inspect.document_browser import DocumentBrowser, Query
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets_tests.support.project import TINY, Project
from corpus_assets_tests.support.text import documents, edited

pytestmark = pytest.mark.slow

STEERING = "\x1b[2J\x1b]0;title\x07\x9b31m\r\x08\x7f\u202e"


def run(*arguments):
    return CliRunner().invoke(corpus, list(map(str, arguments)), catch_exceptions=False)


def sampled(project, *arguments):
    return [json.loads(line) for line in run("sample", project.file, "--json", *arguments).stdout.splitlines()]


def write_inputs(project):
    """Gives the rows by (file, row)."""
    texts = documents(60, 5)
    texts[10:16] = [texts[0], edited(texts[1], 1, 1), "cafe\u0301", "short", texts[14] + " cafe\u0301", " "]
    texts[16] = STEERING + texts[16]
    rows = [{"text": text, "score": n / 4, "tag": f"{STEERING}{n}"} for n, text in enumerate(texts)]
    project.write("a/0.jsonl", rows[:40])
    days = [row | {"day": datetime.date(2020, 1, 2), "score": float("nan")} for row in rows[40:]]
    pq.write_table(pa.Table.from_pylist(days), project.write("b/0.parquet", b""), row_group_size=7)
    project.configure(
        sources=[{"name": name, "files": f"{name}/*", "keep": "all"} for name in "ab"],
        clean={"normalize": "NFC", "min_chars": 20},
        dedup={"exact": True, "near": True},
        split={"validation": 1500},
    )
    return {("a/0.jsonl", n) if n < 40 else ("b/0.parquet", n - 40): row for n, row in enumerate(rows)}


def assert_all_shown(project, inputs):
    shown = sampled(project, "-n", 1000, "--as-read")
    assert sorted((one["file"], one["row"]) for one in shown) == sorted(inputs)
    for one in shown:
        record = inputs[one["file"], one["row"]]
        assert one["text_as_read"] == record["text"] and one["note"] is None
        assert one["text"] == unicodedata.normalize("NFC", record["text"])
        assert one["columns"]["tag"] == record["tag"]


@pytest.fixture(scope="module")
def built(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("sampled"), tokenizer_file)
    inputs = write_inputs(project)
    return project, project.run(sizes=TINY), inputs


def test_every_record_is_shown_as_read_and_as_cleaned(built):
    assert_all_shown(built[0], built[2])
    assert sampled(built[0], "--source", "b")[0]["columns"].items() >= {"day": "2020-01-02", "score": None}.items()


def test_filters_give_the_provenances_rows(built):
    project, release, _ = built
    for arguments, rows in [
        (["--reason", "kept"], release.kept),
        (["--reason", "removed"], release.removed),
        (["--reason", "too_short"], [row for row in release.removed if row["reason"] == "too_short"]),
        (["--split", "validation", "--source", "a"], [r for r in release.kept if (r["split"], r["source"]) == (1, 0)]),
    ]:
        shown = {one["uid"]: (one["reason"], one["detail"]) for one in sampled(project, "-n", 99, *arguments)}
        assert rows and shown == {row["uid"]: (row.get("reason"), row.get("detail")) for row in rows}
    assert sampled(project, "--reason", "contaminated") == []


def test_the_draw_is_seeded_and_can_be_paged(built):
    browser = DocumentBrowser(load_recipe(built[0].file))
    first = browser.sample(Query(), 20)
    assert first == browser.sample(Query(), 8) + browser.sample(Query(), 12, skip=8)
    assert set(first) != set(browser.sample(Query(), 20, seed=1))
    assert browser.count(Query(source="b")) == 20


def test_a_duplicate_stands_beside_its_survivor(built):
    project, _, inputs = built
    (one,) = sampled(project, "--reason", "near_duplicate")
    assert (one["row"], one["twin"]["row"], one["twin"]["text"]) == (11, 1, inputs["a/0.jsonl", 1]["text"])
    shown = run("sample", project.file, "--uid", one["uid"], "--full").stdout
    assert all(part in shown for part in [one["text"], one["twin"]["text"], f"{one['similarity']:.3f}", "score = 2.75"])


def test_no_control_character_reaches_the_terminal(built):
    project, release, _ = built
    for arguments in [
        ("sample", project.file, "-n", 99, "--full"),
        ("sample", project.file, "-n", 99, "--json"),
        ("explain", release.folder, "a/0.jsonl:16"),
    ]:
        shown = CliRunner().invoke(corpus, list(map(str, arguments)), color=True).stdout_bytes.decode()
        assert "]0;title" in shown and not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", shown)


def test_columns_of_every_type_are_shown(project):
    columns = {
        "wide": (pa.array([decimal.Decimal("1.5")], pa.decimal256(50, 2)), "1.50"),
        "far": (pa.array([2**62], pa.timestamp("us")), str(2**62)),
        "raw": (pa.array([b"\xff"]), "ff"),
        "pairs": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), [["a", 1]]),
        "nested": (pa.array([{"x": [1.0, float("inf")]}]), {"x": [1.0, "inf"]}),
    }
    table = pa.table({"text": ["some text"]} | {name: values for name, (values, _) in columns.items()})
    pq.write_table(table, project.write("a/0.parquet", b""))
    story = run("explain", project.source(keep="all").build().folder, "a/0.parquet:0").stdout
    assert sampled(project)[0]["columns"] == {name: shown for name, (_, shown) in columns.items()}
    assert all(f"{name} = {json.dumps(shown)}" in story for name, (_, shown) in columns.items())


def test_explain_shows_columns(built):
    assert "score = 0.75" in run("explain", built[1].folder, "a/0.jsonl:3").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--reason", "short"], "too_short"),
        (["--source", "c"], "has a, b"),
        (["--split", "dev"], "validation"),
        (["--split", "train", "--reason", "empty"], "in no split"),
        (["--uid", 2**70], "no document"),
    ],
)
def test_a_mistake_names_what_exists(built, arguments, message):
    with pytest.raises(CorpusError, match=message):
        sampled(built[0], *arguments)


def test_divided_files_frozen_heldouts_and_an_edited_recipe(project, small_pieces):
    inputs = write_inputs(project)
    with pytest.raises(CorpusError, match="nothing has been built"):
        sampled(project)
    project.run()
    more = [{"text": f"{text} e\u0301", "tag": "new"} for text in documents(40, 6)]
    project.write("a/1.jsonl.gz", gzip.compress("".join(json.dumps(row) + "\n" for row in more).encode()))
    project.run()
    run("gc", project.file)
    project.configure(sources=[{"name": "other", "files": "other/*", "text": "body"}])
    assert_all_shown(project, inputs | {("a/1.jsonl.gz", n): row for n, row in enumerate(more)})


def test_a_lost_work_folder_or_a_changed_input_never_gives_another_text(project):
    write_inputs(project)
    project.run()
    file = project.folder / "a/0.jsonl"
    content = file.read_text()

    def short():
        return next(one for one in sampled(project, "--reason", "too_short") if one["row"] == 13)

    for _ in range(2):
        file.write_text(content)
        assert short()["text"] == "short"
        file.write_text(content.partition("\n")[2])
        assert short()["text"] is None and "has changed" in short()["note"]
        shutil.rmtree(project.folder / "out/work", ignore_errors=True)


def test_cut_text_and_token_sources(project):
    first, second, shared = documents(3, 7)
    project.write("a/0.jsonl", [f"{first} {shared}", f"{second} {shared}"])
    release = project.build(dedup={"substring": True})
    assert [one["text"] for one in sorted(sampled(project), key=lambda one: one["row"])] == release.texts()
    assert shared not in release.texts()[1]
    project.build(output="again", dedup=None, sources=[{"name": "a", "release": "out"}])
    assert sorted(one["text"] for one in sampled(project)) == sorted(release.texts())
