"""Chooses, from some values of each field, the one with the documents and those that relate documents."""

import contextlib
import json
import re
from typing import Any

from corpus_assets.readers.chat import message_keys
from corpus_assets.readers.fields import TEXT_NAMES
from corpus_assets.tools.file_samples import Values

_GROUP_NAME = re.compile(r"(?i)(^|[._])(repo|repository|project|package|domain|host|site|thread|book)(_?(name|id))?$")


def payload_keys(values: Values) -> dict[str, Any]:
    """`text`, with `chat` if it holds messages, or `token_ids`. Nothing if no field holds documents."""
    chats = {name: keys for name, own in values.items() if (keys := _chat_keys(own[0]))}
    plain = {name: own for name, own in values.items() if name not in chats and name.rpartition(".")[0] not in chats}
    sizes = {name: sum(map(_text_size, own)) for name, own in plain.items()}
    longest = max(sizes.values(), default=0)
    by_name = {name.lower(): name for name in reversed(sizes)}
    if named := [by_name[name] for name in TEXT_NAMES if name in by_name and sizes[by_name[name]] * 50 > longest]:
        return {"text": named[0]}
    for name, own in sorted(values.items(), key=lambda item: item[0] != "input_ids"):
        if name in chats and sum(len(str(value)) for value in own) > longest:
            return {"text": name, "chat": dict(zip(("role", "content"), chats[name], strict=True))}
        if isinstance(own[0], list) and type(own[0][0]) is int and sum(len(str(value)) for value in own) > longest:
            return {"token_ids": name}
    return {"text": max(sizes, key=sizes.__getitem__)} if longest else {}


def _text_size(value: Any) -> int:
    parts = value if isinstance(value, list) else [value]
    return sum(len(part) for part in parts if isinstance(part, str))


def _chat_keys(value: Any) -> tuple[str, str] | None:
    if isinstance(value, str) and value.startswith("["):  # how CSV holds a list. The sample has only its start
        with contextlib.suppress(ValueError, RecursionError):
            value = [json.JSONDecoder().raw_decode(value[1:].lstrip())[0]]
    return message_keys(value[0]) if isinstance(value, list) else None


def relation_keys(values: Values) -> dict[str, Any]:
    """`solution`, `group` and `derived_from`, where a field's name or values suggest them."""
    found: dict[str, Any] = {"solution": "solution"} if "solution" in values else {}
    urls = [
        name for name, own in values.items() if all(re.match(r"(?i)https?://|www\.", str(value)) for value in own[:20])
    ]
    if named := [name for name in values if _GROUP_NAME.search(name)]:
        return found | {"group": {"field": named[0]}}
    if urls := urls or [name for name in values if name.lower().rpartition(".")[2] == "url"]:
        return found | {"group": {"host": urls[0]}}
    return found | (
        {"group": {"digest": "raw_content"}, "derived_from": "raw_content"} if "raw_content" in values else {}
    )
