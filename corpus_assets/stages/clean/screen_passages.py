"""Derives from benchmark items the passages to look for: each item whole, and in the forms in which items leak."""

import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.coverage import checksums
from corpus_assets.kernels.letters import GRAM_LETTERS, fold, without_digits
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean.screen_items import Items, joined

LEAST_LETTERS = 28  # about seven words of English; digits count too
DISTINCTIVE_LETTERS = 40  # a shorter question does not count alone, and a shorter passage needs its own numbers
# A shorter passage is a phrase, and must occur whole. A shorter answer, such as `return x + y`, does not count alone.
_LONG_LETTERS = 80
_LEAST_PARTNER_LETTERS = 3  # fewer would turn up close to any phrase
_BEFORE_CHOICES = ("choices", "options")
_BEFORE_ANSWER = ("a", "answer", "solution", "the answer is", "the correct answer is")
_BLANK = r"(?s)^(?P<before>(?:.*?\s)??)_+(?P<after>(?:\W.*)?)$"


class Form(NamedTuple):
    """Holds one form of some items of a batch."""

    rows: np.ndarray
    texts: pa.Array
    least: int = LEAST_LETTERS
    added: int | np.ndarray = 0  # the letters of labels, which do not make a text more distinctive
    always_phrase: bool = False
    unless_stock: bool | np.ndarray = False
    partners: pa.Array | None = None  # texts that must occur close by
    partners_follow: bool = True


class FoldedPassages(NamedTuple):
    """Holds passages that are ready to index."""

    letters: Ragged
    rows: np.ndarray
    is_phrase: np.ndarray
    unless_stock: np.ndarray
    partner_length: np.ndarray
    partner_checksum: np.ndarray


def letter_counts(texts: pa.Array, table: np.ndarray) -> np.ndarray:
    """Count each text's letters, without its digits."""
    return without_digits(fold(Ragged.from_strings(texts), table)).lengths


def passages_of(items: Items, table: np.ndarray) -> Iterator[tuple[bool, FoldedPassages]]:
    """Yield the passages that are long enough to look for, each group with whether it keeps its digits."""
    for form in _forms(items, table):
        folded = fold(Ragged.from_strings(form.texts), table)
        no_partners = Ragged(np.empty(0, np.uint8), np.zeros(len(folded) + 1, np.int64))
        partners = fold(no_partners if form.partners is None else Ragged.from_strings(form.partners), table)
        letters, partner_letters = without_digits(folded), without_digits(partners)
        count = letters.lengths + partner_letters.lengths
        needs_digits = (count - form.added < DISTINCTIVE_LETTERS) & (folded.lengths + partners.lengths > count)
        for with_digits, texts, nearby in ((False, letters, partner_letters), (True, folded, partners)):
            chosen = np.flatnonzero((needs_digits == with_digits) & (texts.lengths - form.added >= form.least))
            passages = FoldedPassages(
                letters=texts.take(chosen),
                rows=form.rows[chosen],
                is_phrase=(texts.lengths[chosen] < _LONG_LETTERS) | form.always_phrase,
                unless_stock=np.full(len(form.rows), form.unless_stock)[chosen],
                partner_length=nearby.lengths[chosen] * (1 if form.partners_follow else -1),
                partner_checksum=checksums(nearby)[chosen],
            )
            yield with_digits, passages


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
    questions, choices = items.question.take(short), items.choices.take(short)
    yield from _with_all_choices(short, questions, choices)
    yield from _with_one_choice(short, questions, choices, table)


def _filled_blanks(items: Items) -> Iterator[Form]:
    """Yield each question that has a blank, such as WinoGrande's `_`, with each choice in that blank."""
    halves = pc.extract_regex(items.question, _BLANK)
    rows = np.flatnonzero(halves.is_valid().to_numpy(zero_copy_only=False))
    choices = items.choices.take(rows)
    rows = rows[pc.list_parent_indices(choices).to_numpy()]
    before, after = halves.take(rows).flatten()
    yield Form(rows, joined(before, choices.flatten(), after), always_phrase=True)


def _labels(choices: pa.Array) -> pa.Array:
    """Return the letter of each of the flattened choices."""
    owners = pc.list_parent_indices(choices).to_numpy()
    letters = pa.array(string.ascii_lowercase, pa.large_string())  # not a constant, since making it imports pandas
    return letters.take(np.arange(len(owners)) - choices.offsets.to_numpy()[owners])


def _with_all_choices(rows: np.ndarray, questions: pa.Array, choices: pa.Array) -> Iterator[Form]:
    """Yield each question with its choices, plain and lettered."""
    counts = pc.list_value_length(choices).to_numpy()
    several, newline = np.flatnonzero(counts > 1), pa.scalar("\n", pa.large_string())
    rows, questions, choices, counts = rows[several], questions.take(several), choices.take(several), counts[several]
    lettered = pa.ListArray.from_arrays(choices.offsets, joined(_labels(choices), choices.flatten()))
    lettered = pc.binary_join(lettered, newline)
    yield Form(rows, joined(questions, pc.binary_join(choices, newline)), always_phrase=True)
    yield Form(rows, joined(questions, lettered), added=counts)
    for heading in _BEFORE_CHOICES:
        yield Form(rows, joined(questions, heading, lettered), added=counts + len(heading), always_phrase=True)


def _with_one_choice(rows: np.ndarray, questions: pa.Array, choices: pa.Array, table: np.ndarray) -> Iterator[Form]:
    """Yield each question with each choice as its answer.

    The longer of the two is a phrase, and the other its partner, so any few words may stand between them. A very short
    phrase may have no sampled n-gram to be indexed by, so such pairs are also joined by each of the usual words.
    """
    owners = pc.list_parent_indices(choices).to_numpy()
    rows, asked, answers, labels = rows[owners], questions.take(owners), choices.flatten(), _labels(choices)
    yield Form(rows, joined(asked, answers))

    asked_size, answer_size = letter_counts(asked, table), letter_counts(answers, table)
    is_short = np.maximum(asked_size, answer_size) < LEAST_LETTERS
    is_paired = asked_size + answer_size >= LEAST_LETTERS
    is_paired &= np.minimum(asked_size, answer_size) >= _LEAST_PARTNER_LETTERS
    for follow, phrases, partners in ((True, asked, answers), (False, answers, asked)):
        chosen = np.flatnonzero(is_paired & ((asked_size >= answer_size) == follow))
        yield Form(
            rows[chosen],
            phrases.take(chosen),
            least=GRAM_LETTERS,
            always_phrase=True,
            unless_stock=is_short[chosen],
            partners=partners.take(chosen),
            partners_follow=follow,
        )

    rest = np.flatnonzero(is_short | ~is_paired)
    rows, asked, answers, labels = rows[rest], asked.take(rest), answers.take(rest), labels.take(rest)
    for lead in _BEFORE_ANSWER:
        yield Form(rows, joined(asked, lead, answers), added=len(lead.replace(" ", "")), always_phrase=True)
    for lead in ("", "answer"):
        yield Form(rows, joined(asked, lead, labels, answers), added=len(lead) + 1, always_phrase=True)
