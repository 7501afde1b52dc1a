"""Why a document is not in the release, as the codes that stages pass on."""

from enum import IntEnum

import numpy as np

from corpus_assets.recipe.model import Recipe


class Reason(IntEnum):
    KEPT = 0
    UNREADABLE = 1
    EMPTY = 2
    TOO_SHORT = 3
    TOO_LONG = 4
    KEYBOARD_MASH = 5
    TRASH = 6
    CONTAMINATED = 7
    HELDOUT_RELATIVE = 8
    EXACT_DUPLICATE = 9
    NEAR_DUPLICATE = 10
    SUBSTRING_DUPLICATE = 11
    CONTROL_TOKEN = 12
    OVER_BUDGET = 13
    # These two are never listed as removals.
    STILL_HELD_OUT = 14  # an input record that a frozen heldout stands for
    FORMER_MEMBER = 15  # the keys of a document that was removed from a frozen heldout's family
    CUSTOM = 16  # plus the step's position in clean.custom


def reason_names(recipe: Recipe) -> list[str]:
    return [reason.name.lower() for reason in Reason][:-1] + [step.label for step in recipe.clean.custom]


def is_removal(reasons: np.ndarray) -> np.ndarray:
    return (reasons != Reason.KEPT) & (reasons != Reason.STILL_HELD_OUT) & (reasons != Reason.FORMER_MEMBER)
