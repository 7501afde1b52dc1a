"""The operator protocol: batches, columns, and a stored result for each step."""

import datetime
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpus_assets
from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents

STEPS = """
import pathlib
import pyarrow as pa
import pyarrow.compute as pc

def note(name, batch):
    with pathlib.Path(__file__).with_name(name + ".log").open("a") as log:
        log.write("." * len(batch))

def measure(batch):
    note("measure", batch)
    return batch.append_column("words", pc.list_value_length(pc.split_pattern(batch["text"], " ")))

def shout(batch, above):
    note("shout", batch)
    loud = pc.if_else(pc.greater(batch["words"], above), pc.utf8_upper(batch["text"]), batch["text"])
    return batch.set_column(0, "text", loud)

def odd(batch):
    note("odd", batch)
    return batch.filter(pc.equal(pc.bit_wise_and(batch["n"], 1), 1)).sort_by([("n", "descending")])

def twice(batch):
    return pa.concat_batches([batch, batch])

def only_text(batch):
    return batch.select(["text"])
"""
TEXTS = documents(60)


@pytest.fixture
def numbered(project):
    project.write("mine.py", STEPS)
    project.write("a/a.jsonl", [{"text": text, "n": number} for number, text in enumerate(TEXTS)])
    return project.source(keep=["n"])


def table_of(built):
    return corpus_assets.open_release(built.folder).documents().collect()


def seen(project):
    """How many documents each of the user's steps was given since the last call."""
    counts = {log.stem: log.stat().st_size for log in project.folder.glob("*.log")}
    for log in project.folder.glob("*.log"):
        log.unlink()
    return counts


def test_steps_see_the_columns_before_them_and_those_reach_the_release(numbered):
    built = numbered.build(steps=["mine:measure", "mine:odd", {"mine:shout": {"above": 100}}], sizes=TINY)
    kept = TEXTS[1::2]
    assert built.texts() == [text.upper() if len(text.split()) > 100 else text for text in kept]
    assert table_of(built).select("n", "words").rows() == [(TEXTS.index(text), len(text.split())) for text in kept]
    assert built.reasons() == dict.fromkeys(range(0, 60, 2), "odd")
    assert built.manifest["edits"] == {"shout": sum(len(text.split()) > 100 for text in kept)}


@pytest.mark.slow
def test_an_edit_reruns_only_the_steps_from_it_on_however_batches_are_cut(numbered):
    def steps(above):
        return ["mine:measure", "mine:odd", {"mine:shout": {"above": above}}]

    numbered.build(steps=steps(100), sizes=TINY)
    assert seen(numbered) == {"measure": 60, "odd": 60, "shout": 30}
    replayed = numbered.build(steps=steps(80), fresh=True)
    assert seen(numbered) == {"shout": 30}
    assert numbered.build(clean={"min_chars": 600}, fresh=True).removed != replayed.removed and seen(numbered) == {}
    assert numbered.build(clean=None, output="anew").sums == replayed.sums


def test_a_step_that_edits_nothing_stores_no_text(project):
    file = project.write("a/a.jsonl", TEXTS)
    project.build(steps=[{"min_chars": {"limit": 6, "annotate": True}}])
    assert 0 < sum(one.stat().st_size for one in project.folder.rglob("changes.arrows")) < file.stat().st_size / 10


def test_a_filter_gives_its_rule_or_with_annotate_its_measure(project):
    project.write("a/a.jsonl", ["short", "long enough"])
    (removed,) = project.build(steps=[{"min_chars": 6}]).removed
    assert (removed["reason"], removed["detail"]) == ("too_short", "chars 5 < 6")
    assert table_of(project.build(steps=[{"min_chars": {"limit": 6, "annotate": True}}]))["chars"].to_list() == [5, 11]


def test_a_sources_steps_run_first_and_on_it_alone(project):
    project.write("a/a.jsonl", ["a b c", "abcd"])
    project.write("b/b.jsonl", ["d e f"])
    sources = [{"name": "a", "files": "a/*", "steps": ["remove_whitespace"]}, {"name": "b", "files": "b/*"}]
    assert project.build(sources=sources, steps=[{"min_chars": 4}]).texts() == ["abcd", "d e f"]


def test_columns_keep_their_types_and_are_null_where_a_source_lacks_them(project):
    day = datetime.date(2024, 2, 3)
    project.write("a/a.parquet", b"")
    pq.write_table(pa.table({"text": ["one"], "day": [day], "score": [1], "tag": [7]}), project.folder / "a/a.parquet")
    project.write("b/b.jsonl", [{"text": "two", "score": 0.5, "tag": "x", "meta": {"ids": [1]}, "source": "web"}])
    sources = [
        {"name": "a", "files": "a/*", "keep": ["day", "score", "tag"]},
        {"name": "b", "files": "b/*", "keep": ["score", "tag", "meta.ids", "source"]},
    ]
    found = table_of(project.build(sources=sources)).select("day", "score", "tag", "meta.ids", "source_column")
    assert found.rows() == [(day, 1.0, "7", None, None), (None, 0.5, "x", [1], "web")]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("min_char", "steps[0]: there is no step 'min_char'; did you mean min_chars?"),
        ({"min_chars": {"limt": 3}}, "min_chars.limt: unknown key; did you mean limit?"),
        ({"repair": None, "line_ends": None}, "a step is a name, or one name with its settings"),
        ("trash", "trash needs a tokenizer here"),
        ("mine:absent", "steps: mine has no function absent"),
        ({"mine:measure": {"odd": 1}}, "mine:measure failed with TypeError"),
        ("mine:twice", "a step cannot add documents"),
        ("mine:only_text", "must give an Arrow batch that still has text, as strings, and _row"),
    ],
    ids=str,
)
def test_a_mistake_in_a_step_is_named(numbered, step, message):
    with pytest.raises(CorpusError, match=re.escape(message)):
        numbered.build(steps=[step])
