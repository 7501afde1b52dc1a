"""Derives from benchmark items the passages to look for: each item whole, and in the forms in which items leak."""

import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.letters import fold, without_digits
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean.screen_items import Items, joined

LEAST_LETTERS = 28  # about seven words of English; digits count too
DISTINCTIVE_LETTERS = 48  # a shorter question does not count alone, and a shorter passage needs its own numbers
# A shorter passage is a phrase, and must occur whole. A shorter answer, such as `return x + y`, does not count alone.
_LONG_LETTERS = 80
_LABELS = pa.array(string.ascii_lowercase, pa.large_string())
_BEFORE_CHOICES = ("choices", "options")
_BEFORE_ANSWER = ("a", "answer", "the answer is")
_BLANK = r"(?s)^(?P<before>(?:.*?\s)??)_+(?P<after>(?:\W.*)?)$"


class Form(NamedTuple):
    """Holds one form of some items of a batch."""

    rows: np.ndarray
    texts: pa.Array
    least: int = LEAST_LETTERS
    added: int | np.ndarray = 0  # the letters of labels, which do not make a text more distinctive
    always_phrase: bool = False
    unless_stock: bool = False


class FoldedPassages(NamedTuple):
    """Holds passages that are ready to index."""

    letters: Ragged
    rows: np.ndarray
    is_phrase: np.ndarray
    unless_stock: np.ndarray


def letter_counts(texts: pa.Array, table: np.ndarray) -> np.ndarray:
    """Count each text's letters, without its digits."""
    return without_digits(fold(Ragged.from_strings(texts), table)).lengths


def passages_of(items: Items, table: np.ndarray) -> Iterator[tuple[bool, FoldedPassages]]:
    """Yield the passages that are long enough to look for, each group with whether it keeps its digits."""
    for form in _forms(items, table):
        folded = fold(Ragged.from_strings(form.texts), table)
        letters = without_digits(folded)
        needs_digits = (letters.lengths - form.added < DISTINCTIVE_LETTERS) & (folded.lengths > letters.lengths)
        for with_digits, texts in ((False, letters), (True, folded)):
            chosen = np.flatnonzero((needs_digits == with_digits) & (texts.lengths - form.added >= form.least))
            is_phrase = (texts.lengths[chosen] < _LONG_LETTERS) | form.always_phrase
            unless_stock = np.full(len(chosen), form.unless_stock)
            yield with_digits, FoldedPassages(texts.take(chosen), form.rows[chosen], is_phrase, unless_stock)


def _forms(items: Items, table: np.ndarray) -> Iterator[Form]:
    rows = np.arange(len(items.whole))
    for texts in [items.whole, *items.first_files]:
        yield Form(rows, texts)
    if not items.fields:
        return
    yield Form(rows, items.question, DISTINCTIVE_LETTERS, unless_stock=True)
    for texts in items.fields:
        differs = np.flatnonzero(pc.not_equal(texts, items.question).to_numpy(zero_copy_only=False))
        yield Form(differs, texts.take(differs), _LONG_LETTERS)
    yield from _filled_blanks(items)
    # A long question is found by itself, whatever follows it.
    short = np.flatnonzero(letter_counts(items.question, table) < _LONG_LETTERS)
    yield from _with_choices(short, items.question.take(short), items.choices.take(short))


def _filled_blanks(items: Items) -> Iterator[Form]:
    """Yield each question that has a blank, such as WinoGrande's `_`, with each choice in that blank."""
    halves = pc.extract_regex(items.question, _BLANK)
    rows = np.flatnonzero(halves.is_valid().to_numpy(zero_copy_only=False))
    choices = items.choices.take(rows)
    rows = rows[pc.list_parent_indices(choices).to_numpy()]
    before, after = halves.take(rows).flatten()
    yield Form(rows, joined(before, choices.flatten(), after), always_phrase=True)


def _with_choices(rows: np.ndarray, questions: pa.Array, choices: pa.Array) -> Iterator[Form]:
    """Yield each question with all of its choices, plain and lettered, and with each choice as its answer."""
    owners, answers = pc.list_parent_indices(choices).to_numpy(), choices.flatten()
    offsets, newline = choices.offsets.to_numpy(), pa.scalar("\n", pa.large_string())
    labels, counts = _LABELS.take(np.arange(len(owners)) - offsets[owners]), np.diff(offsets)
    lettered = pc.binary_join(pa.ListArray.from_arrays(offsets, joined(labels, answers)), newline)
    several = np.flatnonzero(counts > 1)
    listed, asked, lettered, counts = rows[several], questions.take(several), lettered.take(several), counts[several]
    yield Form(listed, joined(asked, pc.binary_join(choices.take(several), newline)), always_phrase=True)
    yield Form(listed, joined(asked, lettered), added=counts)
    for heading in _BEFORE_CHOICES:
        yield Form(listed, joined(asked, heading, lettered), added=counts + len(heading), always_phrase=True)

    answered, asked = rows[owners], questions.take(owners)
    yield Form(answered, joined(asked, answers))
    for lead in _BEFORE_ANSWER:
        yield Form(answered, joined(asked, lead, answers), added=len(lead.replace(" ", "")), always_phrase=True)
    for lead in ("", "answer"):
        yield Form(answered, joined(asked, lead, labels, answers), added=len(lead) + 1, always_phrase=True)
