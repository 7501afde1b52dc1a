"""Thins the candidates for a tokenizer's sample, so that the sample has about the mix that train will have."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from corpus_assets.recipe.mix import SOURCE, Division
from corpus_assets.runtime.store import Store
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.mix.block_strata import Rule
from corpus_assets.stages.mix.strata import classify, expected_draws, rule_of
from corpus_assets.steps.corpus_protocol import BUILT_IN_COLUMNS, TOKENS

AnyDivision = TypeVar("AnyDivision", bound=Division)
# The most upweighted strata, up to this share of the mix, may fall short. Or a tiny one would shrink the whole sample.
_SHORT_SHARE = 0.1
_LEAST_BYTES_PER_ENTRY = 50  # a smaller sample is topped up, whatever its mix, since it could not fill the vocabulary
_BYTES_PER_TOKEN = 4


class MixInputs(NamedTuple):
    """Says where a sample that follows the mix finds the mix's columns."""

    fields: Store  # caches the input fields
    has_later_steps: bool  # whether a name that is no column yet may become one after tokenizing


def following_mix(
    context: Context, mix: MixInputs, survivors: Survivors, sizes: np.ndarray, candidates: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """Return those `candidates` that a sample in the mix may hold, in order. `turns` are their random 64-bit keys.

    `sizes` has the bytes of every surviving document, which stand in for the tokens that are not yet known.
    """
    recipe, tokens = context.recipe, -(-sizes // _BYTES_PER_TOKEN)
    assert recipe.tokenizer
    stored = {*BUILT_IN_COLUMNS, *survivors.column_names()}

    def is_known(name: str) -> bool:
        return name != TOKENS and (name in stored or not mix.has_later_steps)

    rules = [_before_tokenizing(rule_of(phase), is_known) for phase in recipe.tokenizer_mixes]
    # Without its whole `where`, a phase without `tokens` would seem to be as large as the corpus.
    rules = [rule for rule in rules if rule.mix.tokens or rule.conditions == rule_of(rule.mix).conditions] or rules
    divided, repeats = classify(context, mix.fields, survivors, tokens, rules, {})
    weights = expected_draws(divided, tokens, repeats)[candidates]
    candidates, turns, weights = candidates[weights > 0], turns[weights > 0], weights[weights > 0].astype(float)
    levels, places = np.unique(weights, return_inverse=True)
    mass = np.cumsum(np.bincount(places, weights * sizes[candidates]))
    full = levels[np.searchsorted(mass, (1 - _SHORT_SHARE) * mass[-1])] if len(mass) else 1
    keys = turns / 2.0**64 * full / weights
    by_key = np.argsort(keys)
    least = np.searchsorted(
        np.cumsum(sizes[candidates[by_key]], dtype=np.int64), _LEAST_BYTES_PER_ENTRY * recipe.tokenizer.vocab_size
    )
    return candidates[by_key[: max(np.count_nonzero(keys <= 1), int(least) + 1)]]


def _before_tokenizing(rule: Rule, is_known: Callable[[str], bool]) -> Rule:
    """Leave out the terms and divisions that need columns which only exist after tokenizing."""
    conditions = tuple(term for term in rule.conditions if all(map(is_known, term.names)))
    # Sizes count only roughly, so that lowering one a little does not train and tokenize anew.
    size = rule.mix.tokens and round(2 ** (round(2 * math.log2(rule.mix.tokens)) / 2))
    return Rule(_known_divisions(rule.mix, is_known).model_copy(update={"tokens": size}), conditions)


def _known_divisions(division: AnyDivision, is_known: Callable[[str], bool]) -> AnyDivision:
    if not is_known(division.by):
        return division.model_copy(update={"by": SOURCE, "shares": None, "alpha": None})
    nested = {name: _known_divisions(inner, is_known) for name, inner in division.nested.items()}
    return division.model_copy(update={"shares": division.shares and division.shares | nested})
