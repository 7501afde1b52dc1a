"""Chooses, from sampled values, the field that holds the documents and the fields that relate them."""

import re
from typing import Any

from corpus_assets.commands.init.chat_draft import conversation_keys, exchange_keys, is_rejected, message_fields
from corpus_assets.commands.init.file_samples import Values
from corpus_assets.readers.fields import TEXT_NAMES

_GROUP_NAME = re.compile(r"(?i)(^|[._])(repo|repository|project|package|domain|host|site|thread|book)(_?(name|id))?$")


def payload_keys(values: Values) -> dict[str, Any]:
    """Draft the settings that name the documents' field: `text` (with `chat` for messages) or `token_ids`.

    Return {} if no field holds documents.
    """
    values = {name: samples for name, samples in values.items() if not is_rejected(name)} or values
    chats = message_fields(values)
    plain = {
        name: field_values
        for name, field_values in values.items()
        if name not in chats and name.rpartition(".")[0] not in chats
    }
    sizes = {name: sum(map(_text_size, field_values)) for name, field_values in plain.items()}
    longest = max(sizes.values(), default=0)
    by_name = {name.lower(): name for name in reversed(sizes)}
    if named := [by_name[name] for name in TEXT_NAMES if name in by_name and sizes[by_name[name]] * 50 > longest]:
        return {"text": named[0]}
    exchange = exchange_keys(values, longest)
    for name, samples in sorted(values.items(), key=lambda item: item[0] != "input_ids"):
        size = sum(len(str(value)) for value in samples)
        if name in chats:
            conversation = conversation_keys(name, chats[name], values)
            system = conversation["chat"].get("prompt", {}).get("system")
            if exchange or size + sizes.get(system, 0) > longest:
                return exchange or conversation
        if isinstance(samples[0], list) and type(samples[0][0]) is int and size > longest:
            return {"token_ids": name}
    if exchange:
        return exchange
    return {"text": max(sizes, key=sizes.__getitem__)} if longest else {}


def _text_size(value: Any) -> int:
    parts = value if isinstance(value, list) else [value]
    return sum(len(part) for part in parts if isinstance(part, str))


def relation_keys(values: Values) -> dict[str, Any]:
    """Draft the settings `solution`, `group` and `derived_from`, where a field's name or values suggest them."""
    found: dict[str, Any] = {"solution": "solution"} if "solution" in values else {}
    urls = [
        name
        for name, samples in values.items()
        if all(re.match(r"(?i)https?://|www\.", str(value)) for value in samples[:20])
    ]
    if named := [name for name in values if _GROUP_NAME.search(name)]:
        return found | {"group": {"field": named[0]}}
    if urls := urls or [name for name in values if name.lower().rpartition(".")[2] == "url"]:
        return found | {"group": {"host": urls[0]}}
    return found | (
        {"group": {"digest": "raw_content"}, "derived_from": "raw_content"} if "raw_content" in values else {}
    )
