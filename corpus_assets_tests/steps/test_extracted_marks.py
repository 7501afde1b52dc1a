"""The quality filters judge an extracted page as they would its text without the marks."""

import pyarrow as pa
import pytest

from corpus_assets.extraction.html.page import whole_text
from corpus_assets.extraction.media_types import EXTRACTED, MEDIA_TYPE, PLAIN
from corpus_assets.stages.clean.steps import run_once
from corpus_assets.steps.registry import parse_step
from corpus_assets_tests.support.pages import page_around, paragraphs
from corpus_assets_tests.support.steps import ENGLISH, applied

MARKUP = """<h2>Levels</h2><ul><li>low<ol><li>dry</ol></ul><blockquote>It rose to 10<sup>6</sup>.</blockquote>
<table><tr><th>Day<th><th>Level<tr><td>Monday<td>high<td></table><pre>read()</pre><pre>log()</pre>"""
BARE = "Levels\nlow\ndry\nIt rose to 106.\nDay Level\nMonday high\nread()\nlog()\n"
FORMULA = r"<p>The share that passes the weir is <math alttext='\frac{q}{w}'></math> on most days.</p>"


@pytest.mark.parametrize("step", ["gopher_repetition", "gopher_quality", "fineweb_quality"])
def test_marks_change_no_measure_unless_they_are_the_authors(step):
    marked = whole_text(MARKUP + paragraphs(ENGLISH))
    media_types = {MEDIA_TYPE: [EXTRACTED, PLAIN, PLAIN]}
    measures = applied({step: {"annotate": True}}, [marked, BARE + ENGLISH, marked], **media_types)
    del measures["text"], measures[MEDIA_TYPE]
    extracted, bare, authors = zip(*measures.values(), strict=True)
    assert extracted == bare != authors


@pytest.mark.slow
def test_c4_takes_the_braces_of_code_for_code_but_not_those_of_a_formula():
    code = "<p>The gauge is read by the line f() { return 1; } on most days.</p>"
    pages = pa.array([page_around(paragraphs(ENGLISH) + last) for last in (FORMULA, code)], pa.large_string())
    batch = run_once([parse_step("html"), parse_step("c4_quality")], pages, {})
    assert batch.details.tolist() == [None, "curly_bracket_lines 1 > 0"]
    assert batch.texts[0].as_py().endswith(r"is $\frac{q}{w}$ on most days.")


def test_c4_leaves_a_block_of_code_whole():
    code = "```\nclass Gauge:\n    levels = []\n\n    pass\n```"
    assert applied(
        {"c4_quality": {"terminal_punctuation": False}}, [f"{ENGLISH}\n\n{code}"], **{MEDIA_TYPE: [EXTRACTED]}
    )["text"] == [f"{ENGLISH}\n{code}"]
