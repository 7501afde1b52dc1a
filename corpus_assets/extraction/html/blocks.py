"""Cuts a page into a tree of blocks. Its leaves are runs of inline text, which are kept or left out whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from turbohtml import Element, Text

from corpus_assets.extraction.html.roles import FURNITURE, role_of
from corpus_assets.extraction.html.tags import BLOCK_TAGS, holds_blocks
from corpus_assets.extraction.marks import marked_script

RUN, CODE = "#run", "#code"  # the tags of leaves
LINE_BREAK = "\0"  # stands for `br` in a run. A parser never leaves this character in text
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_CODE_TAGS = frozenset(["pre", "listing", "xmp", "plaintext"])
_ENCLOSED = {"q": ("“", "”"), "del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~")}
_SCRIPT_MARKS = {"sup": "^", "sub": "_"}
_SPECIAL_INLINE = frozenset(["br", "button", *_SCRIPT_MARKS, *_ENCLOSED])
_COUNTED_WHEN_EMPTY = ("td", "th", "tr", "li")
_VISIBLE = re.compile(rf"[^\s{LINE_BREAK}\u200b\ufeff]")
_SENTENCE_SIZE = 42
_SPACE = " \t\n\r\f" + LINE_BREAK
_SPACE_BYTES = _SPACE.encode()


@dataclass(slots=True, eq=False)
class PageBlock:
    """An element that starts a new line, or a leaf. Sizes are those of `text_size`, whose bytes weigh scripts alike."""

    tag: str
    element: Element  # a leaf has its parent's
    children: list["PageBlock"]
    text: str = ""  # of a leaf. A run's white space is not yet collapsed
    size: int = 0
    link_size: int = 0
    button_size: int = 0
    prose_size: int = 0  # of the text outside links, in code and in runs that are long enough for a sentence
    role: int = 0  # flags from `roles`
    roles_within: int = 0  # the same of the block and all that it holds
    kept: bool = True
    position: int = 0  # among its parent's children
    parent: "PageBlock" = field(init=False, repr=False)  # the page is its own

    def leave_out(self) -> None:
        """Mark the block as not kept, and take its sizes off those of the blocks around it."""
        self.kept, outer = False, self
        while outer is not outer.parent:
            outer = outer.parent
            outer.size -= self.size
            outer.link_size -= self.link_size
            outer.button_size -= self.button_size
            outer.prose_size -= self.prose_size

    def walk(self) -> Iterator["PageBlock"]:
        """Yield this block and the kept ones within it, in the page's order."""
        stack = [self]
        while stack:
            block = stack.pop()
            if block.kept:
                yield block
                stack += reversed(block.children)


def cut_into_blocks(root: Element, is_passed_over: Callable[[Element], bool] = lambda _: False) -> PageBlock:
    """Return the page's block. `is_passed_over` is asked of each element that is named as furniture."""
    cutter = _Cutter(root, is_passed_over)
    cutter.visit(root)
    cutter.end_run()
    page = _block_of("body", root, 0, cutter.blocks)
    page.parent = page
    return page


def _block_of(tag: str, element: Element, role: int, children: list[PageBlock]) -> PageBlock:
    if len(children) == 1:  # most blocks only wrap another
        child = children[0]
        if tag == child.tag == "div" and not (role or child.role):
            child.element = element
            return child
        sizes = child.size, child.link_size, child.button_size, child.prose_size
        child.parent = PageBlock(tag, element, children, "", *sizes, role, role | child.roles_within)
        return child.parent
    block = PageBlock(tag, element, children, "", 0, 0, 0, 0, role, role)
    for position, child in enumerate(children):
        child.parent, child.position = block, position
        block.size += child.size
        block.link_size += child.link_size
        block.button_size += child.button_size
        block.prose_size += child.prose_size
        block.roles_within |= child.roles_within
    return block


def text_size(text: str) -> int:
    """Count the UTF-8 bytes that are not white space."""
    return len(text.encode().translate(None, _SPACE_BYTES))


class _Cutter:
    """Walks the elements in order, and gathers inline text until a block starts or ends."""

    def __init__(self, root: Element, is_passed_over: Callable[[Element], bool]) -> None:
        self._is_passed_over = is_passed_over
        self.blocks: list[PageBlock] = []  # the children so far of the block that is open
        self._element, self._tag = root, "body"  # of that block
        self._pieces: list[str] = []
        self._link_pieces: list[str] = []
        self._button_pieces: list[str] = []

    def visit(self, parent: Element, also: list[str] | None = None) -> None:
        """Take in the children of `parent`. Within a link or a button, `also` is the list of such text."""
        pieces, in_code = self._pieces, self._tag in _CODE_TAGS
        for node in parent:
            if type(node) is Text:
                text = node.data
                if pieces or in_code or text.strip(_SPACE):
                    pieces.append(text)
                    if also is not None:
                        also.append(text)
            elif type(node) is not Element:
                continue
            elif (tag := node.tag) in BLOCK_TAGS or ("-" in tag and holds_blocks(node)):
                if in_code:
                    self._visit_line(node)
                    continue
                if pieces:
                    self.end_run()
                role = role_of(tag, node)
                if role & FURNITURE and tag not in _COUNTED_WHEN_EMPTY and self._is_passed_over(node):
                    continue
                outer = self.blocks, self._element, self._tag
                children = self.blocks = []
                self._element, self._tag = node, tag
                self.visit(node, also)
                if pieces:
                    self.end_run()
                self.blocks, self._element, self._tag = outer
                if children or tag in _COUNTED_WHEN_EMPTY:
                    self.blocks.append(_block_of(tag, node, role, children))
            elif tag == "a":
                target = node.attr("href")
                is_link = target is not None and not (self._tag in HEADINGS and target.startswith("#"))
                self.visit(node, self._link_pieces if is_link else also)
            elif tag in _SPECIAL_INLINE:
                self._visit_special(node, also)
            else:
                self.visit(node, also)

    def _visit_line(self, element: Element) -> None:
        """Take in a block within code, which highlighters make of each line."""
        if element.tag in ("table", "tbody", "tr", "ol", "ul"):  # the white space between their parts is no code
            for part in element:
                if isinstance(part, Element):
                    self._visit_line(part)
            return
        self._end_line()
        self.visit(element)
        is_line = element.tag == "li" or "line" in (element.attr("class") or "")
        if is_line and not element.text and not element.select_one("br"):
            self._pieces.append("\n")
        self._end_line()
        if is_line and isinstance(following := element.next_sibling, Text) and following.data.isspace():
            following.data = "\n" * (following.data.count("\n") - 1)  # the line has ended already

    def _end_line(self) -> None:
        if not next(filter(None, reversed(self._pieces)), "\n").endswith("\n"):
            self._pieces.append("\n")

    def _visit_special(self, element: Element, also: list[str] | None) -> None:
        pieces, tag = self._pieces, element.tag
        if tag == "br":
            pieces.append("\n" if self._tag in _CODE_TAGS else LINE_BREAK)
        elif tag == "button":
            if pieces and pieces[-1][-1:].isascii() and pieces[-1][-1:].isalnum():  # a button's border parts words
                pieces.append(" ")
            self.visit(element, self._button_pieces)
            if isinstance(following := element.next_sibling, Element) and following.tag == "button":
                pieces.append(" ")
        elif holds_blocks(element):
            self.visit(element, also)
        else:
            start = len(pieces)
            self.visit(element, also)
            pieces[start:] = [_marked(element, "".join(pieces[start:]))]

    def end_run(self) -> None:
        text = "".join(self._pieces)
        if _VISIBLE.search(text):
            size = text_size(text)
            if self._tag in _CODE_TAGS:
                self.blocks.append(PageBlock(CODE, self._element, [], text, size, prose_size=size))
            else:
                link_size = text_size("".join(self._link_pieces)) if self._link_pieces else 0
                button_size = text_size("".join(self._button_pieces)) if self._button_pieces else 0
                plain_size = size - link_size - button_size
                prose_size = plain_size if plain_size >= _SENTENCE_SIZE and plain_size >= link_size else 0
                sizes = size, link_size, button_size, prose_size
                self.blocks.append(PageBlock(RUN, self._element, [], text, *sizes))
        self._pieces.clear()
        self._link_pieces.clear()
        self._button_pieces.clear()


def _marked(element: Element, text: str) -> str:
    """Put the marks of a raised, lowered, quoted or struck element around its text, inside any white space."""
    if not (core := text.strip(_SPACE)).strip():
        return text
    if element.tag in _ENCLOSED:
        return text.replace(core, core.join(_ENCLOSED[element.tag]), 1)
    next_character = _next_character(element) if text.endswith(core) else " "
    return text.replace(core, marked_script(_SCRIPT_MARKS[element.tag], core, next_character), 1)


def _next_character(element: Element) -> str:
    for node in element.following:
        if isinstance(node, Text) and node.data:
            return node.data[0]
        if isinstance(node, Element) and (node.tag in BLOCK_TAGS or node.tag in ("br", *_SCRIPT_MARKS)):
            break
    return ""
