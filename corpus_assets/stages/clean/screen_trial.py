"""Tests a build's screens: plants variants of a sample of their items among prose, in memory, and counts those found.

The variants are written as a web page would write them, with no code in common with the passages that are indexed.
"""

import re
import string
import textwrap
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.manifest import Planted
from corpus_assets.stages.clean.screen_items import Items
from corpus_assets.stages.clean.screen_passages import DISTINCTIVE_LETTERS, letter_counts
from corpus_assets.stages.clean.screen_search import Searcher

_SAMPLE = 100  # items per screen
_MOST_BYTES = 20_000  # of a sampled item, since a heldout may be a whole book
_BEFORE = "The committee met again on Tuesday, and its notes were passed around the following week."
_AFTER = "Nobody had anything to add, so the meeting closed a little earlier than usual."
_TYPOGRAPHY = str.maketrans({"'": "\u2019", '"': "\u201d", "-": "\u2013", " ": "\u00a0 "})


class Specimen(NamedTuple):
    """Holds one sampled item."""

    rank: int
    item: int
    whole: str
    question: str
    choices: list[str]
    distinctive: bool


def sampled(specimens: list[Specimen], items: Items, first: int, table: np.ndarray) -> list[Specimen]:
    """Return the sample after one more batch, whose first item has the number `first`. Batch sizes do not matter."""
    rows = np.flatnonzero(pc.binary_length(items.whole).to_numpy() <= _MOST_BYTES)
    ranks = (first + rows + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    chosen = np.argsort(ranks)[:_SAMPLE]
    rows = rows[chosen]
    texts = [column.take(rows).to_pylist() for column in (items.whole, items.question, items.choices)]
    distinctive = letter_counts(items.question.take(rows), table) >= DISTINCTIVE_LETTERS
    added = map(Specimen, ranks[chosen].tolist(), (first + rows).tolist(), *texts, distinctive.tolist())
    return sorted([*specimens, *added])[:_SAMPLE]


def _variants(specimen: Specimen) -> dict[str, str | None]:
    """Return the item in each form, or None where the form does not apply to it."""
    whole, question, choices = specimen.whole, specimen.question, specimen.choices
    lettered = "\n".join(f"({label}) {choice}" for label, choice in zip(string.ascii_uppercase, choices, strict=False))
    renumbered = re.sub(r"\d{1,9}", lambda number: str(int(number[0]) * 3 + 7), whole)
    return {
        "verbatim": whole,
        "lower case, no punctuation": re.sub(r"[^\w\s]", "", whole.lower()),
        "other quotes and layout": textwrap.indent(textwrap.fill(whole, 40), "> ").translate(_TYPOGRAPHY),
        "lettered choices": f"Question: {question}\n{lettered}" if len(choices) > 1 else None,
        "one choice": f"{question}\nAnswer: {choices[specimen.item % len(choices)]}" if len(choices) > 1 else None,
        "question alone": question if choices and specimen.distinctive else None,
        "numbers changed": renumbered if renumbered != whole else None,
    }


def trial(specimens: list[Specimen], searcher: Searcher) -> dict[str, Planted]:
    """Count, by form, the variants that were planted and those that were traced to their own item."""
    variants, results = list(map(_variants, specimens)), {}
    for form in variants[0] if variants else ():
        rows = [row for row, texts in enumerate(variants) if texts[form]]
        if rows:
            matches = searcher.matches(
                Ragged.from_texts([f"{_BEFORE}\n{variants[row][form]}\n{_AFTER}" for row in rows])
            )
            planted = np.array([specimens[row].item for row in rows])
            found = int(np.count_nonzero(matches.item == planted[matches.row]))
            results[form] = Planted(planted=len(rows), found=found)
    return results
