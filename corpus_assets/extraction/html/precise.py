"""Asks trafilatura where the main content starts and ends. Its own text is not used, since it loses code and lists."""

import re
from collections import Counter

import trafilatura

from corpus_assets.extraction.html import roles
from corpus_assets.extraction.html.blocks import CODE, HEADINGS, RUN, PageBlock
from corpus_assets.extraction.html.page import MainText, main_text
from corpus_assets.extraction.html.placement import LISTS, kind_of, leave_out, outermost

_PROTECTED = roles.TITLE | roles.NOTE
_TEXT_TAGS = (RUN, "p", "pre", "blockquote", "li", "dt", "dd", "table", "tbody", "tr", "td", "th", *LISTS, *HEADINGS)
_COMPARED_LETTERS = 40
_LEAST_AGREEMENT = 0.15  # of our text. With less, trafilatura has found something else


def precise_text(html: str) -> MainText:
    return main_text(html, lambda page: _trim(page, _letters(trafilatura.extract(html) or "")))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _trim(page: PageBlock, their_letters: str) -> None:
    """Leave out what lies before trafilatura's first sentence or after its last, but for more of the same passage."""

    def is_theirs(leaf: PageBlock) -> bool:
        letters = _letters(leaf.text)
        return letters[:_COMPARED_LETTERS] in their_letters or letters[-_COMPARED_LETTERS:] in their_letters

    leaves = [block for block in page.walk() if block.text]
    agreed = [place for place, leaf in enumerate(leaves) if leaf.prose_size and is_theirs(leaf)]
    if sum(leaves[place].size for place in agreed) <= _LEAST_AGREEMENT * page.size or _is_thread(page):
        return
    between = set(leaves[agreed[0] : agreed[-1] + 1])
    passages = {_passage_of(leaves[place]) for place in agreed}
    around = {block for passage in passages for block in (passage, passage.parent, passage.parent.parent)}
    post_kinds = {kind for kind, count in Counter(map(kind_of, around)).items() if count > 1 and kind[1]}

    def stays(block: PageBlock) -> bool:
        return bool(block.role & _PROTECTED) or (block.parent in passages and block.tag in _TEXT_TAGS)

    def is_outside(block: PageBlock) -> bool:
        return block.tag not in ("li", "dt", "dd") and not any(
            inner in between or inner.role & _PROTECTED or inner.tag in (CODE, "table") for inner in block.walk()
        )

    def is_further_part(block: PageBlock) -> bool:
        is_in_article = block.parent in passages or block.parent.role & (roles.ARTICLE | roles.BODY)
        if block.roles_within & roles.PANEL or kind_of(block) in post_kinds:
            return True
        return bool(is_in_article) and block.link_size < block.size / 10 and block.tag != RUN

    found = outermost(page, lambda block: stays(block) or is_outside(block))
    leave_out([block for block in found if not stays(block) and not is_further_part(block)])


def _is_thread(page: PageBlock) -> bool:
    """Tell a page that is mostly comments, or has a question. trafilatura often misses posts."""
    posts = outermost(page, lambda block: True, roles.COMMENTS | roles.DISCUSSION)
    return sum(block.prose_size for block in posts) > page.prose_size / 2


def _passage_of(leaf: PageBlock) -> PageBlock:
    """Return the block in which the leaf's paragraph, list or table stands."""
    block = leaf.parent
    while block.tag in _TEXT_TAGS:
        block = block.parent
    return block
