"""Reads the items of a screen's files, and tells each item's question from its choices."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.readers.fields import as_label, as_list, missing_field
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.protocol import Records
from corpus_assets.readers.records import read_records
from corpus_assets.recipe.sources import SCREEN_NEEDS_TEXT, Screen
from corpus_assets.stages.clean.first_files import first_files
from corpus_assets.stages.ingest.file_access import require_unchanged

_BATCH_BYTES = 4_000_000
_MOST_CHOICES = 26  # one per letter


class Items(NamedTuple):
    """Holds a batch of benchmark items as columns.

    An item's choices are its first field that holds a list, and its question is the fields before that one. If it has
    no list, its question is the first field, and the other fields take the place of choices.
    """

    whole: pa.Array
    fields: list[pa.Array]  # empty if there is only one, which is the whole
    question: pa.Array
    choices: pa.Array  # a list of texts per item
    first_files: list[pa.Array]


def joined(*texts: pa.Array | str) -> pa.Array:
    """Join columns and constants row by row, as lines."""
    parts = [pa.scalar(text, pa.large_string()) if isinstance(text, str) else text for text in (*texts, "\n")]
    return pc.binary_join_element_wise(*parts)


def read_items(file: InputFile, screen: Screen) -> Iterator[Items]:
    """Yield the file's items in batches. Raise `CorpusError` for an unreadable row or a field that no row has."""
    count, found, available = 0, set(), []
    for records in read_records(Span(file), screen, list(screen.fields), _BATCH_BYTES):
        values = [_values(records, field) for field in screen.fields]
        fields = [_texts(column, field, records) for column, field in zip(values, screen.fields, strict=True)]
        if records.problems:
            row, problem = min(records.problems.items())
            raise CorpusError(f"{file.name}: row {count + row} cannot be screened for: {problem}; repair it")
        if len(fields) == 1:
            no_choices = pa.repeat(pa.scalar([], pa.list_(pa.large_string())), records.count)
            yield Items(fields[0], [], fields[0], no_choices, first_files(file, records))
        else:
            yield Items(joined(*fields), fields, *_questions_and_choices(values, fields), first_files(file, records))
        found |= set(records.columns)
        available, count = records.available, count + records.count
    require_unchanged(file, screen)
    if count and (missing := [field for field in screen.fields if field not in found]):
        raise missing_field(file.name, missing[0], available)


def _values(records: Records, field: str) -> list[Any]:
    values = as_list(records.columns.get(field, [None] * records.count))
    if any(isinstance(value, list) and len(value) > 32 and set(map(type, value)) == {int} for value in values[:10]):
        raise CorpusError(f"screen: the field {field!r} holds numbers, and {SCREEN_NEEDS_TEXT}")
    return list(map(_without_labels, values))


def _without_labels(value: Any) -> Any:
    """Take the texts out of labelled choices, which are `{text: [...], label: [...]}` or a list of `{text, label}`."""
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        value = value["text"]
    if isinstance(value, list):
        return [str(part.get("text", part) if isinstance(part, dict) else part) for part in value]
    return value


def _texts(values: list[Any], field: str, records: Records) -> pa.Array:
    """Return a field of each record as text. A list, such as a question's choices, becomes one line per element."""
    lines = ["\n".join(value) if isinstance(value, list) else value for value in values]
    return as_label(lines, field, records.problems).strings()


def _questions_and_choices(values: list[list[Any]], fields: list[pa.Array]) -> tuple[pa.Array, pa.Array]:
    questions, choices = [], []
    texts_by_item = zip(*(field.to_pylist() for field in fields), strict=True)
    for item, texts in zip(zip(*values, strict=True), texts_by_item, strict=True):
        place = next((place for place in range(1, len(item)) if isinstance(item[place], list)), None)
        questions.append("\n".join(texts[: place or 1]))
        listed = item[place] if place else texts[1:]
        # JSON can spell half a surrogate pair, which UTF-8 cannot.
        choices.append([choice.encode(errors="replace") for choice in listed[:_MOST_CHOICES] if choice])
    return pa.array(questions, pa.large_string()), pa.array(choices, pa.list_(pa.large_string()))
