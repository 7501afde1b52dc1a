"""Leaves a document's own text out of the fields that it keeps, since no step cleans the text in a column."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from corpus_assets.readers.arrow_values import holds_json, python_values
from corpus_assets.readers.chat import MESSAGE_KEYS
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.casts import cast_column

_SPEAKER_KEYS = {role for role, _ in MESSAGE_KEYS}


def text_fields(source: Source) -> list[str]:
    """List the input fields that the source's text is made from."""
    return [] if source.pretokenized else [source.text, *(source.chat.fields if source.chat else ())]


def is_text(name: str, source: Source) -> bool:
    """Tell whether the field `name` is the documents' text or a part of it. Only the roles of a chat are not."""
    for field in text_fields(source):
        if name == field:
            return True
        if name.startswith(f"{field}."):
            return not (source.chat and name.removeprefix(f"{field}.") in {source.chat.role, *_SPEAKER_KEYS})
    return False


def text_paths(name: str, source: Source) -> list[list[str]]:
    """List the paths at which the field `name` contains the documents' text."""
    return [field.removeprefix(f"{name}.").split(".") for field in text_fields(source) if field.startswith(f"{name}.")]


def without_paths(values: Any, paths: Sequence[list[str]]) -> Any:
    """Return a reader's column without what lies at `paths`. A path through a list applies to each element."""
    if paths and not isinstance(values, list) and holds_json(values.type):
        values = python_values(values)
    for path in paths:
        if isinstance(values, list):
            values = _value_without(values, path)
        else:
            values = cast_column(values, _type_without(values.type, path))
    return values


def _value_without(value: Any, path: list[str]) -> Any:
    if isinstance(value, list):
        return [_value_without(item, path) for item in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    if len(path) > 1:
        return value | {path[0]: _value_without(value[path[0]], path[1:])}
    return {key: item for key, item in value.items() if key != path[0]}


def _type_without(kind: pa.DataType, path: list[str]) -> pa.DataType:
    if isinstance(kind, pa.ListType | pa.LargeListType):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_type_without(kind.value_type, path))
    if not pa.types.is_struct(kind):
        return kind
    return pa.struct(
        field.with_type(_type_without(field.type, path[1:])) if field.name == path[0] else field
        for field in kind
        if [field.name] != path
    )
