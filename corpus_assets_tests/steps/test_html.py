"""`html`: what it keeps of a page, and what a bad page costs."""

import signal
import threading

import pytest

from corpus_assets.extraction.html.sniffing import looks_like_html
from corpus_assets.extraction.parser_process import current_process
from corpus_assets_tests.readers.test_crawls import response
from corpus_assets_tests.support.pages import page_around, paragraphs
from corpus_assets_tests.support.steps import CHINESE, ENGLISH, GERMAN, applied, details

pytestmark = pytest.mark.slow
PAGE = page_around(paragraphs(ENGLISH))
ENDLESS = "<p><b>a</b>" * 900_000  # takes seconds


def lines_of(text):
    return [line for line in text.splitlines() if line]


@pytest.mark.parametrize("extractor", ["fast", "precise"])
def test_paragraphs_and_code_stay_and_the_frame_goes(extractor):
    code = "<pre><code>def low(rows):\n    for row in rows:\n        yield row &lt; 3</code></pre>"
    pages = [page_around(paragraphs(ENGLISH) + code + "<p>Caf&eacute; <b>childers</b> agree with all of that.</p>")]
    english, chinese = applied({"html": extractor}, [*pages, page_around(paragraphs(CHINESE))])["text"]
    code_lines = ["```", "def low(rows):", "    for row in rows:", "        yield row < 3", "```"]
    rest = [*code_lines, "Café childers agree with all of that."]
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


def test_the_kept_share_is_that_of_the_text_and_null_for_what_is_no_page():
    page = "<nav>abcde fghij</nav><main>klmno pqrst uvwxy zabcd efghi jklmn</main>"
    assert applied("html", [page, "Plain."])["html_kept_share"] == [0.75, None]


def test_a_page_whose_main_text_is_undecodable_goes():
    garbled = page_around("<p>" + "Уровень воды в реке".encode("cp1251").decode(errors="replace"))
    assert details("html", [garbled]) == ["the main text is mostly U+FFFD"]


@pytest.mark.parametrize(
    ("text", "is_html"),
    [
        ("\ufeff<!-- a -->\n<!DOCTYPE html>\n# no heading", True),
        ("Warning: no database\n\n\n\n<title>a</title></body></html>\n", True),
        ("<p>Run:</p>\n<pre># as root\nls</pre>", True),
        ("A fine film.<br /><br />See it.", True),
        ("if (a<b && c>d) return;", False),
        ("How do I close it?\nif (a<b && c>d) {\n}\nI wrote:\n</html>", False),
        ("x = '<p>hi</p>'; y();", False),
        ("<p align=center>Logo</p>\n\nRun it:\n\n    make\n    make test\n", False),
        ("#include <stdio.h>\nvector<a> b;", False),
        ("<nick> hello\n<other> hi", False),
        ('def page():\n    x = 1\n    return "<b>a</b>"\n', False),
        ('<p align="center">Logo</p>\n\n# Title\n\nText.', False),
        ("Write `<b>bold</b>` for bold.", False),
    ],
)
def test_without_a_media_type_the_text_shows_whether_it_is_html(text, is_html):
    assert looks_like_html(text) == is_html


def test_the_media_type_of_a_crawled_record_decides_whether_it_is_parsed(project):
    source = "<p>Write <b>this</b> &amp; that.</p>"
    types = ["text/html", "text/html, text/html", "html", "text/plain", "text/markdown"]
    project.write("a/a.warc", b"".join(response(source.encode(), content_type) for content_type in types))
    built = project.source(steps=["html"]).build()
    assert built.texts() == [*["Write this & that."] * 3, source, source]
    assert set(built.table("columns")[0]) == {"uid", "html_kept_share"}


def test_a_page_that_hangs_the_parser_costs_that_page_only():
    assert details({"html": {"timeout": 0.2}}, [PAGE, ENDLESS, PAGE]) == [None, "the parser took over 0.2 s", None]


def test_a_parser_that_dies_between_pages_costs_none():
    current_process().process.kill()
    assert details("html", [PAGE]) == [None]


def test_a_page_on_which_the_parser_crashes_costs_that_page_only(monkeypatch):
    def crashing_soon():
        child = current_process()
        if pages_to_crash.pop():
            threading.Timer(0.05, child.process.send_signal, [signal.SIGSEGV]).start()
        return child

    pages_to_crash = [False, True, True]
    monkeypatch.setattr("corpus_assets.extraction.parser_process.current_process", crashing_soon)
    assert details("html", [ENDLESS, PAGE]) == ["the parser crashed", None]


def test_an_input_field_is_not_taken_for_the_media_type(project):
    project.write("a/a.jsonl", [{"text": PAGE, "_media_type": 5}])
    assert lines_of(project.source(keep="all", steps=["html"]).build().texts()[0]) == ENGLISH.splitlines()
