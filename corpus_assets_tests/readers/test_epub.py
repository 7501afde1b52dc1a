"""The text of EPUB books."""

import pytest

from corpus_assets.extraction.epub import epub_text
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets_tests.readers.files import epub


def encrypting(name):
    return {"META-INF/encryption.xml": f'<encryption><CipherReference URI="{name}"/></encryption>'}


def test_chapters_come_in_the_order_of_the_spine():
    book = epub("<h1>One</h1><p>Rivière</p>", "<ul><li>a</li><li>b</li></ul>", "<pre>if x:\n    y</pre>")
    assert epub_text(book) == "# One\n\nRivière\n\n- a\n- b\n\n```\nif x:\n    y\n```"


def test_text_that_a_style_sheet_raises_and_references_to_notes_are_marked():
    css = {"b/s.css": "p { margin: 0 } span.t1, .t2 { font-size: 70%; vertical-align: super } .t3{vertical-align:sub}"}
    page = '<p>10<span class="x t2">6</span> of CO<span class="t3">2</span> in 1990<a epub:type="noteref">4</a></p>'
    assert epub_text(epub(page, **css)) == "10^6 of CO_2 in 1990^4"


def test_what_cannot_be_read_is_named():
    assert epub_text(epub("a", **encrypting("b/font.otf"))) == "a"
    assert "encrypted" in epub_text(epub("a", **encrypting("b/text/part%200.xhtml"))).cause
    assert "scan" in epub_text(epub('<img src="page.png"/>')).cause
    with pytest.raises(ParseError, match="not well-formed"):
        epub_text(epub("a", **{"b/b.opf": "<package>"}))
