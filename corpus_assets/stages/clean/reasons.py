"""Defines the codes by which stages say why a document is not in the release. Most rise in the stages' order."""

from enum import IntEnum

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe

CODES = 256
_MAX_STEP_REASONS = 235


class Reason(IntEnum):
    KEPT = 0
    UNREADABLE = 1
    EMPTY = 2
    SKIPPED = 3  # a sound record that is no document, such as a picture or a crawl's request
    STEP = 4  # and up: the reasons of the recipe's steps
    CORPUS_STEP = 242  # and down: those of its corpus steps
    JOINED = 243  # its text is a part of another record's document
    FILTERED = 244  # by `where`
    CONTAMINATED = 245
    EXCLUDED = 246
    HELDOUT_RELATIVE = 247
    EXACT_DUPLICATE = 248
    NEAR_DUPLICATE = 249
    REPEATED_LINES = 250
    SUBSTRING_DUPLICATE = 251
    CONTROL_TOKEN = 252
    OVER_BUDGET = 253
    # These two are never listed as removals.
    STILL_HELD_OUT = 254  # an input record that a frozen heldout stands for
    FORMER_MEMBER = 255  # the keys of a document that was removed from a frozen heldout's family


def built_in_reason_names() -> list[str]:
    """Return the name of each code, with "" for those that depend on the recipe."""
    names = [""] * CODES
    for reason in set(Reason) - {Reason.STEP, Reason.CORPUS_STEP}:
        names[reason] = reason.name.lower()
    return names


def cleaning_reason_names(recipe: Recipe) -> list[str]:
    """Return the name of each code that can occur before the recipe's corpus steps."""
    names = built_in_reason_names()
    steps = list(dict.fromkeys(step.reason for source in recipe.sources for step in recipe.steps_for(source)))
    if len(steps) > _MAX_STEP_REASONS:
        raise CorpusError(f"steps: there are {len(steps)} different ones, and the limit is {_MAX_STEP_REASONS}")
    names[Reason.STEP : Reason.STEP + len(steps)] = steps
    return names


def reason_names(recipe: Recipe) -> list[str]:
    """Return the name of each code."""
    names = cleaning_reason_names(recipe)
    for position, step in enumerate(recipe.corpus_steps):
        if names[Reason.CORPUS_STEP - position]:
            raise CorpusError(f"corpus_steps: with so many different `steps`, the limit is {position}; remove some")
        names[Reason.CORPUS_STEP - position] = step.reason
    return names


def codes_in_order(recipe: Recipe) -> list[int]:
    """Return all codes in the order in which the stages give them."""
    steps = [Reason.CORPUS_STEP - position for position in range(len(recipe.corpus_steps))]
    return [
        *(code for code in range(Reason.OVER_BUDGET) if code not in steps),
        *steps,
        *range(Reason.OVER_BUDGET, CODES),
    ]


def is_removal(reasons: np.ndarray) -> np.ndarray:
    """Tell which of these reasons the provenance lists as removals."""
    return (reasons != Reason.KEPT) & (reasons < Reason.STILL_HELD_OUT)


def nothing_left(recipe: Recipe, by_reason: np.ndarray, names: list[str]) -> CorpusError:
    """Return the error for a corpus whose records all go. `by_reason` and `names` have each code's count and name."""
    if recipe.pilot and not by_reason.any():
        return CorpusError("--sample: no record was drawn; raise the share, or check the sources' files")
    counts = ", ".join(f"{count:,} {names[code]}" for code, count in enumerate(by_reason) if count and code)
    found = f"of {by_reason.sum():,} records: {counts}" if by_reason.any() else "the input files hold no records"
    return CorpusError(f"no document is left to train on ({found}); check the sources' files and text, and the filters")
