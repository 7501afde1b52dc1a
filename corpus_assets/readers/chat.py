"""Renders a list of chat messages as one text."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import pyarrow as pa
from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from corpus_assets.readers.arrow_values import parsed_json, text_values, unpadded_values
from corpus_assets.readers.chat_prompts import BadHistory, ChatAssembler, Prompt
from corpus_assets.readers.fields import as_list
from corpus_assets.readers.tool_calls import (
    Message,
    ParsedObject,
    count_omitted_calls,
    parsed_calls,
    standard_calls,
    standard_tools,
)
from corpus_assets.settings import Section, Text, without_defaults
from corpus_assets.tokenizer.assistant_turns import (
    ASSISTANT_ROLES,
    SPANS_VERSION,
    UnclearTurns,
    assistant_spans,
    disjoint,
    with_end_marker,
)
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.spellings import spellings_of
from corpus_assets.tokenizer.template_limits import RunawayTemplate
from corpus_assets.tokenizer.template_trace import Span

# The names of a message's speaker and its words: OpenAI's, ShareGPT's and Gemini's.
MESSAGE_KEYS = (("role", "content"), ("from", "value"), ("role", "parts"))
RENDERING_VERSION = 2  # raise it when the same chat gives another text
OWN_TEMPLATE = "tokenizer"
_DEFAULT_TEMPLATE = "{role}: {content}"
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_PLACEHOLDER = re.compile(r"\{(role|content)\}")
_PART_KEYS = ("text", "value", "content", "thinking", "refusal")
_MEDIA_PARTS = ("image", "audio", "video", "file", "document")


class Chat(Section):
    """Holds a source's `chat` settings, which say how a list of messages becomes one text."""

    template: Text = _DEFAULT_TEMPLATE
    """The format of one message, or `tokenizer` for the loaded tokenizer's chat template."""
    join: str = "\n"
    """The text between two messages."""
    role: Text = "role"
    """The key of a message's role; ShareGPT's `from` is recognized without it."""
    content: Text = "content"
    """The key of a message's content; ShareGPT's `value` is recognized without it."""
    tools: Text | None = None
    """The field with the tools that the tokenizer's template lists, as a list or as JSON."""
    prompt: Prompt | None = None
    """Other fields whose messages come before those of `text`."""
    loss: Literal["all", "assistant"] = "all"
    """The tokens to train on. With `assistant`, the release has a loss mask that keeps only the assistant's turns and
    the markers that end them.
    """

    @property
    def masks_loss(self) -> bool:
        return self.loss == "assistant"

    @property
    def version(self) -> int | list[int]:
        """Return the version of the code that reads chats with these settings."""
        return [RENDERING_VERSION, SPANS_VERSION] if self.masks_loss else RENDERING_VERSION

    @property
    def fields(self) -> list[str]:
        """List the fields that are read besides the source's `text`."""
        return [*filter(None, [self.tools]), *(self.prompt.fields if self.prompt else ())]

    @field_validator("template")
    @classmethod
    def _shows_content(cls, template: str) -> str:
        if "{content}" not in template and template != OWN_TEMPLATE:
            raise ValueError(f"the template must contain {{content}}, or be the word {OWN_TEMPLATE}")
        return template

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tools and self.template != OWN_TEMPLATE:
            raise ValueError(f"tools needs template: {OWN_TEMPLATE}; add that, or remove tools")
        if self.join != "\n" and self.template == OWN_TEMPLATE:
            raise ValueError("the tokenizer's template joins the messages itself; remove join")
        return self

    @model_serializer(mode="wrap")
    def _serialized(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return without_defaults(self, serialize(self), "loss")


def chat_settings(given: Any) -> Any:
    """Expand the shorthand `chat: tokenizer` to `chat: {template: tokenizer}`."""
    return {"template": OWN_TEMPLATE} if given == OWN_TEMPLATE else given


def message_keys(value: Any) -> tuple[str, str] | None:
    """Return the names of a chat message's role and content keys, or None if `value` is not a message."""
    return next((keys for keys in MESSAGE_KEYS if isinstance(value, dict) and set(keys) <= set(value)), None)


@dataclass
class OmittedCalls:
    """Counts the tool calls that the tokenizer's template did not show, and the chats that have them."""

    calls: int = 0
    chats: int = 0


def render_chat(
    column: Any,
    others: Mapping[str, Any],
    chat: Chat,
    format: ChatFormat | None,
    problems: dict[int, str],
    omitted: OmittedCalls,
    loss_spans: dict[int, list[Span]] | None = None,
) -> list[str | None]:
    """Render each row's messages as one text, and record in `problems` the rows that are not chats.

    `others` has a column for each of `chat.fields`. `loss_spans`, if given, gets the assistant's spans in each text.
    """
    quote = spellings_of(format.markers).quoted if format else lambda words: words
    assembler = chat.prompt and ChatAssembler(chat.prompt, (chat.role, chat.content), lambda m: _keys_in(m, chat))
    fields = {name: _values(other, None if name == chat.tools else chat) for name, other in others.items()}
    texts: list[str | None] = []
    for row, payload in enumerate(_values(column, chat)):
        record = {name: values[row] for name, values in fields.items()}
        try:
            messages = assembler.messages(payload, record) if assembler else _listed(payload)
            if format and format.template:
                standard = [_standard(message, chat) for message in messages]
                text, spans = _by_template(standard, record[chat.tools] if chat.tools else None, chat, format, omitted)
            else:
                parts = [_message(message, chat, quote) for message in messages]
                text = chat.join.join(header + rest for header, rest in parts)
                spans = _turns(text, messages, parts, chat, format) if chat.masks_loss else []
            if loss_spans is not None and text:
                if not spans:
                    raise _Refused("chat.loss is assistant, and it has no turn of the assistant")
                loss_spans[row] = spans
            texts.append(text)
        except (_Refused, BadHistory, UnclearTurns) as error:
            texts.append(None)
            problems.setdefault(row, str(error))
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            texts.append(None)
            problems.setdefault(row, f"it is not a list of messages with {chat.role!r} and {chat.content!r}")
    return texts


def _values(column: Any, chat: Chat | None) -> list[Any]:
    """Return a column's values as JSON Lines would give them: messages or text with `chat`, and tools without."""
    if isinstance(column, list | pa.DictionaryArray):
        return as_list(column)
    if chat is None:
        return unpadded_values(column)
    if chat.prompt and isinstance(column.type, pa.JsonType):  # words that happen to be JSON must stay as they are
        values = zip(as_list(column), text_values(column), strict=True)
        return [value if message_keys(value) else words for value, words in values]
    return unpadded_values(column, {chat.content, "content", "value"} - {"parts"})


def _listed(payload: Any) -> list[Any]:
    """List a record's messages. The list, or each message, may be JSON text."""
    messages = json.loads(payload) if isinstance(payload, str) and payload else payload or []
    return list(map(parsed_json, messages))


class _Refused(Exception):
    """The tokenizer's template raised an error, or the chat has nothing to train on."""


def _by_template(
    messages: list[Message], tools: Any, chat: Chat, format: ChatFormat, omitted: OmittedCalls
) -> tuple[str, list[Span]]:
    """Render a chat with the tokenizer's template. Return its text, and the assistant's spans if they are needed."""
    if not messages:
        return "", []
    quote = spellings_of(format.markers).quoted
    try:
        tools = _quoted(standard_tools(json.loads(tools) if isinstance(tools, str) and tools else tools), quote) or None
        messages = _quoted(messages, quote)
        text = format.render(messages, tools)
        spans = assistant_spans(format, messages, tools, text) if chat.masks_loss else []
    except (MemoryError, RunawayTemplate, UnclearTurns):
        raise
    except Exception as error:  # a template can raise anything
        raise _Refused(f"the tokenizer's chat template fails on it ({str(error)[:200]})") from None
    if count := count_omitted_calls(messages, text, lambda probe: format.render(probe, tools)):
        omitted.calls += count
        omitted.chats += 1
    return text, spans


def _quoted(value: Any, quote: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        items = {_quoted(key, quote): _quoted(item, quote) for key, item in value.items()}
        return ParsedObject(items, quote(str(value))) if isinstance(value, ParsedObject) else items
    if isinstance(value, list | tuple):
        return [_quoted(item, quote) for item in value]
    return quote(value) if isinstance(value, str) else value


def _standard(message: Message, chat: Chat) -> Message:
    """Return the message as templates expect it. As in `apply_chat_template`, a key that is null is left out."""
    role, content = _keys_in(message, chat)
    rest = {key: value for key, value in message.items() if value is not None and key not in (role, content)}
    if reasoning := next((rest[key] for key in _REASONING_KEYS if key in rest), None):
        rest = {"thinking": reasoning} | rest | {"reasoning_content": reasoning}
    if "tool_calls" in rest:
        rest["tool_calls"] = standard_calls(rest["tool_calls"])
    if rest.get("function_call"):
        (rest["function_call"],) = standard_calls(rest["function_call"])
    words = message.get(content) if "tool_calls" in rest or "function_call" in rest else message[content]
    speaker = _SHAREGPT_ROLES.get(message[role], message[role]) if role == "from" else message[role]
    return rest | {"role": speaker} | ({} if words is None else {"content": words})


def _keys_in(message: dict[str, Any], chat: Chat) -> tuple[str, str]:
    named = chat.role, chat.content
    if named not in MESSAGE_KEYS:
        return named
    spoken = [keys for keys in (named, *MESSAGE_KEYS) if message.get(keys[0]) is not None]
    return next((keys for keys in spoken if message.get(keys[1]) is not None), spoken[0] if spoken else named)


def _message(message: dict[str, Any], chat: Chat, quote: Callable[[str], str]) -> tuple[str, str]:
    """Render one message with the recipe's template. Return the header before its content, and the rest.

    Its reasoning, content and tool calls each start a line.
    """
    role, content = _keys_in(message, chat)
    calls = parsed_calls(message.get("tool_calls") or message.get("function_call"))
    words = message.get(content) if calls else message[content]
    lines = [message.get("reasoning_content"), _content(words), *map(_call, calls)]
    parts = {"role": message[role], "content": "\n".join(filter(None, lines))}
    template = _DEFAULT_TEMPLATE if chat.template == OWN_TEMPLATE else chat.template
    cut = template.index("{content}")
    header, rest = (
        _PLACEHOLDER.sub(lambda match: quote(parts[match[1]]), half) for half in (template[:cut], template[cut:])
    )
    return header, rest


def _turns(
    text: str, messages: list[Message], parts: list[tuple[str, str]], chat: Chat, format: ChatFormat | None
) -> list[Span]:
    """Return the assistant's spans in a text that joins `parts`, which the recipe's template made of `messages`."""
    spans, at = [], 0
    for message, (header, rest) in zip(messages, parts, strict=True):
        start, at = at + len(header), at + len(header) + len(rest) + len(chat.join)
        if message[_keys_in(message, chat)[0]] in ASSISTANT_ROLES:
            spans.append(with_end_marker(text, (start, min(at, len(text))), format.markers if format else ()))
    return disjoint(spans)


def _content(content: Any) -> str:
    """Flatten a message's content, which is text or a list of typed parts, to one string.

    Plain text parts are concatenated, any other part gets its own line, and media are left out.
    """
    if content is None or isinstance(content, str):
        return content or ""
    lines = [""]
    for part in content if isinstance(content, list) else [content]:
        part = {"text": part} if isinstance(part, str) else part
        kind = part.get("type") or "text"
        if any(medium in kind for medium in _MEDIA_PARTS):
            continue
        words = next((part[key] for key in _PART_KEYS if part.get(key) is not None), None)
        if words is not None and kind.endswith("text"):
            lines[-1] += _content(words)
        elif words is not None:
            lines += [_content(words), ""]
        elif part.get("name") or part.get("function"):
            lines += [_call(part), ""]
        elif rest := {key: value for key, value in part.items() if key != "type" and value is not None}:
            lines += [_as_json(rest), ""]
    return "\n".join(filter(None, lines))


def _call(call: dict[str, Any]) -> str:
    """Format a tool call as `name(arguments)`."""
    function = parsed_json(call.get("function")) or call
    arguments = next((function[key] for key in ("arguments", "input", "args", "parameters") if function.get(key)), "")
    return f"{function['name']}({arguments if isinstance(arguments, str) else _as_json(arguments)})"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
