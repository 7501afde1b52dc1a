"""Writes keys.md, the reference of recipe keys, from the settings models. Run it as `python docs/generate_keys.py`.

A key's description is the docstring below its field. It is read from the source here, so a build pays nothing for it.
To document another kind of plug-in, add a row to `PLUGIN_KINDS`.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import ByteSize
from pydantic.fields import FieldInfo

from corpus_assets.outputs.protocol import Output
from corpus_assets.outputs.registry import FORMATS
from corpus_assets.plugins import Registry
from corpus_assets.readers.file_list import FileList
from corpus_assets.readers.protocol import Reader
from corpus_assets.readers.registry import READERS
from corpus_assets.readers.settings import Files
from corpus_assets.recipe.model import Recipe
from corpus_assets.settings import Section, Switch, Texts
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import BaseStep
from corpus_assets.steps.registry import CORPUS_STEPS, STEPS
from corpus_assets.steps.support.quality_filter import QualityFilter

PAGE = Path(__file__).with_name("keys.md")

INTRODUCTION = """\
# Recipe keys

<!-- Generated from the settings models by `python docs/generate_keys.py`. Edit their docstrings, not this page. -->

Every key of a recipe, with its type and default. The [reference](reference.md#recipes) explains how recipes are
written. Where a type says `true`, that value stands for the section with its defaults."""


class PluginKind(NamedTuple):
    """A registry of plug-ins, and how the page presents it."""

    title: str
    noun: str  # starts each plug-in's heading, and names it as a type
    registry: Registry[Any]
    base: type[Section]
    introduction: str
    listed: dict[str, str] = {}  # the class attributes to list for each plug-in, with their labels


PLUGIN_KINDS = [
    PluginKind(
        "Input formats",
        "reader",
        READERS,
        Reader,
        "A source or screen names one as its `format`, and takes its keys. Any suffix may be followed by `.gz`, "
        "`.zst`, `.bz2` or `.xz`.",
        {"suffixes": "Suffixes", "aliases": "Other names"},
    ),
    PluginKind(
        "Steps",
        "step",
        STEPS,
        BaseStep,
        "Write a step as `name`, as `name: {key: value}`, or as `name: value` to set its first key. `null` turns off "
        "a filter's threshold. A measure's column is its key without `min_` or `max_`, unless another is named.",
    ),
    PluginKind(
        "Corpus steps",
        "corpus step",
        CORPUS_STEPS,
        CorpusStep,
        "Write an entry of `corpus_steps` like one of `steps`. Each takes these keys besides its own.",
    ),
    PluginKind(
        "Output formats",
        "output",
        FORMATS,
        Output,
        "Each entry of `outputs` takes these keys, and those of its format.",
        {"dtypes": "Types of ids"},
    ),
]
_FILES_TITLE = "Reading files"
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", ByteSize: "size", dict: "mapping"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_ONE_OR_MANY = get_args(Texts)[1]  # the validator that accepts a single value in the place of a list


def render_page() -> str:
    """Return the whole page. Raise ValueError if a key or a section has no description."""
    blocks = list(_section("## Recipe", Recipe, ""))
    blocks += [f"## {_FILES_TITLE}", "Sources and screens share these keys.", *_table(Files, Files.model_fields, "")]
    blocks += _section("### `files`", FileList, "files.")
    for kind in PLUGIN_KINDS:
        blocks += [f"## {kind.title}", kind.introduction, *_table(kind.base, kind.base.model_fields, "")]
        for name in kind.registry.names:
            plugin = kind.registry[name]
            facts = [
                f"{label}: {', '.join(map(_code, values))}."
                for attribute, label in kind.listed.items()
                if (values := getattr(plugin, attribute, ()))
            ]
            blocks += _section(f"### {kind.noun.capitalize()} `{name}`", plugin, f"{name}.", kind.base, facts)
    contents = " · ".join(_link(block[3:], block[3:]) for block in blocks if block.startswith("## "))
    return "\n\n".join([INTRODUCTION, contents, *blocks]) + "\n"


def _section(
    heading: str, model: type[Section], prefix: str, base: type[Section] = Section, facts: Sequence[str] = ()
) -> Iterator[str]:
    """Yield a model's heading, summary and table, and then the sections nested in it. Keys of `base` are left out."""
    if issubclass(model, Files):
        base, facts = Files, [f"It also takes the keys for {_link(_FILES_TITLE.lower(), _FILES_TITLE)}."]
    # Inherited keys come last, so that a step's first row is the key that `name: value` sets.
    last = QualityFilter.model_fields if issubclass(model, QualityFilter) else ["annotate"]
    keys = sorted(model.model_fields, key=lambda key: key in last)
    fields = {key: model.model_fields[key] for key in keys if _declaring_class(model, key) not in base.__mro__}
    yield heading
    yield " ".join([_summary(model), *facts])
    yield from _table(model, fields, prefix)
    for key, field in fields.items():
        for nested in _models_in(field.annotation):
            if not _plugin_link(nested):
                yield from _section(f"### `{prefix}{key}`", nested, f"{prefix}{key}.")


def _table(model: type[Section], fields: dict[str, FieldInfo], prefix: str) -> Iterator[str]:
    """Yield the table of these fields, or nothing if there are none."""
    lines = []
    for key, field in fields.items():
        type_name = _type(field.annotation, field.metadata, prefix + key)
        if NoneType in get_args(field.annotation) and field.default is not None:
            type_name += ", or `null`"
        cells = [_code(key), type_name, _default(field), description(model, key)]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    if lines:
        yield "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *lines])


def description(model: type[Section], key: str) -> str:
    """Return the docstring below a field, on one line, or raise ValueError."""
    owner = _declaring_class(model, key)
    if text := _field_docstrings(owner).get(key):
        return " ".join(text.split())
    raise ValueError(f"{owner.__module__}.{owner.__name__}.{key} has no description; put a docstring below the field")


def _declaring_class(model: type[Section], key: str) -> type:
    return next(cls for cls in model.__mro__ if key in inspect.get_annotations(cls))


@cache
def _field_docstrings(model: type) -> dict[str, str]:
    """Parse a class's source, and return the string that follows each annotated name."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    docstrings = {}
    for pair in zip(definition.body, definition.body[1:], strict=False):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[key] = text
    return docstrings


def _summary(model: type[Section]) -> str:
    """Return the first paragraph of a class's docstring, or of its module's if the class has none."""
    text = model.__doc__ or inspect.getmodule(model).__doc__
    if not text:
        raise ValueError(f"{model.__module__}.{model.__name__} has no description; give the class a docstring")
    return " ".join(text.split("\n\n")[0].split())


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Section)


def _models_in(annotation: Any) -> list[type[Section]]:
    """List the settings models that an annotation contains, at any depth."""
    if _is_model(annotation):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _plugin_link(model: type[Section]) -> str | None:
    """Return a link to the part of the page about a plug-in or a kind of plug-in, or None for any other model."""
    for kind in PLUGIN_KINDS:
        if model is kind.base:
            return _link(kind.noun, kind.title)
        for name in kind.registry.names:
            if kind.registry[name] is model:
                return _link("section", f"{kind.noun} {name}")
    return None


def _type(annotation: Any, metadata: Sequence[Any], path: str) -> str:
    """Describe a type in a recipe's terms. `metadata` holds its constraints, and `path` is its key's dotted name."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner = [entry for item in arguments[1:] for entry in getattr(item, "metadata", [item])]
        return _type(arguments[0], [*inner, *metadata], path)
    if origin in (Union, UnionType):
        return " or ".join(_type(argument, metadata, path) for argument in arguments if argument is not NoneType)
    if origin is Literal:
        return ", ".join(map(_code, arguments))
    if origin is tuple:
        item = _type(arguments[0], [], path)
        items = re.sub(r"(corpus )?\w+", r"\g<0>s", item, count=1)
        return f"{item} or list of {items}" if _ONE_OR_MANY in metadata else f"list of {items}"
    if _is_model(annotation):
        link = _plugin_link(annotation) or _link("section", path)
        return f"`true` or {link}" if Switch in metadata else link
    return f"{_SCALARS[origin or annotation]} {_bounds(metadata)}".strip()


def _bounds(metadata: Sequence[Any]) -> str:
    """Describe a number's range. A later constraint replaces an earlier one on the same side."""
    sides = {
        name[0]: f"{sign} {getattr(constraint, name):,}"
        for constraint in metadata
        for name, sign in _BOUNDS.items()
        if hasattr(constraint, name)
    }
    return ", ".join(sides[side] for side in sorted(sides))


def _default(field: FieldInfo) -> str:
    """Spell a default as a recipe would."""
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, (), {}):
        return "unset"
    if type(field.default) is int:
        return _code(f"{field.default:_}" if field.default >= 100_000 else field.default)
    return _code(re.sub(r'^"([\w-]+)"$', r"\1", json.dumps(field.default)))


def _code(value: object) -> str:
    return f"`{value}`"


def _link(text: str, heading: str) -> str:
    return f"[{text}](#{anchor(heading)})"


def anchor(heading: str) -> str:
    """Return the anchor that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
