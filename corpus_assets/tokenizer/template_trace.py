"""Makes a chat template mark, in the text that it renders, its `{% generation %}` blocks and each message's part."""

import re
import secrets
from collections import defaultdict
from typing import Any, NamedTuple

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

GENERATION_METHOD = "as_it_is"  # the method of the extension that a `{% generation %}` block calls
MARK_MESSAGE = "_mark_message"  # the name under which a traced template finds `MessageMarks`

_TAG = f"\ufdd1{secrets.token_hex(8)}"  # no chat can spell it
_MARK = re.compile(f"{_TAG}(.*?);")
_OPEN, _CLOSE, _OTHER = "(", ")", ""

Span = tuple[int, int]  # a range of a text's characters


class Trace(NamedTuple):
    """A rendered chat, and where its parts came from."""

    text: str
    generated: list[Span]  # by the `{% generation %}` blocks
    messages: dict[int, list[Span]]  # by a message's number, what the template's loops wrote for it

    @classmethod
    def of(cls, marked: str) -> "Trace":
        """Take the marks out of what a traced template rendered."""
        parts = _MARK.split(marked)
        generated, messages, opened = list[Span](), defaultdict[int, list[Span]](list), list[int]()
        at, message = len(parts[0]), _OTHER
        for mark, text in zip(parts[1::2], parts[2::2], strict=True):
            if mark == _OPEN:
                opened.append(at)
            elif mark == _CLOSE:
                generated.append((opened.pop() if opened else at, at))
            else:
                message = mark
            if message and text:
                messages[int(message)].append((at, at + len(text)))
            at += len(text)
        return cls("".join(parts[::2]), generated, dict(messages))


class MessageMarks:
    """Gives the mark for an item of a template's loop: the item's number if it is one of these messages."""

    def __init__(self, messages: list[Any]) -> None:
        self._numbers = {id(message): number for number, message in enumerate(messages)}

    def __call__(self, item: Any) -> str:
        return f"{_TAG}{self._numbers.get(id(item), _OTHER)};"


def traced(template: nodes.Template) -> nodes.Template:
    """Rewrite a template to mark its `{% generation %}` blocks or, if it has none, the rounds of its outer loops."""
    generates = any(map(_is_generation, template.find_all(nodes.CallBlock)))
    (_GenerationMarker() if generates else _LoopMarker()).visit(template)
    return template.set_lineno(1)  # type: ignore[return-value]


def _is_generation(block: nodes.CallBlock) -> bool:
    return isinstance(block.call.node, nodes.ExtensionAttribute) and block.call.node.name == GENERATION_METHOD


def _mark(kind: str) -> nodes.Output:
    return nodes.Output([nodes.TemplateData(f"{_TAG}{kind};")])


class _GenerationMarker(NodeTransformer):
    def visit_CallBlock(self, block: nodes.CallBlock) -> Any:
        self.generic_visit(block)
        return [_mark(_OPEN), block, _mark(_CLOSE)] if _is_generation(block) else block


class _LoopMarker(NodeTransformer):
    def visit_For(self, loop: nodes.For) -> Any:
        if isinstance(loop.target, nodes.Name):
            item = nodes.Name(loop.target.name, "load")
            loop.body.insert(0, nodes.Output([nodes.Call(nodes.Name(MARK_MESSAGE, "load"), [item], [], None, None)]))
        return [loop, _mark(_OTHER)]

    def visit_Macro(self, macro: nodes.Macro) -> nodes.Macro:
        return macro  # what a macro writes belongs to the round that calls it
