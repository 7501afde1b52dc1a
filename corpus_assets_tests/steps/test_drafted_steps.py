"""The steps that `corpus init` drafts, and that the draft then builds."""

import textwrap
from contextlib import chdir

import pytest
import yaml

from corpus_assets.commands.init.recipe_draft import draft_recipe
from corpus_assets.steps.mappers import html
from corpus_assets_tests.support.pages import page_around, paragraphs, warc_record
from corpus_assets_tests.support.steps import ENGLISH, GERMAN, THAI, library_files, manual_sections
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow
QUALITY = ["gopher_repetition", "gopher_quality", {"c4_quality": {"terminal_punctuation": False}}, "fineweb_quality"]


def drafted(project):
    with chdir(project.folder):
        project.file.write_text(text := draft_recipe(["in"], project.folder).text)
    return yaml.safe_load(text)["sources"][0].get("steps"), text


def write_crawl(project, texts):
    records = [warc_record(f"http://h{at}.org/", page_around(paragraphs(text))) for at, text in enumerate(texts)]
    project.write("in/a.warc.gz", b"".join(records))


def test_a_crawl_gets_finewebs_steps_and_sizes_that_suit_what_they_leave(project):
    articles = [textwrap.shorten(text, 900) + "." for text in manual_sections()[:90]]
    write_crawl(project, [GERMAN, *articles])
    assert drafted(project)[0] == ["html", {"language": {"keep": ["en"]}}, *QUALITY, "pii"]
    built = project.run()
    assert built.reasons()[0] == "language" and len(built.kept) > 5
    assert not any("Subscribe" in text for text in built.texts())


def test_a_crawl_that_is_not_english_gets_fineweb2s_filters(project):
    write_crawl(project, [GERMAN, GERMAN.replace("Freitag", "Montag"), ENGLISH])
    filters = [
        {name: {"thresholds": "fineweb2"}} for name in ("gopher_repetition", "gopher_quality", "fineweb_quality")
    ]
    steps, text = drafted(project)
    assert steps == ["html", {"language": {"keep": ["de"]}}, *filters, "pii"] and "keep_marks" not in text


def test_text_with_combining_marks_gets_a_tokenizer_that_keeps_them(project):
    project.write("in/a.jsonl", THAI.splitlines())
    assert yaml.safe_load(drafted(project)[1])["tokenizer"]["keep_marks"] is True


def test_filters_that_would_leave_nothing_are_left_out(project):
    write_crawl(project, documents(5, words=(20, 30)))
    steps, text = drafted(project)
    assert steps == ["html"] and "would remove nearly all" in text


def test_saved_pages_get_html_or_the_command_that_installs_it(project, monkeypatch):
    for number in range(10):
        project.write(f"in/{number}.html", page_around(paragraphs(ENGLISH)))
    assert drafted(project)[0] == ["html"]
    monkeypatch.setitem(html._LIBRARIES, "fast", ("no-such-library",))
    steps, text = drafted(project)
    assert steps == [] and 'pip install ".[web]"' in text


def test_a_code_tree_gets_the_steps_for_code_and_prose_gets_none(project):
    for number, text in enumerate(documents(10)):
        project.write(f"in/r{number}/notes.md", text)
    assert drafted(project)[0] is None
    for number, text in enumerate(list(library_files().values())[:10]):
        project.write(f"in/r{number}/main.py", text[:3000])
    project.write("in/r0/fixture.jsonl", documents(20))
    assert drafted(project)[0] == ["code_quality", "secrets", "pii"]
