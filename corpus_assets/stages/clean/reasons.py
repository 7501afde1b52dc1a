"""Why a document is not in the release, as the codes that stages pass on. Most rise in the stages' order."""

from enum import IntEnum

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe

CODES = 256


class Reason(IntEnum):
    KEPT = 0
    UNREADABLE = 1
    EMPTY = 2
    SKIPPED = 3  # a sound record that is no document, such as a picture or a crawl's request
    STEP = 4  # and up: the reasons of the recipe's steps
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


_MAX_STEP_REASONS = 235


def reason_names(recipe: Recipe | None = None) -> list[str]:
    """The name of each code. Those of the steps need the recipe."""
    names = [""] * CODES
    for reason in Reason:
        names[reason] = reason.name.lower()
    sources = recipe.sources if recipe else ()
    steps = list(dict.fromkeys(step.reason for source in sources if recipe for step in recipe.steps_for(source)))
    if len(steps) > _MAX_STEP_REASONS:
        raise CorpusError(f"steps: there are {len(steps)} different ones, and the limit is {_MAX_STEP_REASONS}")
    names[Reason.STEP : Reason.STEP + len(steps)] = steps
    return names


def is_removal(reasons: np.ndarray) -> np.ndarray:
    return (reasons != Reason.KEPT) & (reasons < Reason.STILL_HELD_OUT)
