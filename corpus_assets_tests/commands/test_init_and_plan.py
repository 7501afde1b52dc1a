import gzip
import json
import re
import shutil
from contextlib import chdir

import pytest
import yaml

from corpus_assets.commands.init.recipe_draft import draft_recipe
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.runtime.files import size_under
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest import probe as probing
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.project import thread_workers
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.variants import SAME_RECORDS

pytestmark = pytest.mark.slow

TEXTS = documents(200)


def plan(project):
    recipe = load_recipe(project.file)
    return make_plan(Context.of(recipe, thread_workers(), Observer()), False)


def drafted(project, *paths):
    with chdir(project.folder):
        project.file.write_text(draft_recipe(list(paths), project.folder).text)
    assert plan(project).costs.tokens > 0
    return yaml.safe_load(project.file.read_text()), project.run()


@pytest.mark.parametrize(
    "name",
    [
        "windows.jsonl",
        "pretty.json",
        "frames.jsonl.zst",
        "excel.CSV",
        "tabs.tsv",
        "binary.parquet",
        "stream.arrow",
        "spaces é [1].jsonl",
    ],
)
def test_init_plan_and_build_need_no_edit(project, name):
    project.write(name, SAME_RECORDS[name])
    assert len(drafted(project, name)[1].kept) == 42


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "\n".join(TEXTS), {"separator": "line"}),
        (
            "a.txt.gz",
            gzip.compress("\n\n".join(text.replace(". ", ".\n") for text in TEXTS).encode()),
            {"separator": "blank_line"},
        ),
        ("a.txt", "<|endoftext|>".join(TEXTS), {"separator": "<|endoftext|>"}),
        (
            "a.jsonl",
            [{"id": "x", "story": t, "meta": {"link": f"http://h{n % 60}.example"}} for n, t in enumerate(TEXTS)],
            {"text": "story", "group": {"host": "meta.link"}},
        ),
        (
            "a.jsonl",
            [{"content": t, "repo_name": n % 3} for n, t in enumerate(TEXTS)],
            {"text": "content", "group": {"field": "repo_name"}},
        ),
        (
            "a.jsonl",
            [{"turns": [{"from": "me", "value": text}]} for text in TEXTS],
            {"chat": {"role": "from", "content": "value"}},
        ),
        ("a.jsonl", [{"input_ids": [n, 2]} for n in range(200)], {"token_ids": "input_ids"}),
    ],
    ids=range(7),
)
def test_init_finds_the_fields(project, name, content, expected):
    project.write(name, content)
    recipe, built = drafted(project, name)
    assert expected.items() <= recipe["sources"][0].items() and len(built.kept) == 200


def test_init_makes_a_source_of_each_folder(project):
    related_sources(project)
    for number, text in enumerate(TEXTS[:20]):
        project.write(f"notes/{number % 4}/{number}.md", text)
    recipe, built = drafted(project, "web", *(f"code/{part}.jsonl" for part in range(3)), "notes")
    assert {source["name"]: source["files"] for source in recipe["sources"]} == {
        "web": "web/*.jsonl",
        "code": "code/*.jsonl",
        "notes": "notes",
    }
    assert set(built.manifest["counts"]["splits"]) == {"train", "validation", "test"}


@pytest.mark.parametrize("compressed", [False, True])
def test_the_estimate_from_a_sample_is_near_the_result(project, monkeypatch, compressed):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 200_000)
    monkeypatch.setattr(probing, "SAMPLE_BYTES", 300_000)
    monkeypatch.setattr("corpus_assets.pipeline.preflight.sample.SAMPLE_BYTES", 300_000)
    data = "".join(json.dumps({"text": text, "other": "x" * 99}) + "\n" for text in documents(6000)).encode()
    project.write("a/a.jsonl" + ".gz" * compressed, gzip.compress(data, 1) if compressed else data)
    project.configure(dedup={"exact": True, "near": True})
    planned, built = plan(project), project.build()
    expected = planned.costs
    assert planned.sample.sources[0].sampled_share < 0.2
    assert expected.tokens == pytest.approx(built.manifest["counts"]["tokens"], rel=0.15)
    assert expected.work_bytes + expected.release_bytes == pytest.approx(size_under(project.folder / "out"), rel=0.3)
    assert all(file.cached == file.pieces for file in plan(project).files)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sources": [{"name": "a", "files": "a/*", "text": "body"}]}, "field 'body'"),
        ({"sources": [{"name": "a", "files": "a/*", "group": {"host": "url"}}]}, "field 'url'"),
        ({"screen": [{"files": "nowhere.jsonl"}]}, "no file matches"),
        ({"clean": {"custom": [{"map": "nowhere:f"}]}}, "cannot import nowhere"),
        ({"budget": {"tokens": 10**7}}, "budget.tokens: it asks for 10,000,000"),
        ({"split": {"test": 10**7}}, "split: it asks"),
        ({"outputs": [{"format": "megatron", "shards": 999}]}, "shards: it asks"),
        ({"extends": "nowhere"}, "extends: "),
    ],
)
def test_plan_finds_mistakes(project, settings, message):
    project.write("a/a.jsonl", TEXTS)
    project.configure(**settings)
    with pytest.raises(CorpusError, match=message):
        plan(project)


def test_a_build_checks_the_disk_first(project, monkeypatch):
    project.write("a/a.jsonl", TEXTS)
    usage = shutil.disk_usage(project.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100_000))
    with pytest.raises(CorpusError, match="more disk"):
        project.build()
    assert not (project.folder / "out/work/cache/text").exists()


def test_init_shows_the_first_two_documents_and_what_it_left_out(project):
    project.write("in/a.jsonl", ["First\nline\x1b[2J", "Second", "Third"])
    project.write("in/b.parquet", b"cut")
    with chdir(project.folder):
        text, notes = draft_recipe(["in"], project.folder)
    assert notes[:2] == ["a: Document 1: First\\nline\\x1b[2J", "a: Document 2: Second"]
    assert notes[2].startswith("Left out: in/b.parquet") and "# Document 2: Second" in text and "Third" not in text


def test_init_takes_a_format(project):
    project.write("a.md", TEXTS)
    with chdir(project.folder):
        source = yaml.safe_load(draft_recipe(["a.md"], project.folder, format="jsonl").text)["sources"][0]
        assert (source["format"], source["text"]) == ("json", "text")
        with pytest.raises(CorpusError, match="--format.*parquet"):
            draft_recipe(["a.md"], project.folder, format="parket")


@pytest.mark.parametrize(
    ("rows", "kept"),
    [(TEXTS[:1] * 300, 1), (TEXTS[:1], 1), ([*TEXTS[:50], *[{"text": 7}] * 5], 50)],
    ids=["copies", "one document", "unreadable records"],
)
def test_build_accepts_the_draft_for_an_awkward_corpus(project, rows, kept):
    project.write("a.jsonl", rows)
    assert len(drafted(project, "a.jsonl")[1].kept) == kept


@pytest.mark.parametrize(
    ("spell", "warning"),
    [
        (lambda text: json.dumps({"text": text}), "mostly JSON.*format: json"),
        (lambda text: f"<!DOCTYPE html><p>{text}</p>", "mostly HTML.*add html"),
        (lambda text: text.replace(" ", "\x01"), "mostly binary data.*check format"),
        (lambda text: f"{{ {text} <b> }}", None),
    ],
    ids=range(4),
)
def test_plan_and_build_warn_of_text_that_looks_misread(project, spell, warning):
    project.write("a/a.txt", "\n".join(map(spell, TEXTS[:20])))
    project.source(separator="line")
    for warnings in [plan(project).sample.warnings, project.build().manifest["warnings"]]:
        assert re.search(warning, " ".join(warnings)) if warning else not warnings
