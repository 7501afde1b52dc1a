"""Assembles a chat whose system prompt, earlier turns or question are stored in separate fields."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import model_validator

from corpus_assets.readers.arrow_values import parsed_json
from corpus_assets.readers.tool_calls import Message
from corpus_assets.settings import Section, Text, Texts

_FIRST_SPEAKERS = ("system", "developer", "user", "human", "assistant", "gpt", "model")
_BETWEEN_FIELDS = "\n\n"


class Prompt(Section):
    """Names the fields whose messages come before the source's `text`, in this order."""

    system: Text | None = None
    """The field with the system prompt."""
    history: Text | None = None
    """The field with earlier turns, as messages or as `[question, answer]` pairs."""
    user: Texts | None = None
    """The fields with the user's words or messages; several texts make one message."""

    @model_validator(mode="after")
    def _names_a_field(self) -> Self:
        if not self.fields:
            raise ValueError("name the field of at least one of system, history and user")
        return self

    @property
    def fields(self) -> list[str]:
        return [name for name in (self.system, self.history, *(self.user or ())) if name]


class ChatAssembler:
    """Builds a record's list of messages from its prompt fields and its answer.

    `keys` are the role and content keys for new messages, and `keys_in` finds those of an existing message.
    """

    def __init__(self, prompt: Prompt, keys: tuple[str, str], keys_in: Callable[[Message], tuple[str, str]]) -> None:
        self._prompt, self._keys, self._keys_in = prompt, keys, keys_in

    def messages(self, payload: Any, record: Mapping[str, Any]) -> list[Message]:
        """Return the prompt's messages followed by the payload, which is messages or the assistant's answer.

        Preference data often repeats the prompt inside its answers. The prompt is then included only once.
        """
        prompt = self._prompt
        if not (ending := self._turns("assistant", payload)):
            return []
        if not (prompt.user or prompt.history or self._messages_in(payload)):
            raise ValueError("an answer needs a question")
        history = self._history(record[prompt.history]) if prompt.history else []
        question = self._question([record[name] for name in prompt.user or ()])
        chat = self._joined(history, self._joined(question, ending))
        system = self._turns("system", record[prompt.system]) if prompt.system else []
        return chat if self._holds(chat, system) else system + chat

    def _turns(self, role: str, value: Any) -> list[Message]:
        """Return the messages in a field's value, or wrap a plain value in one message from `role`."""
        if messages := self._messages_in(value):
            return messages
        words = value if isinstance(value, list) and value and isinstance(value[0], dict) else _as_words(value)
        return [dict(zip(self._keys, (role, words), strict=True))] if words else []

    def _messages_in(self, value: Any) -> list[Message] | None:
        if isinstance(value, str) and value.lstrip().startswith("["):
            value = parsed_json(value)
            # An answer may itself be JSON that has a key such as `role`.
            first = value[0] if isinstance(value, list) and value else None
            if isinstance(first, dict) and first.get(self._keys_in(first)[0]) not in _FIRST_SPEAKERS:
                return None
        items = list(map(parsed_json, value)) if isinstance(value, list) else [value]
        are_messages = all(isinstance(item, dict) and self._keys_in(item)[0] in item for item in items)
        return items if are_messages else None

    def _history(self, value: Any) -> list[Message]:
        if _is_blank(value):
            return []
        if messages := self._messages_in(value):
            return messages
        pairs = parsed_json(value)
        if not (isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
            raise BadHistory(f"its field {self._prompt.history!r} holds neither messages nor [question, answer] pairs")
        return [
            turn for asked, said in pairs for turn in (*self._turns("user", asked), *self._turns("assistant", said))
        ]

    def _question(self, values: list[Any]) -> list[Message]:
        values = [value for value in values if not _is_blank(value)]
        if len(values) > 1 and not any(map(self._messages_in, values)):
            values = [_BETWEEN_FIELDS.join(map(_as_words, values))]
        return [turn for value in values for turn in self._turns("user", value)]

    def _joined(self, earlier: list[Message], later: list[Message]) -> list[Message]:
        """Concatenate two lists of messages, unless `later` already repeats `earlier` before its last message."""
        return later if self._holds(later[:-1], earlier) else earlier + later

    def _holds(self, messages: list[Message], run: list[Message]) -> bool:
        said, sought = list(map(self._words, messages)), list(map(self._words, run))
        return any(said[at : at + len(sought)] == sought for at in range(len(said) + 1))

    def _words(self, message: Message) -> Any:
        words = message.get(self._keys_in(message)[1])
        return words.strip() if isinstance(words, str) else words


class BadHistory(Exception):
    """A record's earlier turns are in no known form."""


def _is_blank(value: Any) -> bool:
    # pandas writes a missing text as NaN.
    return value is None or value != value or value in ([], {}) or (isinstance(value, str) and not value.strip())


def _as_words(value: Any) -> str:
    if _is_blank(value):
        return ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return _BETWEEN_FIELDS.join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
