"""Renders a list of chat messages as one text."""

import json
import re
from collections.abc import Callable
from typing import Any, Self

from pydantic import field_validator, model_validator

from corpus_assets.readers.fields import as_list
from corpus_assets.settings import Section, Text
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.spellings import spellings_of

# The names of a message's speaker and its words: OpenAI's, ShareGPT's and Gemini's.
MESSAGE_KEYS = (("role", "content"), ("from", "value"), ("role", "parts"))
OWN_TEMPLATE = "tokenizer"
_DEFAULT_TEMPLATE = "{role}: {content}"
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_PLACEHOLDER = re.compile(r"\{(role|content)\}")
_PART_KEYS = ("text", "value", "content", "thinking", "refusal")
_MEDIA_PARTS = ("image", "audio", "video", "file", "document")


class Chat(Section):
    template: Text = _DEFAULT_TEMPLATE
    join: str = "\n"
    role: Text = "role"
    content: Text = "content"
    tools: Text | None = None  # the field with the tools that the tokenizer's template lists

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


def chat_settings(given: Any) -> Any:
    """Lets `chat: tokenizer` stand for `chat: {template: tokenizer}`."""
    return {"template": OWN_TEMPLATE} if given == OWN_TEMPLATE else given


def message_keys(value: Any) -> tuple[str, str] | None:
    """The pair of `MESSAGE_KEYS` that `value` has, if it is a message."""
    return next((keys for keys in MESSAGE_KEYS if isinstance(value, dict) and set(keys) <= set(value)), None)


def render_chat(
    column: Any, tools: Any, chat: Chat, format: ChatFormat | None, problems: dict[int, str]
) -> list[str | None]:
    """A text for each row. A row that is not a list of messages, or such a list in JSON, is noted in `problems`."""
    quote = spellings_of(format.markers).quoted if format else lambda words: words
    texts: list[str | None] = []
    for row, (messages, own_tools) in enumerate(zip(as_list(column), as_list(tools), strict=True)):
        try:
            listed = json.loads(messages) if isinstance(messages, str) and messages else messages or []
            if format and format.template:
                texts.append(_by_template([_standard(one, chat) for one in listed], own_tools, format))
            else:
                texts.append(chat.join.join(_message(message, chat, quote) for message in listed))
        except _Refused as error:
            texts.append(None)
            problems.setdefault(row, f"the tokenizer's chat template fails on it ({str(error)[:200]})")
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            texts.append(None)
            problems.setdefault(row, f"it is not a list of messages with {chat.role!r} and {chat.content!r}")
    return texts


class _Refused(Exception):
    """The tokenizer's template raised an error."""


def _by_template(messages: list[dict[str, Any]], tools: Any, format: ChatFormat) -> str:
    quote = spellings_of(format.markers).quoted
    try:
        tools = json.loads(tools) if isinstance(tools, str) and tools else tools
        return format.render(_quoted(messages, quote), _quoted(tools, quote) or None) if messages else ""
    except MemoryError:
        raise
    except Exception as error:  # a template can raise anything
        raise _Refused(error) from None


def _quoted(value: Any, quote: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_quoted(key, quote): _quoted(item, quote) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_quoted(item, quote) for item in value]
    return quote(value) if isinstance(value, str) else value


def _standard(message: dict[str, Any], chat: Chat) -> dict[str, Any]:
    """The message as templates expect it. A null is a key that only other rows of the table have."""
    role, content = _keys_in(message, chat)
    rest = {key: value for key, value in message.items() if value is not None and key not in (role, content)}
    if reasoning := next((rest[key] for key in _REASONING_KEYS if key in rest), None):
        rest = {"thinking": reasoning} | rest | {"reasoning_content": reasoning}
    words = message.get(content) if "tool_calls" in rest else message[content]
    speaker = _SHAREGPT_ROLES.get(message[role], message[role]) if role == "from" else message[role]
    return rest | {"role": speaker, "content": words}


def _keys_in(message: dict[str, Any], chat: Chat) -> tuple[str, str]:
    named = chat.role, chat.content
    if named not in MESSAGE_KEYS:
        return named
    spoken = [keys for keys in (named, *MESSAGE_KEYS) if message.get(keys[0]) is not None]
    return next((keys for keys in spoken if message.get(keys[1]) is not None), spoken[0] if spoken else named)


def _message(message: dict[str, Any], chat: Chat, quote: Callable[[str], str]) -> str:
    """Its reasoning, its content and each of its tool calls start a line."""
    role, content = _keys_in(message, chat)
    calls = message.get("tool_calls") or message.get("function_call") or []
    calls = json.loads(calls) if isinstance(calls, str) else calls
    words = message.get(content) if calls else message[content]
    lines = [
        message.get("reasoning_content"),
        _content(words),
        *map(_call, calls if isinstance(calls, list) else [calls]),
    ]
    parts = {"role": message[role], "content": "\n".join(filter(None, lines))}
    template = _DEFAULT_TEMPLATE if chat.template == OWN_TEMPLATE else chat.template
    return _PLACEHOLDER.sub(lambda match: quote(parts[match[1]]), template)


def _content(content: Any) -> str:
    """Text, or a list of typed parts. Parts of plain text run on, any other has a line, and media are left out."""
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
    """A tool call as `name(arguments)`."""
    function = call.get("function") or call
    arguments = next((function[key] for key in ("arguments", "input", "args", "parameters") if function.get(key)), "")
    return f"{function['name']}({arguments if isinstance(arguments, str) else _as_json(arguments)})"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
