"""Asks trafilatura where the main content starts and ends. Its own text is not used, since it loses code and lists."""

import re

import trafilatura

from corpus_assets.extraction.html import roles
from corpus_assets.extraction.html.blocks import CODE, HEADINGS, Block
from corpus_assets.extraction.html.page import MainText, main_text
from corpus_assets.extraction.html.placement import LISTS, leave_out, outermost

_PROTECTED = roles.TITLE | roles.NOTE | roles.DISCUSSION | roles.COMMENTS
_TEXT_TAGS = ("p", "pre", "blockquote", "li", "dt", "dd", "table", "tbody", "tr", "td", "th", *LISTS, *HEADINGS)
_LEAST_LETTERS, _COMPARED_LETTERS = 15, 40
_LEAST_AGREEMENT = 0.15  # of our text. With less, trafilatura has found something else


def precise_text(html: str) -> MainText:
    return main_text(html, lambda page: _trim(page, trafilatura.extract(html) or ""))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _trim(page: Block, their_text: str) -> None:
    """Leave out the blocks that lie wholly before the first run that trafilatura has, or after the last."""
    their_letters = _letters(their_text)

    def is_theirs(leaf: Block) -> bool:
        letters = _letters(leaf.text)
        edges = letters[:_COMPARED_LETTERS], letters[-_COMPARED_LETTERS:]
        return len(letters) >= _LEAST_LETTERS and any(edge in their_letters for edge in edges)

    leaves = [block for block in page.walk() if block.text]
    agreed = [place for place, leaf in enumerate(leaves) if is_theirs(leaf)]
    if not agreed or sum(leaves[place].size for place in agreed) < _LEAST_AGREEMENT * page.size:
        return
    between = set(leaves[agreed[0] : agreed[-1] + 1])
    # The blocks that hold the first and the last paragraph. Whatever else the author put into them stays.
    holders = {_holder(leaves[place]) for place in (agreed[0], agreed[-1])}

    if page in holders:
        return

    def is_outside(block: Block) -> bool:
        return block.tag not in ("li", "dt", "dd") and not any(
            inner in between or inner.role & _PROTECTED or inner.tag in (CODE, "table") for inner in block.walk()
        )

    def is_further_part(block: Block) -> bool:
        return block.prose_size > block.size / 2 and bool(block.parent.role & (roles.ARTICLE | roles.BODY))

    found = outermost(page, lambda block: block in holders or block.role & _PROTECTED or is_outside(block))
    leave_out([block for block in found if is_outside(block) and not is_further_part(block)])


def _holder(leaf: Block) -> Block:
    block = leaf.parent
    while block.tag in _TEXT_TAGS:
        block = block.parent
    return block
