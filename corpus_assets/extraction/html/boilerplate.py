"""Finds the blocks that a site puts around its authors' text: by what they are called, or by what they hold."""

import re
from collections import defaultdict

from corpus_assets.extraction.html import roles
from corpus_assets.extraction.html.blocks import CODE, HEADINGS, RUN, PageBlock
from corpus_assets.extraction.html.placement import (
    LISTS,
    PARAGRAPH_SIZE,
    SHORT_ARTICLE_SIZE,
    is_in_running_text,
    is_in_section,
    kind_of,
    outermost,
    weight,
)

_TEXT_BLOCKS = ("p", "li", "td", "th", "dt", "dd", "blockquote", *HEADINGS)
_FIGURES_OF_TEXT = (CODE, "table", "blockquote", *LISTS)
# Shares of a page's weight above which a block, or all blocks of a kind, are the content whatever they are called.
_BLOCK_SHARE, _KIND_SHARE, _CERTAIN_SHARE = 0.5, 0.7, 0.9
_MENU_LINK_SHARE, _MENU_PROSE_SHARE = 0.6, 0.2
_ARTICLE_SIZE = 1500  # of prose that the page does not mark as an article
_CONTROL_SIZE, _CONTROL_REPEATS = 40, 3


def furniture(page: PageBlock) -> list[PageBlock]:
    """Find what is named as a menu, an advertisement or the like, and what is hidden other than in a tab or a fold."""
    total = weight(page)

    def is_furniture(block: PageBlock) -> bool:
        if not block.role & roles.FURNITURE and (block.role | block.parent.role) & roles.PANEL:
            return False
        if _is_section_named_by_its_heading(block) or _is_plain_text_among_paragraphs(block):
            return False
        share = _CERTAIN_SHARE if block.role & roles.CERTAIN else _BLOCK_SHARE
        return not (block.role & roles.NOTE or _holds_content(block, share * total))

    found = outermost(page, is_furniture, roles.FURNITURE | roles.HIDDEN)
    weight_by_kind = defaultdict[tuple[str, str], float](float)
    for block in found:
        if not block.role & (roles.CERTAIN | roles.HIDDEN):
            weight_by_kind[kind_of(block)] += weight(block)
    # A restaurant's page is all of `menu-item`.
    return [block for block in found if weight_by_kind[kind_of(block)] <= _KIND_SHARE * total]


def _is_section_named_by_its_heading(block: PageBlock) -> bool:
    """Tell a section such as `<div id="cookies"><h2>Cookies</h2>`, whose id names its topic and not its use."""
    if not (block.children and block.children[0].tag in HEADINGS and block.prose_size) or block.element.attr("class"):
        return False
    title_words = re.findall(r"[^\W_]+", block.children[0].element.text.lower())
    return title_words == re.findall(r"[^\W_]+", (block.element.attr("id") or "").lower())


def _is_plain_text_among_paragraphs(block: PageBlock) -> bool:
    """Tell a sentence or a list without links, whose class names its topic, as in a restaurant's `ul.menu`."""
    is_text = block.tag in LISTS or (block.tag == "p" and block.prose_size)
    return bool(is_text) and not (block.link_size or block.role & roles.HIDDEN) and is_in_running_text(block)


def _holds_content(block: PageBlock, most_weight: float) -> bool:
    is_titled_text = block.roles_within & roles.TITLE and block.prose_size > SHORT_ARTICLE_SIZE
    return bool(block.roles_within & roles.MAIN or is_titled_text or weight(block) > most_weight)


def comments(page: PageBlock) -> list[PageBlock]:
    """Find the readers' comments on an article. Where there is no article, or a question, they are the content."""

    def is_comment(block: PageBlock) -> bool:
        return bool(block.role & roles.COMMENTS and not block.roles_within & (roles.MAIN | roles.TITLE))

    found = outermost(
        page, lambda block: is_comment(block) or block.role & roles.DISCUSSION, roles.COMMENTS | roles.DISCUSSION
    )
    other_prose = page.prose_size - sum(block.prose_size for block in found)
    has_article = other_prose > (SHORT_ARTICLE_SIZE if page.roles_within & roles.ARTICLE else _ARTICLE_SIZE)
    return found if has_article and all(map(is_comment, found)) else []


def margins(page: PageBlock) -> list[PageBlock]:
    """Find sidebars, headers, captions and other labels, unless they stand within the text as a part of it."""
    most_weight = _BLOCK_SHARE * weight(page)

    def is_margin(block: PageBlock) -> bool:
        if block.roles_within & roles.NOTE or _holds_content(block, most_weight):
            return False
        if block.tag != "aside" and block.roles_within & (roles.TITLE | roles.BODY):
            return False
        if block.tag == "figure":  # a picture's caption means little without the picture
            return block.size < SHORT_ARTICLE_SIZE and not any(inner.tag in _FIGURES_OF_TEXT for inner in block.walk())
        if block.tag == "header" and block.parent.tag in ("article", "section"):
            return False
        if block.link_size > block.size / 2:
            return True
        if block.role & roles.MARGIN:
            return not is_in_section(block)
        is_prose = block.prose_size > max(block.size / 2, PARAGRAPH_SIZE)
        return not (is_prose or block.roles_within & roles.HEADING or block.parent.tag in (*LISTS, "figure"))

    return outermost(page, is_margin, roles.MARGIN | roles.LABEL)


def buttons(page: PageBlock) -> list[PageBlock]:
    """Find the runs that are only a button's label. One that opens a fold is a heading or a question, and stays."""

    def is_button(block: PageBlock) -> bool:
        if block.button_size < block.size or block.tag != RUN:
            return False
        return block.element.tag not in HEADINGS and not block.text.rstrip().endswith(("?", "？"))

    found = outermost(page, lambda block: not block.button_size or is_button(block))
    return [block for block in found if block.button_size]


def menus(page: PageBlock) -> list[PageBlock]:
    """Find the blocks that are mostly links, other than a list or a single line that the author put into the text."""

    def is_links(block: PageBlock) -> bool:
        if block.link_size <= _MENU_LINK_SHARE * block.size or block.prose_size > _MENU_PROSE_SHARE * block.size:
            return False
        return block.tag not in (RUN, "table", *_TEXT_BLOCKS) and not block.roles_within & roles.TITLE

    def is_authors(block: PageBlock) -> bool:
        return bool(block.role & roles.NOTE or block.roles_within & roles.BODY) or (
            _is_list_or_line(block) and is_in_running_text(block)
        )

    def ends_search(block: PageBlock) -> bool:
        return not block.link_size or is_links(block) or (block.tag in LISTS and is_authors(block))

    return [block for block in outermost(page, ends_search) if block.link_size and not is_authors(block)]


def _is_list_or_line(block: PageBlock) -> bool:
    tags = [child.tag for child in block.children if child.tag not in ("p", *HEADINGS)]
    return block.tag in LISTS or tags == [RUN] or (bool(tags) and all(tag in ("table", *LISTS) for tag in tags))


def repeated_controls(page: PageBlock) -> list[PageBlock]:
    """Find the short labels that come with every post of a thread or product of a listing, such as "Reply"."""
    by_text = defaultdict(list)
    for block in outermost(page, lambda block: block.tag == RUN or block.role & roles.BODY):
        if block.tag == RUN and block.size < _CONTROL_SIZE and block.parent.tag not in _TEXT_BLOCKS:
            by_text[block.text.strip()].append(block)
    repeated = (block for blocks in by_text.values() if len(blocks) >= _CONTROL_REPEATS for block in blocks)
    return [block for block in repeated if _lies_in_post_or_card(block)]


def _lies_in_post_or_card(block: PageBlock) -> bool:
    """Tell whether the block lies in a comment, beside the body of a post, or in a small block around a link."""
    while block is not block.parent:
        block = block.parent
        is_post = block.roles_within & roles.BODY and block.size < block.parent.size
        is_card = block.link_size and block.size < SHORT_ARTICLE_SIZE
        if is_post or is_card or block.role & (roles.COMMENTS | roles.DISCUSSION):
            return True
    return False


def copies(page: PageBlock) -> list[PageBlock]:
    """Find the passages that the page holds again under another class, for another width of the window."""
    first_by_size: dict[int, PageBlock] = {}

    def is_copy(block: PageBlock) -> bool:
        if block.tag not in ("div", "section") or block.size == block.parent.size:  # none is a copy of its wrapper
            return False
        first = first_by_size.setdefault(block.size, block).element
        return first.attr("class") != block.element.attr("class") and first.text.split() == block.element.text.split()

    found = outermost(page, lambda block: block.prose_size < PARAGRAPH_SIZE or is_copy(block))
    return [block for block in found if block.prose_size >= PARAGRAPH_SIZE]
