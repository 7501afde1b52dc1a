"""Renders a list of chat messages as one text."""

import json
import re
from typing import Any

from pydantic import field_validator

from corpus_assets.readers.fields import as_list
from corpus_assets.settings import Section, Text

# The names of a message's speaker and its words: OpenAI's, ShareGPT's and Gemini's.
MESSAGE_KEYS = (("role", "content"), ("from", "value"), ("role", "parts"))
_PLACEHOLDER = re.compile(r"\{(role|content)\}")
_PART_KEYS = ("text", "value", "content", "thinking", "refusal")
_MEDIA_PARTS = ("image", "audio", "video", "file", "document")


class Chat(Section):
    template: Text = "{role}: {content}"
    join: str = "\n"
    role: Text = "role"
    content: Text = "content"

    @field_validator("template")
    @classmethod
    def _shows_content(cls, template: str) -> str:
        if "{content}" not in template:
            raise ValueError("the template must contain {content}")
        return template


def message_keys(value: Any) -> tuple[str, str] | None:
    """The pair of `MESSAGE_KEYS` that `value` has, if it is a message."""
    return next((keys for keys in MESSAGE_KEYS if isinstance(value, dict) and set(keys) <= set(value)), None)


def render_chat(column: Any, chat: Chat, problems: dict[int, str]) -> list[str | None]:
    """A text for each row. A row that is not a list of messages, or such a list in JSON, is noted in `problems`."""
    texts: list[str | None] = []
    for row, messages in enumerate(as_list(column)):
        try:
            listed = json.loads(messages) if isinstance(messages, str) and messages else messages or []
            texts.append(chat.join.join(_message(message, chat) for message in listed))
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            texts.append(None)
            problems.setdefault(row, f"it is not a list of messages with {chat.role!r} and {chat.content!r}")
    return texts


def _message(message: dict[str, Any], chat: Chat) -> str:
    """Its reasoning, its content and each of its tool calls start a line."""
    role, content = chat.role, chat.content
    if (role, content) in MESSAGE_KEYS and (message.get(role) is None or content not in message):
        role, content = next(
            (keys for keys in MESSAGE_KEYS if message.get(keys[0]) and keys[1] in message), (role, content)
        )
    calls = message.get("tool_calls") or message.get("function_call") or []
    calls = json.loads(calls) if isinstance(calls, str) else calls
    words = message.get(content) if calls else message[content]
    lines = [
        message.get("reasoning_content"),
        _content(words),
        *map(_call, calls if isinstance(calls, list) else [calls]),
    ]
    parts = {"role": message[role], "content": "\n".join(filter(None, lines))}
    return _PLACEHOLDER.sub(lambda match: parts[match[1]], chat.template)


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
