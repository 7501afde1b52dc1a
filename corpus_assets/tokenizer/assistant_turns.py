"""Finds the spans of a rendered chat that the assistant wrote: its turns, each with the marker that ends it.

A template's `{% generation %}` blocks say where they are. Without those, a turn is what the template writes for the
assistant's message, less the generation prompt that the model is given at inference.
"""

import os
import re
from functools import cache
from typing import Any

from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.spellings import QUOTE
from corpus_assets.tokenizer.template_limits import RunawayTemplate
from corpus_assets.tokenizer.template_trace import Span, Trace

SPANS_VERSION = 1  # raise it when the same chat gives other spans
# OpenAI's name, ShareGPT's and Gemini's, and the roles of the tool calls that are messages of their own.
ASSISTANT_ROLES = ("assistant", "gpt", "model", "function_call", "tool_call")

_Messages = list[dict[str, Any]]


class UnclearTurns(Exception):
    """The template renders a chat in a way that does not show where the assistant's turns are."""


def assistant_spans(format: ChatFormat, messages: _Messages, tools: Any, text: str) -> list[Span]:
    """Return the assistant's spans in `text`, which `format` rendered from `messages`, or raise `UnclearTurns`."""
    trace = format.trace(messages, tools)
    if trace.text == text and trace.generated:
        return disjoint(trace.generated)
    turns = [number for number, message in enumerate(messages) if message["role"] in ASSISTANT_ROLES]
    if trace.text == text and _shows_turns(trace, messages):
        spans = [_traced_turn(format, messages, tools, trace, number) for number in turns]
    elif len(shown := _shown(trace, messages)) < len(messages) and _rendered(format, shown, tools, False) == text:
        return assistant_spans(format, shown, tools, text)  # the template ignores the others, as some do tools' results
    else:
        spans = [_turn_by_prefixes(format, messages, tools, text, number) for number in turns]
    return disjoint([with_end_marker(text, span, format.markers) for span in spans if span[0] < span[1]])


def disjoint(spans: list[Span]) -> list[Span]:
    """Sort spans, join those that overlap, and leave out the empty ones."""
    joined: list[Span] = []
    for start, stop in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], stop)
        elif start < stop:
            joined.append((start, stop))
    return joined


def with_end_marker(text: str, turn: Span, markers: tuple[str, ...]) -> Span:
    """End a turn with the token that makes the model stop: its own last marker, or else the marker that follows it.

    Where neither exists and the text ends, that is the document's end token, and the span stops one past the text.
    """
    start, stop = turn
    trimmed = start + len(text[start:stop].rstrip())
    if _marker_before(text, trimmed, markers):
        return start, trimmed
    if stop == len(text):
        return start, stop + 1
    return start, stop + max((len(marker) for marker in markers if text.startswith(marker, stop)), default=0)


def _marker_before(text: str, at: int, markers: tuple[str, ...]) -> bool:
    return text.endswith(markers, 0, at) and not any(text.endswith(QUOTE + marker, 0, at) for marker in markers)


def _shows_turns(trace: Trace, messages: _Messages) -> bool:
    """Tell whether each message from the assistant's first on was written in its own round of a loop, in one piece."""
    first = next((n for n, message in enumerate(messages) if message["role"] in ASSISTANT_ROLES), len(messages))
    return all(
        len(trace.messages.get(number, ())) == 1
        for number in range(first, len(messages))
        if messages[number]["role"] != "system"  # many templates move those to the top
    )


def _shown(trace: Trace, messages: _Messages) -> _Messages:
    """Return the system's messages, and the others for which a round of a loop wrote something."""
    return [message for n, message in enumerate(messages) if n in trace.messages or message["role"] == "system"]


def _traced_turn(format: ChatFormat, messages: _Messages, tools: Any, trace: Trace, number: int) -> Span:
    ((start, stop),) = trace.messages[number]
    turn, role = trace.text[start:stop], messages[number]["role"]
    usual = _usual_prompt(format.template_for(tools), format.markers, tuple(format.variables.items()))
    prompts = [usual, usual.replace("assistant", role)]
    if not (usual and turn.startswith(tuple(prompts))) and number:
        # The prompt may depend on what came before, such as a tool's result.
        prompted = _rendered(format, messages[:number], tools, True) or ""
        in_place = prompted.startswith(trace.text[:start])
        prompts.append(prompted[start:] if in_place else _generation_prompt(format, messages[:number], tools))
    return start + max(_prompt_length(turn, prompt, format.markers) for prompt in prompts), stop


@cache
def _usual_prompt(template: str, markers: tuple[str, ...], variables: tuple[tuple[str, str], ...]) -> str:
    format = ChatFormat(markers=markers, template=template, variables=dict(variables))
    return _generation_prompt(format, [{"role": "user", "content": "Hello"}], None)


def _generation_prompt(format: ChatFormat, messages: _Messages, tools: Any) -> str:
    """Return what the template adds to these messages to make the model answer. It is empty if the template fails."""
    plain, prompted = (_rendered(format, messages, tools, prompt) or "" for prompt in (False, True))
    return prompted[_shared_length(plain, prompted, format.markers) :]


def _prompt_length(turn: str, prompt: str, markers: tuple[str, ...]) -> int:
    """Return the length of the turn's header: as much of the generation prompt as it has, after any whitespace."""
    indent, prompt = len(turn) - len(turn.lstrip()), prompt.lstrip()
    shared = _shared_length(turn[indent:], prompt, markers)
    return indent + shared if shared else 0


def _shared_length(text: str, prompt: str, markers: tuple[str, ...]) -> int:
    """Return the length of the start that both have. Unless that is all of one, it ends with a marker or a space.

    So a prompt that opens `<think>` takes nothing from an answer that begins with `<b>`.
    """
    shared = os.path.commonprefix([text, prompt])
    if len(shared) == min(len(text), len(prompt)):
        return len(shared)
    ends = [at + len(marker) for marker in markers if (at := shared.rfind(marker)) >= 0]
    last_word = re.match(r"\S*", shared[::-1])
    return max([len(shared) - (last_word.end() if last_word else 0), *ends])


def _turn_by_prefixes(format: ChatFormat, messages: _Messages, tools: Any, text: str, number: int) -> Span:
    """Find a turn by rendering the chat up to it and through it. This takes time quadratic in the number of turns."""
    before, prompted = (_rendered(format, messages[:number], tools, prompt) for prompt in (False, True))
    through = _rendered(format, messages[: number + 1], tools, False)
    if before is not None and prompted is not None and through is not None:
        start = _shared_length(text, prompted, format.markers)
        stop = _shared_length(text, through, format.markers)
        # Some templates close the whole chat with a marker, which the longer chat does not have there.
        if all(rest.strip() in ("", *format.markers) for rest in (before[start:], through[stop:])):
            return start, stop
    raise UnclearTurns(
        f"the tokenizer's chat template does not show where the assistant's message {number} lies; "
        "mark the assistant's text in it with {% generation %}"
    )


def _rendered(format: ChatFormat, messages: _Messages, tools: Any, prompt: bool) -> str | None:
    """Render a part of a chat, or return None if the template refuses it."""
    try:
        return format.render(messages, tools, prompt)
    except (MemoryError, RunawayTemplate):
        raise
    except Exception:  # a template can raise anything
        return None
