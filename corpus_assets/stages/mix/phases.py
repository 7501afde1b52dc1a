"""Turns a recipe's mixes into each phase's copies of each document, and describes the result by stratum."""

from collections.abc import Iterator

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import where
from corpus_assets.kernels.sorting import shuffled
from corpus_assets.kernels.stretches import stretches
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.manifest import PhaseEntry, StratumEntry
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.stages.mix.planner import Demand, Planner
from corpus_assets.stages.mix.shares import apportion
from corpus_assets.stages.mix.shortfall import Shortfall
from corpus_assets.stages.mix.strata import Strata

_MOST_COPIES = 2**15 - 1


def drawing_order(recipe: Recipe, uids: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Return the documents in the mask `train`, in the seeded order in which they are drawn."""
    return shuffled(where(train), uids, stable_number(recipe.seed, "mix"))


def plan_phases(
    recipe: Recipe, divided: list[Strata], order: np.ndarray, lengths: np.ndarray, repeats: np.ndarray, shortest: int
) -> Iterator[tuple[PhaseEntry, np.ndarray]]:
    """Plan the recipe's mixes over the documents in `order`. Yield each one's entry, and its copies of all documents.

    To save memory it works in place: `divided` is put into that order, and a few of `lengths` are shortened.
    """
    # Gathering in a random order is slow, so what is the same for all documents is not gathered.
    own_lengths, own_repeats = lengths[order], repeats[order] if recipe.repeats else np.ones(len(order), np.int16)
    heldouts = int(lengths.sum(dtype=np.int64) - own_lengths.sum(dtype=np.int64)) if recipe.budget else 0
    demands, supplies = [], []
    for name, strata in zip(recipe.mixes, divided, strict=True):
        strata.of_documents = strata.of_documents[order]
        supplies.append(strata.totals(own_lengths))
        offered = strata.totals(own_lengths, own_repeats) if recipe.repeats else supplies[-1]
        shares = strata.shares(offered)
        admitted = int(offered[np.array(shares.wanted) > 0].sum())
        demands.append(Demand(name, strata.mix, strata.names, strata.of_documents, shares, admitted, heldouts))
    planner = Planner(demands, own_lengths, own_repeats, shortest, recipe.unit)
    try:
        planner.plan()
    except Shortfall as error:
        raise Shortfall(error.lack, list(map(_wished, demands, supplies))) from None
    if recipe.repeats:
        _require_few_copies(planner.draws, own_repeats)
    draws = {demand.name: row for demand, row in zip(planner.demands, planner.draws, strict=True)}
    for demand, strata, supply in zip(demands, divided, supplies, strict=True):
        drawn = draws[demand.name] * own_repeats
        for made in demand.all_cuts:
            drawn[made.candidate.document] -= made.missing
            lengths[order[made.candidate.document]] = made.length
        if not (documents := int(np.count_nonzero(drawn))):
            raise CorpusError(f"{demand.mix.key}: narrower phases draw all that it admits; raise its max_repeat")
        tokens = strata.totals(own_lengths, drawn)
        for stratum, claim in demand.claims:
            tokens[stratum] += claim.tokens
        copies = np.zeros(len(lengths), np.int16)
        for rows in stretches(len(order)):
            places = np.flatnonzero(drawn[rows])
            copies[order[rows][places]] = drawn[rows][places]
        yield _describe(demand, supply, tokens.tolist(), documents), copies


def _require_few_copies(draws: np.ndarray, repeats: np.ndarray) -> None:
    for rows in stretches(len(repeats)):
        if (most := (draws[:, rows].sum(axis=0, dtype=np.int32) * repeats[rows]).max()) > _MOST_COPIES:
            raise CorpusError(
                f"repeat: with max_repeat it gives a document {most:,} copies, and the limit is {_MOST_COPIES:,}; "
                "lower one of them"
            )


def _wished(demand: Demand, supply: np.ndarray) -> PhaseEntry:
    """Describe a phase as it would be if every stratum could fill its share."""
    tokens = demand.mix.tokens - demand.heldout_tokens if demand.mix.tokens else demand.tokens or demand.admitted
    return _describe(demand, supply, apportion(max(int(tokens), 0), demand.shares.wanted))


def _describe(demand: Demand, supply: np.ndarray, tokens: list[int], documents: int = 0) -> PhaseEntry:
    rows = zip(demand.names, supply.tolist(), demand.shares.wanted, tokens, strict=True)
    return PhaseEntry(
        name=demand.name,
        by=list(dict.fromkeys(division.by for division in demand.mix.divisions())),
        documents=documents,
        strata=[
            StratumEntry(name=list(name), supply=supplied, share=float(share), tokens=given)
            for name, supplied, share, given in rows
        ],
    )
