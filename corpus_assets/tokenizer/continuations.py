"""Some tokenizers put a space before every text. Text that continues after a cut needs a variant that does not."""

from corpus_assets.release.layout import Json

_DROPPING_SPACES = ("WhitespaceSplit", "Whitespace", "BertPreTokenizer")
# These normalizers replace those pre-tokenizers, since a space that stays in the text marks the word after it.
_SINGLE_SPACES: list[Json] = [
    {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "},
    {"type": "Strip", "strip_left": False, "strip_right": True},
]


def continuing_definition(definition: Json) -> Json | None:
    """Return the content of tokenizer.json with nothing prepended, or None if the tokenizer prepends nothing."""
    normalizers = _steps(definition["normalizer"], "normalizers")
    splitters = _steps(definition["pre_tokenizer"], "pretokenizers")
    new_normalizers = [step for step in normalizers if step["type"] != "Prepend"]
    new_splitters = list(map(_without_prefix, splitters))
    if (new_normalizers, new_splitters) == (normalizers, splitters):
        return None
    new_normalizers = [step | {"strip_left": False} if step["type"] == "Strip" else step for step in new_normalizers]
    if new_splitters != splitters and any(step["type"] in _DROPPING_SPACES for step in splitters):
        new_normalizers += _SINGLE_SPACES
        new_splitters = [step for step in new_splitters if step["type"] not in _DROPPING_SPACES]
    return definition | {
        "normalizer": _sequence(new_normalizers, "normalizers"),
        "pre_tokenizer": _sequence(new_splitters, "pretokenizers"),
    }


def _without_prefix(step: Json) -> Json:
    if step["type"] == "Metaspace":
        return step | {"prepend_scheme": "never"}
    return step | {"add_prefix_space": False} if step["type"] == "ByteLevel" else step


def _steps(step: Json | None, key: str) -> list[Json]:
    if step and step["type"] == "Sequence":
        return [inner for child in step[key] for inner in _steps(child, key)]
    return [step] if step else []


def _sequence(steps: list[Json], key: str) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)
