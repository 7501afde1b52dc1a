"""Reads a recipe file, and turns its mistakes into messages that name the key and the remedy."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe

MAX_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000


class _Loader(yaml.SafeLoader):
    """Loads YAML so that `no`, `010` and `2024-01-01` stay strings, and a repeated key is an error."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("null", "merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in [
    ("bool", r"(true|True|TRUE|false|False|FALSE)$"),
    ("int", r"-?(0|[1-9][0-9_]{0,30})$"),
    ("float", r"-?[0-9]+\.[0-9]+$"),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), list("tTfF-0123456789"))


def load_recipe(file: Path) -> Recipe:
    """Read and validate a recipe file. Raise CorpusError, listing up to five mistakes, if it is not valid."""
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise CorpusError(f"{file}: cannot read the recipe ({error.strerror}); `corpus init` drafts one") from None
    try:
        recipe = Recipe.model_validate(_parse(raw))
    except ValidationError as error:
        # A list whose entries all have mistakes is also reported as too short, which would mislead.
        items = [item for item in error.errors() if item["type"] != "too_short" or not item["input"]]
        raise CorpusError(f"{file}: " + "; ".join(_validation_message(dict(item)) for item in items[:5])) from None
    except (ValueError, yaml.YAMLError) as error:
        raise CorpusError(f"{file}: {_syntax_message(error)}") from None
    recipe._file = file.absolute()
    return recipe


def _parse(raw: bytes) -> dict[str, Any]:
    if len(raw) > MAX_BYTES:
        raise ValueError(f"a recipe may have at most {MAX_BYTES:,} bytes; use globs instead of long lists")
    _refuse_huge(raw)
    data = yaml.load(raw, _Loader)
    if not isinstance(data, dict):
        raise ValueError("a recipe is a YAML mapping with name, sources and outputs; `corpus init` drafts one")
    return {key: value for key, value in data.items() if value is not None or key not in Recipe.model_fields}


def _refuse_huge(raw: bytes) -> None:
    """Raise ValueError if the YAML nests too deep, or would hold too many values once its aliases are expanded."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(raw, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            raise ValueError(f"a recipe may nest {MAX_DEPTH} deep and hold {MAX_VALUES:,} values; simplify it")


def _syntax_message(error: Exception) -> str:
    """Describe a parsing error without quoting the line, which may hold a credential."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        hint = "; quote a value that starts with * or holds {}, [] or ': ', and indent with spaces"
        return f"line {error.problem_mark.line + 1}: {error.problem}{'' if 'twice' in str(error.problem) else hint}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"byte {error.position} is not text ({error.reason}); save the recipe as UTF-8"
    return str(error)


def _validation_message(item: dict[str, Any]) -> str:
    """Format one of pydantic's errors as `sources[0].name: message`."""
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in item["loc"]).lstrip(".")
    message = item["msg"].removeprefix("Value error, ")
    if item["type"] == "missing":
        message = "this key is required"
    elif item["type"] == "tuple_type":
        message = "this must be a list; start each entry with '- '"
    return f"{place}: {message}" if place else message
