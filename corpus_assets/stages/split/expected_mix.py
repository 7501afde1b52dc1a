"""Estimates each source's part in the corpus before it is sampled, so that the heldouts can have the same mix."""

import numpy as np

from corpus_assets.kernels.stretches import stretches
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.mix.strata import Strata, expected_draws


def expected_mix(
    recipe: Recipe, corpus: Corpus, divided: list[Strata], lengths: np.ndarray, copies: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Return the tokens that each source is likely to keep, counting each document once, and which documents it may.

    `divided` has the strata of the recipe's mixes, and `copies` the results of any SQL `repeat`.
    """
    sources, count = corpus.sources(), len(corpus.source_names)
    given = [source.repeat if isinstance(source.repeat, float) else 1 for source in recipe.sources]
    numeric = np.array(given + [1] * (count - len(given)))
    if divided:
        repeats = copies * np.ceil(numeric).astype(np.int16)[sources]
        chances = expected_draws(divided, lengths, repeats)
        np.minimum(chances, copies > 0, out=chances)
        return np.ceil(_totals(sources, lengths, chances, count)).astype(np.int64).tolist(), chances > 0
    supply = _totals(sources, lengths, copies > 0, count)
    mean_copies = numeric * (_totals(sources, lengths, copies, count) / np.maximum(supply, 1))
    return sampled_tokens(recipe, supply.astype(np.int64).tolist(), mean_copies.tolist()), copies > 0


def _totals(sources: np.ndarray, lengths: np.ndarray, factors: np.ndarray, count: int) -> np.ndarray:
    products = ((sources[rows], lengths[rows] * factors[rows].astype(float)) for rows in stretches(len(sources)))
    return sum((np.bincount(*product, minlength=count) for product in products), np.zeros(count))


def sampled_tokens(recipe: Recipe, supply: list[int], repeats: list[float]) -> list[int]:
    """Estimate how many of each source's `supply` of tokens a budget that samples sources will keep."""
    if not (budget := recipe.budget) or not budget.tokens:
        return supply
    sources = list(zip([source.name for source in recipe.sources], supply, repeats, strict=True))
    if shares := budget.given_shares:
        return [min(round(budget.tokens * shares[name] / max(repeat, 1)), tokens) for name, tokens, repeat in sources]
    sampled = budget.sample or [source.name for source in recipe.sources]
    pool = sum(repeat * tokens for name, tokens, repeat in sources if name in sampled)
    whole = sum(repeat * tokens for name, tokens, repeat in sources if name not in sampled)
    share = min(max(budget.tokens - whole, 0) / (pool or 1), 1)
    return [round(tokens * share) if name in sampled else tokens for name, tokens, _ in sources]
