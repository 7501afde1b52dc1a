"""Renders all the text of a web page, against which the explorer shows what the step `html` left out."""

from corpus_assets.extraction.html.blocks import cut_into_blocks
from corpus_assets.extraction.html.display import displayed, parse_page
from corpus_assets.extraction.html.markdown import render
from corpus_assets.extraction.parser_process import ParseError, parse_isolated

_CPU_SECONDS = 10


def page_text(html: str) -> str | None:
    """Return a page's text in the Markdown that `html` writes, or None if the page defeats the parser."""
    try:
        return str(parse_isolated(f"{__name__}:render_page", html, timeout=_CPU_SECONDS))
    except ParseError:
        return None


def render_page(html: str) -> str:
    return render(cut_into_blocks(displayed(parse_page(html))))
