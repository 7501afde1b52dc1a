"""Chooses a page's main content, by leaving whole blocks out.

Where the signs disagree, the text stays: a later filter can remove a page, but nothing restores a lost paragraph.
"""

from corpus_assets.extraction.html import boilerplate, roles
from corpus_assets.extraction.html.blocks import HEADINGS, RUN, PageBlock
from corpus_assets.extraction.html.placement import (
    LISTS,
    SHORT_ARTICLE_SIZE,
    SHORT_TEXT_WEIGHT,
    is_paragraph,
    kind_of,
    leave_out,
    outermost,
    weight,
)

_WHOLES = (*LISTS, "table", "tbody", "tr")  # their parts make sense only together
_RUNNING_TEXT = (RUN, "p", "pre", "blockquote", "table", *LISTS, *HEADINGS[1:])
_CONTINUATIONS = roles.COMMENTS | roles.DISCUSSION | roles.NOTE
# Shares of a block's weight that one child needs for the others to be left out.
_MAIN_SHARE, _ARTICLE_SHARE, _PLAIN_SHARE = 0.35, 0.6, 0.85
# A page is an article if the paragraphs of one block have this size and this share of its prose.
_ARTICLE_SIZE, _ARTICLE_PROSE_SHARE = 500, 0.3
_SHORT_TEXT_WEIGHT_IN_ARTICLE = 0.1
_INDEX_LINK_SHARE = 0.35  # content with more in links is an index or a listing, whose links are no menus
_TITLE_BLOCK_SIZE = 1000


def choose_main_content(page: PageBlock, is_discussion: bool) -> None:
    """Leave out all but the main content. In a discussion, comments are a part of it."""
    leave_out(boilerplate.furniture(page))
    if not is_discussion:
        leave_out(boilerplate.comments(page))
    leave_out(boilerplate.margins(page))
    has_one_body = len(outermost(page, lambda block: block.prose_size, roles.BODY)) == 1
    is_article = not is_discussion and (has_one_body or _has_long_passage(page))
    content = _narrow(page, _SHORT_TEXT_WEIGHT_IN_ARTICLE if is_article else SHORT_TEXT_WEIGHT)
    is_index = not has_one_body and content.link_size > _INDEX_LINK_SHARE * content.size
    leave_out(boilerplate.buttons(page))
    if not is_index:
        leave_out(boilerplate.menus(page))
    leave_out(boilerplate.repeated_controls(page))
    leave_out(boilerplate.copies(page))


def _has_long_passage(page: PageBlock) -> bool:
    least = max(_ARTICLE_SIZE, _ARTICLE_PROSE_SHARE * page.prose_size)
    holders = [page]
    for block in holders:
        if sum(child.prose_size for child in block.children if child.kept and is_paragraph(child)) > least:
            return True
        holders += [child for child in block.children if child.kept and child.prose_size > least]
    return False


def _narrow(page: PageBlock, short_text_weight: float) -> PageBlock:
    """Go down to the block that holds nearly all of the text, leave out what lies beside it, and return it.

    The title stays, and so does prose between the title and that block, which is the lead.
    """
    content, is_past_title = page, False
    while content.tag not in _WHOLES and (inner := _dominant_child(content, short_text_weight)):
        for child in content.children:
            if child is inner or not child.kept:
                continue
            if child.roles_within & roles.TITLE and child.size < _TITLE_BLOCK_SIZE:
                is_past_title = child.position < inner.position and not inner.roles_within & roles.TITLE
            elif not (is_past_title and child.position < inner.position and child.prose_size > child.size / 2):
                child.leave_out()
        content = inner
    return content


def _dominant_child(block: PageBlock, short_text_weight: float) -> PageBlock | None:
    """Return the child beside which the others are no part of the content, if there is one."""
    total = weight(block, short_text_weight)
    children = [child for child in block.children if child.kept and child.size]
    mains = [child for child in children if child.roles_within & roles.MAIN]
    if len(mains) == 1 and weight(mains[0], short_text_weight) >= _MAIN_SHARE * total:
        return mains[0]
    if not children or not (largest := max(children, key=lambda child: weight(child, short_text_weight))).children:
        return None
    others = [child for child in children if child is not largest]
    if any(_continues(other, largest) for other in others):
        return None
    if _is_only_article(largest, others):
        share = _ARTICLE_SHARE
    elif any(_is_running_text(other, block) for other in others):
        return None
    else:
        share = _PLAIN_SHARE
    return largest if weight(largest, short_text_weight) >= share * total else None


def _continues(block: PageBlock, largest: PageBlock) -> bool:
    """Tell a further part, post, answer or footnote of the largest block."""
    if block.size < 2 * block.link_size and not block.prose_size:
        return False
    if block.roles_within & _CONTINUATIONS and any(inner.role & _CONTINUATIONS for inner in block.walk()):
        return True
    tag, first_class = kind_of(block)
    return (tag, first_class) == kind_of(largest) and bool(block.prose_size or first_class)


def _is_only_article(largest: PageBlock, others: list[PageBlock]) -> bool:
    """Tell whether the block holds what the page marks as an article, and no other holds a part or a rival of it."""
    if largest.roles_within & roles.BODY:
        return not any(other.roles_within & roles.BODY for other in others)
    rivals = (other.roles_within & roles.ARTICLE and other.prose_size > SHORT_ARTICLE_SIZE for other in others)
    return bool(largest.roles_within & roles.ARTICLE) and not any(rivals)


def _is_running_text(block: PageBlock, parent: PageBlock) -> bool:
    if is_paragraph(block) or (block.tag in _RUNNING_TEXT and block.size > block.link_size):
        return True
    return bool(parent.role & (roles.ARTICLE | roles.BODY) and block.prose_size)
