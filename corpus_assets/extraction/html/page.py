"""Turns an HTML document into light Markdown."""

from corpus_assets.extraction.html.blocks import cut_into_blocks
from corpus_assets.extraction.html.display import parse_displayed
from corpus_assets.extraction.html.markdown import render


def whole_text(html: str) -> str:
    """Render all of an HTML or XHTML document, such as a book's chapter."""
    return render(cut_into_blocks(parse_displayed(html, is_xhtml=True)))
