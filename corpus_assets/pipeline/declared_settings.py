"""Cuts a recipe down to the keys that a stage declares, so that it cannot read one that its fingerprint leaves out."""

from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import BaseModel

from corpus_assets.recipe.model import Recipe

Model = TypeVar("Model", bound=BaseModel)
# These say where a build runs and what its messages call it.
_ALWAYS_VISIBLE = ("name", "output", "work", "partitions", "memory", "sources.storage_options")


def declared_settings(recipe: Recipe, keys: Collection[str]) -> dict[str, Any]:
    """Return the values of these dotted keys as plain data. A key below a list has a value for each item."""
    return {key: _value(recipe, key) for key in keys}


def _value(section: Any, key: str) -> Any:
    if isinstance(section, tuple):
        return [_value(item, key) for item in section]
    name, _, rest = key.partition(".")
    if section is None or rest:
        return section and _value(getattr(section, name), rest)
    return section.model_dump(mode="json", include={name}).get(name)


def restricted_to(recipe: Recipe, keys: Collection[str]) -> Recipe:
    """Return a copy in which reading any other key raises AttributeError."""
    return _restricted(recipe, [*keys, *_ALWAYS_VISIBLE])


def _restricted(section: Model, keys: list[str]) -> Model:
    copy = section.model_copy()
    for name in type(section).model_fields:
        if name in keys:
            continue
        inner = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        value = vars(copy).pop(name)
        if inner and isinstance(value, tuple):
            vars(copy)[name] = tuple(_restricted(item, inner) for item in value)
        elif inner:
            vars(copy)[name] = value and _restricted(value, inner)
    return copy
