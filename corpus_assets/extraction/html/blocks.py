"""Cuts a page into a tree of blocks. Its leaves are runs of inline text, which are kept or left out whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from turbohtml import Element, Text

from corpus_assets.extraction.html.display import BLOCK_TAGS, holds_blocks

RUN, CODE = "#run", "#code"  # the tags of leaves
LINE_BREAK = "\0"  # stands for `br` in a run. A parser never leaves this character in text
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_CODE_TAGS = frozenset(["pre", "listing", "xmp", "plaintext"])
_ENCLOSED = {"q": ("“", "”"), "del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~")}
_SCRIPT_MARKS = {"sup": "^", "sub": "_"}
_NEEDS_NO_MARK = re.compile(r"(\[[^\[\]]+\])+|[®™©℠]")  # a footnote's label, or a sign that is always raised
_SPACE = " \t\n\r\f" + LINE_BREAK
_EMOJI = re.compile(r"[#*0-9]?[\u00a9\u00ae\u200d-\u2bff\ufe0f\U0001f000-\U0001faff]+")


@dataclass(slots=True, eq=False)
class Block:
    """An element that starts a new line, or a leaf. Sizes are in UTF-8 bytes, which weigh scripts about alike."""

    tag: str
    element: Element  # a leaf has its parent's
    children: list["Block"] = field(default_factory=list)
    text: str = ""  # of a leaf. A run's white space is not yet collapsed
    size: int = 0
    link_size: int = 0
    button_size: int = 0
    kept: bool = True

    def walk(self) -> Iterator["Block"]:
        """Yield this block and the kept ones within it, in the page's order."""
        stack = [self]
        while stack:
            block = stack.pop()
            if block.kept:
                yield block
                stack += reversed(block.children)


def cut_into_blocks(root: Element) -> Block:
    page = Block("body", root)
    cutter = _Cutter(page)
    cutter.visit(root)
    cutter.end_run()
    return page


def _size(text: str) -> int:
    return len(" ".join(text.split()).encode())


class _Cutter:
    """Walks the elements in order, and gathers inline text until a block starts or ends."""

    def __init__(self, page: Block) -> None:
        self._block = page
        self._pieces: list[str] = []
        self._link_pieces: list[str] = []
        self._button_pieces: list[str] = []
        self._in_code = False

    def visit(self, parent: Element, also: list[str] | None = None) -> None:
        """Take in the children of `parent`. Within a link or a button, `also` is the list of such text."""
        pieces = self._pieces
        for node in parent.children:
            if type(node) is Text:
                pieces.append(node.data)
                if also is not None:
                    also.append(node.data)
            elif type(node) is not Element:
                continue
            elif (tag := node.tag) in BLOCK_TAGS or ("-" in tag and holds_blocks(node)):
                if self._in_code:
                    self._end_line()
                    self.visit(node)
                    self._end_line()
                    continue
                outer = self._start_block(tag, node)
                self.visit(node, also)
                self._end_block(outer)
            elif tag == "a":
                self.visit(node, self._link_pieces if node.attr("href") is not None else also)
            elif tag == "br":
                pieces.append("\n" if self._in_code else LINE_BREAK)
            elif tag == "img":
                if _EMOJI.fullmatch(alt := node.attr("alt") or ""):
                    pieces.append(alt)
            elif tag == "button":
                self.visit(node, self._button_pieces)
                if isinstance(following := node.next_sibling, Element) and following.tag == "button":
                    pieces.append(" ")
            elif (tag in _SCRIPT_MARKS or tag in _ENCLOSED) and not node.select_one(", ".join(BLOCK_TAGS)):
                start = len(pieces)
                self.visit(node, also)
                pieces[start:] = [_marked(node, "".join(pieces[start:]))]
            else:
                self.visit(node, also)

    def _start_block(self, tag: str, element: Element) -> Block:
        self.end_run()
        outer, self._block = self._block, Block(tag, element)
        self._in_code = tag in _CODE_TAGS
        return outer

    def _end_block(self, outer: Block) -> None:
        self.end_run()
        block, self._block, self._in_code = self._block, outer, False
        if block.size or block.tag in ("td", "th", "tr", "li"):  # these count even when they are empty
            self._add(block)

    def _end_line(self) -> None:
        if self._pieces and not self._pieces[-1].endswith("\n"):
            self._pieces.append("\n")

    def end_run(self) -> None:
        if not self._pieces:
            return
        text = "".join(self._pieces)
        if not text.isspace() and text.replace(LINE_BREAK, "").replace("\u200b", "").strip():
            leaf = Block(CODE if self._in_code else RUN, self._block.element, [], text, _size(text))
            if not self._in_code:
                leaf.link_size = _size(" ".join(self._link_pieces)) if self._link_pieces else 0
                leaf.button_size = _size(" ".join(self._button_pieces)) if self._button_pieces else 0
            self._add(leaf)
        self._pieces.clear()
        self._link_pieces.clear()
        self._button_pieces.clear()

    def _add(self, block: Block) -> None:
        parent = self._block
        parent.children.append(block)
        parent.size += block.size
        parent.link_size += block.link_size
        parent.button_size += block.button_size


def _marked(element: Element, text: str) -> str:
    """Put the marks of a raised, lowered, quoted or struck element around its text, inside any white space."""
    if not (core := text.strip(_SPACE)).strip():
        return text
    if element.tag in _ENCLOSED:
        opening, closing = _ENCLOSED[element.tag]
    elif element.tag == "sup" and _NEEDS_NO_MARK.fullmatch(core):
        return text
    elif _ends_plainly(core, text[-1] if text[-1] in _SPACE else _next_character(element)):
        opening, closing = _SCRIPT_MARKS[element.tag], ""
    else:
        opening, closing = _SCRIPT_MARKS[element.tag] + "(", ")"
    return text.replace(core, f"{opening}{core}{closing}", 1)


def _ends_plainly(script: str, following: str) -> bool:
    """Tell whether a reader sees where `script` ends without brackets: `H_2O` and `10^-3`, but `x_(i)y`."""
    if script.lstrip("+-−").isdigit():
        return not following.isdigit()
    return (len(script) == 1 or script.isalnum()) and not following.isalnum()


def _next_character(element: Element) -> str:
    for node in element.following:
        if isinstance(node, Text) and node.data:
            return node.data[0]
        if isinstance(node, Element) and (node.tag in BLOCK_TAGS or node.tag in ("br", *_SCRIPT_MARKS)):
            break
    return ""
