"""Thins the candidates for a tokenizer's sample, so that the sample has about the mix that train will have."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np

from corpus_assets.recipe.mix import SOURCE, Division
from corpus_assets.runtime.store import Store
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.mix.block_strata import Rule
from corpus_assets.stages.mix.strata import classify, expected_draws, known_columns, rule_of
from corpus_assets.steps.corpus_protocol import TOKENS

AnyDivision = TypeVar("AnyDivision", bound=Division)
# The most upweighted strata, up to this share of the mix, may fall short. Or a tiny one would shrink the whole sample.
_SHORT_SHARE = 0.1


def following_mix(
    context: Context, fields: Store, survivors: Survivors, sizes: np.ndarray, candidates: np.ndarray, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return those `candidates` that a sample in the mix may hold, and their new `turns`, which are random 64-bit keys.

    `sizes` has the bytes of every surviving document, which stand in for the tokens that are not yet known.
    """
    recipe, known = context.recipe, set(known_columns(survivors)) - {TOKENS}
    rules = [_before_tokenizing(rule_of(mix), known) for mix in recipe.tokenizer_mixes]
    divided, repeats = classify(context, fields, survivors, sizes, rules, {})
    weights = expected_draws(divided, sizes, repeats)[candidates]
    candidates, turns, weights = candidates[weights > 0], turns[weights > 0], weights[weights > 0].astype(float)
    levels, places = np.unique(weights, return_inverse=True)
    mass = np.cumsum(np.bincount(places, weights * sizes[candidates]))
    full = levels[np.searchsorted(mass, (1 - _SHORT_SHARE) * mass[-1])] if len(mass) else 1
    keys = turns / 2.0**64 * full / weights
    return candidates[keys <= 1], keys[keys <= 1]


def _before_tokenizing(rule: Rule, known: Collection[str]) -> Rule:
    """Leave out the terms and divisions that need columns which only exist after tokenizing."""
    conditions = tuple(term for term in rule.conditions if all(name in known for name in term.names))
    return Rule(_known_divisions(rule.mix, known), conditions)


def _known_divisions(division: AnyDivision, known: Collection[str]) -> AnyDivision:
    if division.by not in known:
        return division.model_copy(update={"by": SOURCE, "shares": None, "alpha": None})
    nested = {name: _known_divisions(inner, known) for name, inner in division.nested.items()}
    return division.model_copy(update={"shares": division.shares and division.shares | nested})
