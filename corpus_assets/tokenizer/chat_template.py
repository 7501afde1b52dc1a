"""A model's own chat template is rendered here in Jinja's sandbox, as `apply_chat_template` does it."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.info import Info
from corpus_assets.tokenizer.companions import TOOL_USE, chat_template, named_tokens, split_pins
from corpus_assets.tokenizer.template_limits import LimitedEnvironment, render_limited
from corpus_assets.tokenizer.template_trace import GENERATION_METHOD, MARK_MESSAGE, MessageMarks, Trace, traced
from corpus_assets.tokenizer.vocabulary import Vocabulary

_TODAY = datetime(2024, 7, 26)  # builds must repeat, so a template gets the date that Llama 3's defaults to


class ChatFormat(Info):
    """The chat template and the special tokens that a chat source takes from the tokenizer."""

    markers: tuple[str, ...]  # the tokens whose spelling in the template is a control id
    template: str | None = None  # None where the recipe gives its own
    tool_template: str | None = None  # for chats with tools, if the tokenizer has a separate template for them
    variables: dict[str, str] = {}  # the named tokens that the template uses, such as bos_token

    def template_for(self, tools: Any) -> str:
        """Return the template that renders a chat with these tools, or with None for no tools."""
        return (tools is not None and self.tool_template) or self.template or ""

    def render(self, messages: list[Any], tools: Any, generation_prompt: bool = False) -> str:
        """Render a chat as text. Any exception that the template raises is passed on."""
        return render_limited(_compiled(self.template_for(tools)), self._given(messages, tools, generation_prompt))

    def trace(self, messages: list[Any], tools: Any) -> Trace:
        """Render a chat, and find which part of the template or which message gave each part of the text."""
        given = self._given(messages, tools, False) | {MARK_MESSAGE: MessageMarks(messages)}
        return Trace.of(render_limited(_compiled(self.template_for(tools), with_marks=True), given))

    def _given(self, messages: list[Any], tools: Any, generation_prompt: bool) -> dict[str, Any]:
        given = {"messages": messages, "tools": tools, "documents": None, "add_generation_prompt": generation_prompt}
        return self.variables | given


def own_chat_format(vocabulary: Vocabulary, owner: str) -> ChatFormat:
    """Return the chat format of the tokenizer's own template, for the source that `owner` names.

    Raise CorpusError if the tokenizer has no chat template, or one that is not valid Jinja.
    """
    if not (template := chat_template(vocabulary.companions)):
        raise CorpusError(
            f"chat of {owner}: the tokenizer has no chat template; load a chat model's, or give chat a template"
        )
    try:
        _compiled(template)
    except (jinja2.TemplateError, RecursionError, SyntaxError) as error:
        raise CorpusError(f"chat of {owner}: the tokenizer's chat template is damaged ({error}); correct it") from None
    markers = tuple(token["content"] for token in vocabulary.added_tokens if token["special"])
    pins, template = split_pins(template)
    tool_pins, for_tools = split_pins(chat_template(vocabulary.companions, TOOL_USE) or "")
    tokens = named_tokens(vocabulary.companions) | vocabulary.roles | tool_pins | pins
    used = {name: token for name, token in tokens.items() if name in template + for_tools}
    return ChatFormat(markers=markers, template=template, tool_template=for_tools or None, variables=used)


class _Generation(Extension):
    """`{% generation %}` marks what the assistant says, and changes no text."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method(GENERATION_METHOD), [], [], body).set_lineno(line)

    def as_it_is(self, caller: Callable[[], str]) -> str:
        return caller()


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Serialize a value for a template's `tojson`. Jinja's own filter would sort keys and escape HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


@cache
def _compiled(template: str, with_marks: bool = False) -> jinja2.Template:
    environment = LimitedEnvironment(
        {"tojson": _to_json}, trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"]
    )
    parsed, functions = environment.parse(template), {"raise_exception": _refuse, "strftime_now": _TODAY.strftime}
    return environment.limited_template(traced(parsed) if with_marks else parsed, functions)
