"""Turns Arrow columns into the Python values that the same records would have in JSON Lines."""

import json
from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa

LIST_TYPES = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
_PART_TYPES = ("text", "image", "audio", "video", "file", "document", "thinking", "refusal", "tool_")

_Convert = Callable[[Any], Any]


def holds_json(kind: pa.DataType) -> bool:
    """Tell whether the type is Arrow's JSON, as `datasets` writes a `Json()` feature, or has it at any depth."""
    return isinstance(kind, pa.JsonType) or any(holds_json(kind.field(at).type) for at in range(kind.num_fields))


def python_values(column: pa.Array) -> list[Any]:
    """Return the column's values, with its JSON parsed."""
    if not holds_json(column.type):
        return list(column.to_pylist())
    return list(map(_converter(column.type, drop_nulls=False), column.to_pylist()))


def text_values(column: pa.Array) -> list[Any]:
    """Return the values of a column that is meant to hold text."""
    if isinstance(column.type, pa.JsonType):
        return [None if stored is None else _words(stored, _is_paragraphs) for stored in column.to_pylist()]
    return python_values(column)


def unpadded_values(column: pa.Array, content_keys: Collection[str] = ()) -> list[Any]:
    """Return the column's values without the nulls that a struct has for the keys of other rows.

    With `content_keys`, the outermost structs are messages. They keep their nulls, and those keys hold their words.
    """
    return list(map(_converter(column.type, drop_nulls=True, content_keys=content_keys), column.to_pylist()))


def parsed_json(value: Any) -> Any:
    """Parse a text that is JSON, and return any other value as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _converter(kind: pa.DataType, *, drop_nulls: bool, content_keys: Collection[str] = ()) -> _Convert:
    if isinstance(kind, pa.JsonType):
        return parsed_json
    if isinstance(kind, pa.MapType):
        convert = _converter(kind.item_type, drop_nulls=drop_nulls)
        return lambda pairs: None if pairs is None else {key: convert(item) for key, item in pairs}
    if isinstance(kind, LIST_TYPES):
        convert = _converter(kind.value_type, drop_nulls=drop_nulls, content_keys=content_keys)
        return lambda items: None if items is None else list(map(convert, items))
    if not isinstance(kind, pa.StructType):
        return lambda value: value
    by_key = {
        field.name: _content
        if field.name in content_keys and isinstance(field.type, pa.JsonType)
        else _converter(field.type, drop_nulls=drop_nulls)
        for field in kind
    }
    keeps_nulls = bool(content_keys) or not drop_nulls

    def convert_struct(struct: dict[str, Any] | None) -> dict[str, Any] | None:
        if struct is None:
            return None
        return {key: by_key[key](value) for key, value in struct.items() if keeps_nulls or value is not None}

    return convert_struct


def _content(stored: str | None) -> Any:
    return None if stored is None else _words(stored, _is_parts)


def _words(stored: str, is_structure: Callable[[list[Any]], bool]) -> Any:
    """Parse stored JSON that is a string or a list that `is_structure` accepts, and keep other JSON as text.

    `datasets` stores a text that is itself valid JSON, such as `42` or a tool's result, without quotes.
    """
    value = parsed_json(stored)
    return value if isinstance(value, str) or (isinstance(value, list) and is_structure(value)) else stored


def _is_paragraphs(items: list[Any]) -> bool:
    return all(isinstance(item, str) for item in items)


def _is_parts(items: list[Any]) -> bool:
    kinds = (str(item.get("type", " ".join(item))) for item in items if isinstance(item, dict))
    return any(known in kind for kind in kinds for known in _PART_TYPES)
