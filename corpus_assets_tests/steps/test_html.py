"""`html`: what it keeps of a page, and what a bad page costs."""

import signal
import threading

import pytest

from corpus_assets.extraction.parser_process import process_for
from corpus_assets_tests.support.pages import page_around, paragraphs
from corpus_assets_tests.support.steps import CHINESE, ENGLISH, GERMAN, applied, details

pytestmark = pytest.mark.slow
PAGE = page_around(paragraphs(ENGLISH))
ENDLESS = "<div><b>" * 400_000 + "text"  # parsing takes time in the square of the depth


def lines_of(text):
    return [line for line in text.splitlines() if line]


@pytest.mark.parametrize("extractor", ["fast", "precise"])
def test_paragraphs_and_code_stay_and_the_frame_goes(extractor):
    code = "<pre><code>def low(rows):\n    for row in rows:\n        yield row &lt; 3</code></pre>"
    pages = [page_around(paragraphs(ENGLISH) + code + "<p>Caf&eacute; <b>owners</b> agree with all of that.</p>")]
    english, chinese = applied({"html": extractor}, [*pages, page_around(paragraphs(CHINESE))])["text"]
    rest = ["def low(rows):", "    for row in rows:", "        yield row < 3", "Café owners agree with all of that."]
    assert lines_of(english) == ENGLISH.splitlines() + rest
    assert lines_of(chinese) == CHINESE.splitlines()


def test_a_page_is_not_decoded_again_by_its_old_charset():
    page = page_around(paragraphs(GERMAN)).replace("<head>", '<head><meta charset="iso-8859-1">')
    assert lines_of(applied("html", [page])["text"][0]) == GERMAN.splitlines()


def test_plain_text_stays_and_an_empty_or_huge_page_goes():
    plain = "if a < b:\n    print(a)\n"
    result = applied({"html": {"max_bytes": 1000}}, [plain, "<html><script>a()</script></html>", "<p>" + "é" * 2000])
    assert result["text"][0] == plain
    assert result["_removal"] == [None, "no main text", "bytes 4003 > 1000"]


def test_a_page_that_hangs_the_parser_costs_that_page_only():
    assert details({"html": {"timeout": 0.2}}, [PAGE, ENDLESS, PAGE]) == [None, "the parser took over 0.2 s", None]


def test_a_parser_that_dies_between_pages_costs_none():
    process_for("fast", 10).process.kill()
    assert details("html", [PAGE]) == [None]


def test_a_page_on_which_the_parser_crashes_costs_that_page_only(monkeypatch):
    def crashing_soon(*settings):
        own = process_for(*settings)
        if pages_to_crash.pop():
            threading.Timer(0.05, own.process.send_signal, [signal.SIGSEGV]).start()
        return own

    pages_to_crash = [False, True, True]
    monkeypatch.setattr("corpus_assets.extraction.parser_process.process_for", crashing_soon)
    assert details("html", [ENDLESS, PAGE]) == ["the parser crashed", None]
