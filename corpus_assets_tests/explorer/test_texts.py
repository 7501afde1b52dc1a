"""Where the explorer and the commands get a document's text, and what they make of it."""

import json
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner

from corpus_assets.cli.explain import explain
from corpus_assets.cli.sample import sample
from corpus_assets.commands.inspect.benchmark_items import Item
from corpus_assets.explorer import marks, view
from corpus_assets.explorer.column_table import ColumnSummary
from corpus_assets.explorer.overlaps import overlap
from corpus_assets.explorer.phrases import phrase_pattern
from corpus_assets.explorer.where_edits import where_edits
from corpus_assets_tests.support.explorer import exploring
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web import WebServer, refusing


@pytest.fixture
def server():
    with WebServer() as server:
        yield server
        server.shutdown()


def lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


@pytest.mark.slow
@pytest.mark.parametrize("describes_files", [True, False])
def test_a_remote_input_and_benchmark_are_read_again_unless_they_changed_or_are_gone(project, server, describes_files):
    if not describes_files:
        server.headers, server.lengths, server.ranges = {}, False, False
    *texts, item = documents(4)
    server.files = {"a.jsonl": lines([*texts, item, "too short"]), "items.jsonl": lines([item])}
    built = project.build(
        sources=[{"name": "a", "files": f"{server.url}/a.jsonl"}],
        screen=[{"files": f"{server.url}/items.jsonl"}],
        clean={"min_chars": 20},
    )
    leaked, short = (f"documents/{row['uid']}" for row in built.removed)
    with exploring(project.file) as site:
        server.requests.clear()
        assert site.texts(f"documents/{built.kept[0]['uid']}", "#text pre") == texts[:1] and not server.requests
        server.refuse = refusing(503, 1, "a.jsonl")
        assert site.texts(short, "#text pre") == ["too short"] and len(server.requests) > 1
        assert site.texts(leaked, ".item mark") == [item]
    server.files = {"a.jsonl": lines([*texts, item, "another one"]), "items.jsonl": lines(texts)}
    with exploring(project.file) as site:
        assert "has changed since the build" in site.texts(short, ".warning")[0] and not site.texts(short, "#text")
        assert "has changed since the build" in site.texts(leaked, ".item .warning")[0]
        server.files = {}
        assert "a.jsonl" in site.texts(short, ".warning")[0] and not site.texts(short, "#text")


@pytest.mark.slow
def test_two_takedowns_in_one_sitting_add_up(project):
    texts = documents(5)
    project.write("a/a.jsonl", texts)
    uids = [row["uid"] for row in project.build().kept]
    with exploring(project.file) as site:
        for text in texts[:2]:
            built = project.build(**yaml.safe_load(site.texts("search", "#takedown pre", q=text[:80])[0]))
        assert [row["uid"] for row in built.removed] == uids[:2]
        project.write("uids.txt", f"{uids[0]}\n")
        project.configure(exclude={"uids": "uids.txt"})
        assert site.texts("search", "#takedown pre", q=texts[2][:80]) == [str(uids[2])]


@pytest.mark.slow
def test_a_search_finds_text_that_was_cut_and_would_return_after_the_takedown(project):
    footer = "Written by Zebulon Quarrington, who wants his name out of this corpus"
    texts = documents(30)
    project.write("a/a.jsonl", [f"{text}\n{footer}" for text in texts[:20]] + texts[20:])
    built = project.build(dedup={"lines": {"min_documents": 3}}, split={"validation": 2000})
    with exploring(project.file) as site:
        assert len(site.texts("search", ".match", q="Quarrington")) == 20
        assert len(site.texts("search", ".match .cut", q="Quarrington")) >= 19
    project.write("a/a.jsonl", texts[20:])
    refreshed = project.build()
    held = pq.read_table(refreshed.folder / "provenance/uncut-heldouts.parquet")["uid"].to_pylist()
    with exploring(project.file) as site:
        lines = yaml.safe_load(site.texts("search", "#takedown pre", q="Quarrington")[0])
    assert held and set(held) <= set(lines["exclude"]["uids"]) <= {row["uid"] for row in built.kept}


def test_the_commands_show_no_excluded_text(project):
    texts = documents(5)
    project.write("a/a.jsonl", [{"text": text, "title": text[:30]} for text in texts])
    first = project.source(keep=["title"]).build()
    uid = str(first.kept[0]["uid"])
    built = project.build(exclude={"uids": [int(uid)]})
    for command, arguments in [
        (sample, [project.file, "--reason", "excluded", "--as-read"]),
        (sample, [project.file, "--uid", uid, "--json"]),
        (explain, [built.folder, uid]),
        (explain, [first.folder, uid]),
    ]:
        shown = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output
        assert uid in shown and "never shown" in shown and texts[0][:20] not in shown


@pytest.mark.slow
def test_an_earlier_release_shows_no_copy_of_a_document_excluded_since(project):
    texts = documents(3, words=(200, 200))
    project.write("a/a.jsonl", texts)
    project.write("a/b.jsonl", [texts[0], f"{texts[0]} more"])
    first = project.build(dedup={"exact": True, "near": True}, report={"removed_text": True})
    near = next(row for row in first.removed if row["reason"] == "near_duplicate")
    original = next(row for row in first.kept if row["uid"] == near["kept_uid"])
    with exploring(project.file) as site:
        pages = [f"../{first.folder.name}/{page}" for page in ("documents", "report.html")]
        assert [page for page in pages if texts[0][:20] in site.get(page).text()] == pages
        project.write("a/a.jsonl", texts[1:])
        project.write("a/b.jsonl", ["another text"])
        project.build(exclude={"uids": [original["uid"]]})
        assert [page for page in pages if texts[0][:20] in site.get(page).text()] == []


@pytest.mark.slow
def test_a_copied_packed_release_counts_copies_once_and_gives_a_long_documents_length(project, monkeypatch):
    monkeypatch.setattr(view, "_MOST_TOKENS", 100)
    texts = documents(6, words=(200, 200))
    project.write("a/a.jsonl", [{"text": text, "site": f"site {n}"} for n, text in enumerate(texts)])
    project.source(repeat=2, group={"field": "site"})
    built = project.build(outputs=[{"format": "parquet", "pack": {"length": 16}}], exclude={"groups": ["site 5"]})
    with exploring(shutil.copytree(built.folder, project.folder / "far/away/copy")) as site:
        assert site.uids("search", q=texts[2][100:400]) == [built.kept[2]["uid"]]
        assert "leaves out 1 record" in site.texts("search", "#unsearched", q="a")[0]
        assert f"of its {built.kept[2]['length']} tokens" in site.texts(f"documents/{built.kept[2]['uid']}", "#cut")[0]
        assert site.texts("groups", "td.text a", q="5") == ["site 5"]


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("张三丰", "见张\n三丰了", True),
        ("Smith-Jones", "smith\u2011\njones", True),
        ("O'Brien", "o ' brien", True),
        (r"C:\root (a+b)*", r"c:\root (a+b)*", True),
        ("zero\u200bwidth", "zero\u200bwidth", True),
        ("zerowidth", "zero\u200bwidth", True),
        ("\u095b\u093e", "\u095b\u093e", True),  # NFC would decompose the letter
        ("\u0645\u0651\u064e\u062f", "\u0645\u0651\u064e\u062f", True),  # NFC would swap the marks
        ("the rapist", "therapist", False),
        ("ann", "an note", False),
        ("a.c", "abc", False),
    ],
)
def test_a_phrase_matches_its_other_spellings_and_no_other_words(phrase, text, found):
    assert pc.match_substring_regex(pa.array([text]), phrase_pattern(phrase), ignore_case=True)[0].as_py() == found


@pytest.mark.parametrize(
    ("top", "own", "lines"),
    [
        ("((score > 0.3) AND score < 0.9) AND (a OR b)", None, {"score < 0.9 AND (a OR b) AND score >= 0.1": []}),
        ("score > 0.3 OR b", None, {"(score > 0.3 OR b) AND score >= 0.1": []}),
        ("b", '"score" >= 3e-1', {"score >= 0.1": ["a"]}),
        ("score > 0.3 * b", None, {"score > 0.3 * b AND score >= 0.1": []}),
    ],
)
def test_a_threshold_replaces_only_a_bound_of_its_own_kind(top, own, lines):
    column = ColumnSummary("score", "number", "score", True, None, False)
    edits = where_edits({"where": top, "sources": [{"name": "a", "where": own}]}, [0], column, ">=", "0.1")
    assert edits.lines == {f"where: {line}": sources for line, sources in lines.items()}


def test_a_short_answer_is_marked_only_close_to_its_question():
    question, filler = "Which city is the capital of France?", "and so on " * 40
    stretches, _ = overlap(f"Paris {filler}{question} It is Paris", Item(f"{question}\nParis", ["Paris"]), None)
    assert [stretch.text for stretch in stretches if stretch.marked] == [question, "Paris"]
    assert not stretches[0].marked


def test_a_difference_far_into_two_texts_is_found():
    start = "the same line\n" * 10_000
    comparison = marks.compare_texts(f"{start}one", f"{start}two")
    assert comparison == ([(start, start), ("one", "two")], False)
