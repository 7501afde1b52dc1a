"""Gives tools and their calls the shape that chat templates expect, and counts the calls that a template omits."""

from collections.abc import Callable
from typing import Any

from corpus_assets.readers.arrow_values import parsed_json
from corpus_assets.tokenizer.template_limits import RunawayTemplate

Message = dict[str, Any]

_CALL_ROLES = ("function_call", "tool_call")  # ShareGPT's calls are messages of their own
_CALL_PARTS = ("tool_use", "tool_call", "function_call")


class ParsedObject(dict[str, Any]):
    """Wraps a dict that was stored as JSON text. A template that prints it, or adds it to a string, gets that text."""

    def __init__(self, items: dict[str, Any], text: str) -> None:
        super().__init__(items)
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __add__(self, other: str) -> str:
        return self._text + other

    def __radd__(self, other: str) -> str:
        return other + self._text


def parsed_calls(calls: Any) -> list[Any]:
    """List a message's calls. The list, or each call, may be JSON text."""
    calls = parsed_json(calls) or []
    return list(map(parsed_json, calls if isinstance(calls, list) else [calls]))


def standard_calls(calls: Any) -> list[Any]:
    """List a message's calls, with their arguments as objects."""
    return [_with_object(call, "arguments") for call in parsed_calls(calls)]


def standard_tools(tools: Any) -> Any:
    """Parse a list of tools, in which each tool or its parameters may be JSON text too."""
    return [_with_object(parsed_json(tool), "parameters") for tool in tools] if isinstance(tools, list) else tools


def _with_object(item: Any, key: str) -> Any:
    """Return a tool or a tool call with the JSON text under `key` parsed, there or inside its `function`."""
    if not isinstance(item, dict):
        return item
    if isinstance(function := parsed_json(item.get("function")), dict):
        return item | {"function": _with_object(function, key)}
    if isinstance(text := item.get(key), str) and isinstance(value := parsed_json(text.strip() or "{}"), dict):
        return item | {key: ParsedObject(value, text)}
    return item


def count_omitted_calls(messages: list[Message], text: str, render: Callable[[list[Message]], str]) -> int:
    """Count the calls that `render` leaves out of `text`, which it made from `messages`.

    A tool's name may also stand in the list of tools, in another call or in a user's words. So the chat is rendered
    once more, with a name for each call that nothing else has.
    """
    names: dict[str, Any] = {}  # by stand-in

    def stand_in(name: Any) -> str:
        names[unique := f"probe{len(names)}of7c1e9"] = name
        return unique

    def renamed(call: Any) -> Any:
        if not isinstance(call, dict):
            return stand_in(call)
        if isinstance(call.get("function"), dict):
            return call | {"function": renamed(call["function"])}
        return call | {"name": stand_in(call.get("name"))}

    def with_stand_ins(message: Message) -> Message:
        edits: Message = {}
        if message.get("tool_calls"):
            edits["tool_calls"] = list(map(renamed, message["tool_calls"]))
        elif message.get("function_call"):
            edits["function_call"] = renamed(message["function_call"])
        if message["role"] in _CALL_ROLES:
            edits["content"] = stand_in(message.get("content"))
        elif isinstance(parts := message.get("content"), list):
            edits["content"] = [renamed(part) if _is_call(part) else part for part in parts]
        return message | edits

    probe = list(map(with_stand_ins, messages))
    if not names:
        return 0
    try:
        shown = render(probe)
    except RunawayTemplate:
        raise
    except Exception:  # the template looks each name up among the tools, so only the real ones can be sought
        return sum(str(name) not in text for name in names.values())
    return sum(unique not in shown for unique in names)


def _is_call(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _CALL_PARTS
