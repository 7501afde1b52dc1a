"""Tells how a block stands among the others, and finds blocks to leave out."""

from collections.abc import Callable

from corpus_assets.extraction.html import roles
from corpus_assets.extraction.html.blocks import HEADINGS, RUN, PageBlock
from corpus_assets.extraction.html.tables import is_data_table

LISTS = ("ul", "ol", "dl")
PARAGRAPH_SIZE, SHORT_ARTICLE_SIZE = 120, 300  # in bytes, as all sizes are
SHORT_TEXT_WEIGHT = 0.4
_NEIGHBOURS = 4  # on each side


def weight(block: PageBlock, short_text_weight: float = SHORT_TEXT_WEIGHT) -> float:
    """Return the block's size, in which links and short runs count for less than prose."""
    return block.prose_size + short_text_weight * (block.size - block.prose_size)


def kind_of(block: PageBlock) -> tuple[str, str]:
    """Return the tag and the first class, which the posts of a thread or the parts of an article share."""
    classes = (block.element.attr("class") or "").split(maxsplit=1)
    return block.tag, classes[0] if classes else ""


def is_paragraph(block: PageBlock) -> bool:
    """Tell a block that starts with a sentence of its own, whatever its tag."""
    first = block.children[0] if block.children else block
    return first.tag == RUN and first.prose_size > 0


def neighbours(block: PageBlock) -> list[PageBlock]:
    """Return the kept blocks among the few before and after this one."""
    near = block.parent.children[max(block.position - _NEIGHBOURS, 0) : block.position + _NEIGHBOURS + 1]
    return [sibling for sibling in near if sibling.kept and sibling is not block]


def is_in_running_text(block: PageBlock) -> bool:
    """Tell whether the block stands beside a heading or a paragraph."""
    return any(sibling.tag in HEADINGS or is_paragraph(sibling) for sibling in neighbours(block))


def is_in_section(block: PageBlock) -> bool:
    """Tell whether the block stands among paragraphs, in a list's item, or in a block that starts with a heading."""
    if block.parent.tag in ("li", "dd", "section"):
        return True
    first = block.parent.children[0]
    if first.roles_within & roles.HEADING and not first.link_size and first.size < PARAGRAPH_SIZE:
        return True
    return any(map(is_paragraph, neighbours(block)))


def outermost(page: PageBlock, is_wanted: Callable[[PageBlock], object], with_roles: int = 0) -> list[PageBlock]:
    """Return the kept blocks that are wanted and lie in no other such block, in the page's order.

    With `with_roles`, only blocks that have one of these flags are tried. A table of data is not entered, so that it
    stays or goes as one.
    """
    found, stack = [], page.children[::-1]
    while stack:
        block = stack.pop()
        if not block.kept or (with_roles and not block.roles_within & with_roles):
            continue
        if (not with_roles or block.role & with_roles) and is_wanted(block):
            found.append(block)
        elif block.tag != "table" or not is_data_table(block):
            stack += block.children[::-1]
    return found


def leave_out(blocks: list[PageBlock]) -> None:
    for block in blocks:
        block.leave_out()
