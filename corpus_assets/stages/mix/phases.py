"""Turns a recipe's mixes into each phase's copies of each document, and describes the result by stratum."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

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


class Supply(NamedTuple):
    """Holds the columns of all documents. `lengths` is 0 for those that train cannot have."""

    uids: np.ndarray
    lengths: np.ndarray
    repeats: np.ndarray


class PlannedPhase(NamedTuple):
    entry: PhaseEntry
    copies: np.ndarray  # per document


class Plan(NamedTuple):
    phases: list[PlannedPhase]  # in the recipe's order
    lengths: np.ndarray  # per document; a few are shorter than the supply's


def plan_phases(recipe: Recipe, divided: Mapping[str, Strata], supply: Supply, heldouts: int, shortest: int) -> Plan:
    """Plan the phases whose strata are `divided`. `heldouts` is their tokens, which count towards a budget."""
    order = shuffled(where(supply.lengths > 0), supply.uids, stable_number(recipe.seed, "mix"))
    demands = []
    for name, strata in divided.items():
        offered = strata.totals(supply.lengths, supply.repeats)
        shares, held = strata.shares(offered), heldouts if recipe.budget else 0
        demands.append(
            Demand(
                name,
                strata.mix,
                strata.names,
                strata.of_documents[order],
                shares,
                int(offered[np.array(shares.wanted) > 0].sum()),
                held,
            )
        )
    lengths, repeats = supply.lengths[order], supply.repeats[order]
    planner = Planner(demands, lengths, repeats, shortest, recipe.unit)
    try:
        planner.plan()
    except Shortfall as error:
        wishes = [_wished(demand, divided[demand.name], supply) for demand in demands]
        raise Shortfall(error.lack, wishes) from None
    final_lengths = supply.lengths.copy()
    final_lengths[order] = lengths
    copies = dict(_copies(planner, order, repeats, len(final_lengths)))
    phases = []
    for demand in demands:
        strata, own = divided[demand.name], copies[demand.name]
        if not own.any():
            raise CorpusError(f"{demand.mix.key}: narrower phases draw all that it admits; raise its max_repeat")
        entry = _describe(demand, strata, supply, strata.totals(final_lengths, own))
        phases.append(PlannedPhase(entry.model_copy(update={"documents": int(np.count_nonzero(own))}), own))
    return Plan(phases, final_lengths)


def _copies(planner: Planner, order: np.ndarray, repeats: np.ndarray, count: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each phase's name, and its copies of all `count` documents."""
    for rows in stretches(len(order)):
        if (most := (planner.draws[:, rows].sum(axis=0, dtype=np.int32) * repeats[rows]).max()) > _MOST_COPIES:
            raise CorpusError(
                f"repeat: with max_repeat it gives a document {most:,} copies, and the limit is {_MOST_COPIES:,}; "
                "lower one of them"
            )
    for demand, draws in zip(planner.demands, planner.draws, strict=True):
        copies = np.zeros(count, np.int16)
        copies[order] = draws * repeats
        for made in [*demand.cuts, *(claim for _, claim in demand.claims)]:
            copies[order[made.candidate.document]] -= made.missing
        yield demand.name, copies


def _wished(demand: Demand, strata: Strata, supply: Supply) -> PhaseEntry:
    """Describe a phase as it would be if every stratum could fill its share."""
    tokens = demand.mix.tokens - demand.heldout_tokens if demand.mix.tokens else demand.tokens or demand.admitted
    return _describe(demand, strata, supply, np.array(apportion(max(int(tokens), 0), demand.shares.wanted)))


def _describe(demand: Demand, strata: Strata, supply: Supply, tokens: np.ndarray) -> PhaseEntry:
    rows = zip(strata.names, strata.totals(supply.lengths).tolist(), demand.shares.wanted, tokens.tolist(), strict=True)
    return PhaseEntry(
        name=demand.name,
        by=list(dict.fromkeys(division.by for division in demand.mix.divisions())),
        strata=[
            StratumEntry(name=list(name), supply=supplied, share=float(share), tokens=given)
            for name, supplied, share, given in rows
        ],
    )
