import textwrap

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.text import documents

PREAMBLE = documents(1, 7, (200, 200))[0]
QUESTIONS, ANSWERS = documents(30, 8, (40, 60)), documents(30, 9, (40, 60))


def test_an_item_is_found_inside_a_page_however_it_is_laid_out(project):
    project.write("bench.jsonl", [{"q": f"{PREAMBLE} {q}", "a": [a]} for q, a in zip(QUESTIONS, ANSWERS, strict=True)])
    page = " ".join(documents(50, 1))
    planted = [
        f"{page} {PREAMBLE} {QUESTIONS[3]}\n{ANSWERS[3]} {page}",
        textwrap.indent(textwrap.fill(f"{QUESTIONS[4]} {ANSWERS[4]}", 30), "\t\t"),
        f"{page} {ANSWERS[5]}",
    ]
    innocent = [f"{PREAMBLE} {page}", " ".join(QUESTIONS[6].split()[:12] * 50), page]
    project.write("a/a.jsonl", planted + innocent)
    built = project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}])
    assert built.reasons() == dict.fromkeys(range(3), "contaminated")
    assert [row["detail"].split()[0] for row in built.removed] == ["bench.jsonl:3", "bench.jsonl:4", "bench.jsonl:5"]


def test_a_trivial_field_does_not_count_alone(project):
    answer = "return sorted(x for x in xs if x > 0)"
    project.write("bench.jsonl", [{"q": QUESTIONS[0], "a": answer}])
    project.write("a/a.jsonl", [f"def positive(xs): {answer}"])
    assert not project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}]).removed


@pytest.mark.parametrize(
    ("items", "message"),
    [([], "none of the 0 items"), (["too short"], "none of the 1 items"), ([{"q": PREAMBLE}], "fields found are 'q'")],
)
def test_a_screen_with_no_usable_item_is_an_error(project, items, message):
    project.write("bench.jsonl", items)
    project.write("a/a.jsonl", ["text"])
    with pytest.raises(CorpusError, match=message):
        project.build(screen=[{"files": "bench.jsonl"}])


def test_an_older_releases_heldouts_can_be_screened_for(project):
    project.write("a/a.jsonl", documents(100))
    old = project.build(split={"validation": 2000})
    new = project.build(output="second", split=None, screen=[{"files": "out/latest/provenance/heldouts.parquet"}])
    assert set(new.reasons()) == {row["row"] for row in old.kept if row["split"]} != set()


@pytest.mark.parametrize("screen", [{"files": "old/*.bin"}, {"files": "ids.jsonl", "fields": "ids"}])
def test_token_ids_cannot_be_screened_for(project, screen):
    project.write("ids.jsonl", [{"ids": list(range(99))}])
    project.write("a/a.jsonl", ["text"])
    with pytest.raises(CorpusError, match="heldouts.parquet"):
        project.build(screen=[screen])
