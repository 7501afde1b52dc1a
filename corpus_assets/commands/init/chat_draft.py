"""Recognizes chats among a file's fields: lists of messages, instructions with their answers, and preference data."""

import contextlib
import json
from typing import Any

from corpus_assets.commands.init.file_samples import Values
from corpus_assets.readers.chat import MESSAGE_KEYS, message_keys

# The usual names of fields, the likeliest first.
_SYSTEM_NAMES = ("system", "system_prompt", "system_message")
_QUESTION_NAMES = ("instruction", "prompt", "question", "query", "input")
_MATERIAL_NAMES = ("input", "context")  # what a question is about
_CHOSEN_NAMES = ("chosen", "chosen_response", "response_chosen")
_ANSWER_NAMES = (*_CHOSEN_NAMES, "output", "response", "completion", "answer")
_ANSWERING_ROLES = ("assistant", "gpt", "model")

Keys = tuple[str, str]  # the names of a message's role and content keys


def message_fields(values: Values) -> dict[str, Keys]:
    """Find the fields that hold lists of messages."""
    return {name: keys for name, samples in values.items() if (keys := _chat_keys(samples[0]))}


def is_rejected(name: str) -> bool:
    """Tell whether a field's name marks the rejected answers of preference data."""
    return "rejected" in name.lower()


def conversation_keys(field: str, keys: Keys, values: Values) -> dict[str, Any]:
    """Draft a source for a field that holds whole conversations."""
    system = _named(values, _SYSTEM_NAMES)
    return _source_keys(field, keys, {"system": system})


def exchange_keys(values: Values, longest: int) -> dict[str, Any]:
    """Draft the source settings for an answer whose prompt is in other fields, or return {} if there is none.

    `longest` is the size of the longest text field. An exchange that is shorter is taken for metadata about it.
    """
    chats = message_fields(values)
    answer, keys = _answer_field(values, chats)
    question = _named(values, _QUESTION_NAMES)
    if not answer:
        return {}
    others = [name for name in chats if name not in (answer, question) and not is_rejected(name)]
    history = _named(values, ("history",)) or next((name for name in others if _awaits_answer(values[name][0])), None)
    if set(others) - {history} and answer.lower() not in _CHOSEN_NAMES:
        return {}  # another field has the whole conversation
    if not (question or history):
        return conversation_keys(answer, keys, values) if keys and answer in chats else {}
    if question and _starts_with(values[answer], values[question]):
        return {"text": answer}
    user = [question] if question else []
    if question and question not in chats:
        materials = (_named(values, (name,)) for name in _MATERIAL_NAMES)
        user += [name for name in materials if name and name != question and isinstance(values[name][0], str)]
    system = _named(values, _SYSTEM_NAMES)
    used = filter(None, [system, history, *user, answer])
    if sum(len(str(value)) for name in used for value in values[name]) < longest:
        return {}
    keys = keys or chats.get(question or "") or chats.get(history or "")
    return _source_keys(
        answer, keys, {"system": system, "history": history, "user": user[0] if len(user) == 1 else user}
    )


def _source_keys(field: str, keys: Keys | None, prompt: dict[str, Any]) -> dict[str, Any]:
    chat: dict[str, Any] = {"role": keys[0], "content": keys[1]} if keys else {}
    if prompt := {part: names for part, names in prompt.items() if names}:
        chat["prompt"] = prompt
    return {"text": field, "chat": chat}


def _answer_field(values: Values, chats: dict[str, Keys]) -> tuple[str | None, Keys | None]:
    """Find the field with the answers, and its message keys. A single message is sampled as two nested fields."""
    for name in _ANSWER_NAMES:
        if (field := _named(values, (name,))) and (field in chats or isinstance(values[field][0], str)):
            return field, chats.get(field)
        for role, content in MESSAGE_KEYS:
            if f"{name}.{role}" in values and f"{name}.{content}" in values and name not in values:
                return f"{name}.{content}", (role, content)
        if field and (keys := message_keys(values[field][0])):
            return field, keys
    return None, None


def _named(values: Values, names: tuple[str, ...]) -> str | None:
    """Return the sampled field that matches the earliest of `names`, ignoring case."""
    by_name = {field.lower(): field for field in reversed(values)}
    return next((by_name[name] for name in names if name in by_name), None)


def _starts_with(answers: list[Any], questions: list[Any]) -> bool:
    """Tell whether each answer is a whole transcript, which repeats its question and goes on."""
    return all(
        isinstance(answer, str) and isinstance(question, str) and answer.startswith(question)
        for answer, question in zip(answers, questions, strict=False)
    )


def _awaits_answer(messages: Any) -> bool:
    keys = message_keys(messages[-1]) if isinstance(messages, list) else None
    return bool(keys and messages[-1][keys[0]] not in _ANSWERING_ROLES)


def _chat_keys(value: Any) -> Keys | None:
    if isinstance(value, str) and value.startswith("["):  # how CSV holds a list. The sample has only its start
        with contextlib.suppress(ValueError, RecursionError):
            value = [json.JSONDecoder().raw_decode(value[1:].lstrip())[0]]
    return message_keys(value[0]) if isinstance(value, list) else None
