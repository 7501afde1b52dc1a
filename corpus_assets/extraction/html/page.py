"""Turns an HTML document into light Markdown."""

from collections.abc import Callable
from typing import NamedTuple

from corpus_assets.extraction.html.blocks import PageBlock, cut_into_blocks, text_size
from corpus_assets.extraction.html.discussions import is_discussion
from corpus_assets.extraction.html.display import displayed, parse_page
from corpus_assets.extraction.html.main_content import choose_main_content
from corpus_assets.extraction.html.markdown import render
from corpus_assets.extraction.html.navigation import is_plainly_a_menu, remove_navigation


class MainText(NamedTuple):
    text: str
    kept_share: float  # of the page's text


def main_text(html: str, trim: Callable[[PageBlock], None] | None = None) -> MainText:
    """Render a web page's main content. `trim` may leave more blocks out, unless the page is a discussion."""
    document = parse_page(html)
    has_posts = is_discussion(document)
    root = displayed(document)
    whole_size = text_size(root.text)
    remove_navigation(root, whole_size)
    page = cut_into_blocks(root, lambda element: is_plainly_a_menu(element, whole_size))
    choose_main_content(page, has_posts)
    if trim and not has_posts:
        trim(page)
    return MainText(render(page), min(page.size / max(whole_size, 1), 1))


def whole_text(html: str, css: str = "") -> str:
    """Render all of an HTML or XHTML document, such as a book's chapter with the book's `css`."""
    return render(cut_into_blocks(displayed(parse_page(html, is_xhtml=True), css)))
