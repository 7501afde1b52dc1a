"""Decides how often each phase draws each document, so that every phase has its tokens and shares.

The narrowest phase goes first. Each fills its strata with the documents that have been drawn least, in one seeded
order. Phases then fill again, in turn, until none could exchange a draw for a document that is used less.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels import draws as kernels
from corpus_assets.kernels.keys import sum_by
from corpus_assets.recipe.mix import Mix
from corpus_assets.stages.mix.remainders import Candidate, Cut, cut, cut_two, exchange
from corpus_assets.stages.mix.shares import Shares, Stratum, apportion
from corpus_assets.stages.mix.shortfall import Lack, Shortfall

_ROUNDS = 40
_CANDIDATES = 24  # on either side of a stratum's last draw


@dataclass
class Demand:
    """Holds what one phase asks for, and what the planner has given it."""

    name: str
    mix: Mix
    names: list[Stratum]
    strata: np.ndarray  # per document, or -1 if the phase does not admit it
    shares: Shares
    admitted: int  # the tokens of the strata that have a share
    heldout_tokens: int = 0  # that count towards `mix.tokens`
    tokens: int = 0  # of train
    given: np.ndarray | None = None  # each stratum's tokens, if its last fill was exact
    cuts: list[Cut] = field(default_factory=list)
    # By stratum, the cut documents that it has to itself for good. They are in no phase's `strata` while it is planned.
    claims: list[tuple[int, Cut]] = field(default_factory=list)
    lack: Lack | None = None  # what its first fill lacked, given the narrower phases

    @property
    def all_cuts(self) -> list[Cut]:
        return [*self.cuts, *(claim for _, claim in self.claims)]


class Planner:
    """Plans the `draws` of documents that are in their seeded order. It shortens a few of `lengths` in place.

    `demands` has the narrowest phase first, and `draws` a row for each. No document is cut to less than `shortest`.
    """

    def __init__(
        self, demands: list[Demand], lengths: np.ndarray, repeats: np.ndarray, shortest: int, unit: str
    ) -> None:
        self.demands = sorted(demands, key=lambda demand: (demand.admitted, demand.mix.takes_all))
        self.draws = np.zeros((len(demands), len(lengths)), np.uint8)
        self._lengths, self._repeats, self._shortest, self._unit = lengths, repeats, shortest, unit
        self._caps = np.array([demand.mix.max_repeat for demand in self.demands])

    def plan(self) -> None:
        """Fill every phase. Raise `Shortfall`, with the largest size that would work, if one cannot be filled."""
        phases = range(len(self.demands))
        for _ in range(_ROUNDS):
            if not sum(map(self._improve, phases)):
                return
        unfilled = [self.demands[phase] for phase in phases if not self._is_filled(phase)]
        if unfilled and (lacks := [demand.lack for demand in self.demands if demand.lack]):
            raise Shortfall(lacks[0])
        key = (unfilled or self.demands)[-1].mix.key
        raise CorpusError(
            f"{key}: its few documents cannot add up to exactly its {self._unit}, since other phases need them too "
            "or none can be cut to fit; change tokens a little, or let it admit more"
        )

    def _improve(self, phase: int) -> bool:
        """Fill the phase again, unless it has its tokens from the least used documents. Tell whether it had to."""
        demand = self.demands[phase]
        if demand.mix.takes_all:  # it sees only the narrower phases, so it yields to them
            return bool(kernels.take_all(self.draws[: phase + 1], self._caps[: phase + 1], phase, demand.strata))
        if demand.given is not None:
            is_filled, is_even = self._survey(phase)
            if is_filled and is_even:
                return False
        self._fill(phase)
        return True

    def _is_filled(self, phase: int) -> bool:
        return self.demands[phase].mix.takes_all or self._survey(phase)[0]

    def _state(self, phase: int) -> tuple[int, tuple[Any, ...]]:
        """Return a bound on any document's draws, and the arguments that the kernels start with."""
        most = self.draws.max(axis=1, initial=0)
        levels = int(most.sum()) - int(most[phase]) + int(self._caps[phase])
        return levels, (self.draws, self._caps, phase, levels, self.demands[phase].strata, self._lengths, self._repeats)

    def _survey(self, phase: int) -> tuple[bool, bool]:
        """Tell whether the phase has its tokens within the caps, and whether no stratum leaves out a cheaper draw."""
        demand, (levels, state) = self.demands[phase], self._state(phase)
        tokens, dearest, cheapest = kernels.survey(*state, len(demand.names))
        for candidate, length, missing in demand.cuts:
            tokens[demand.strata[candidate.document]] -= length * missing
        is_filled = demand.given is not None and np.array_equal(tokens, demand.given) and dearest.max() < levels
        return bool(is_filled), bool((dearest <= cheapest).all())

    def _fill(self, phase: int) -> None:
        demand = self.demands[phase]
        while demand.cuts:
            candidate = demand.cuts.pop().candidate
            self._lengths[candidate.document] = candidate.length
        levels, state = self._state(phase)
        offered, pools = kernels.tokens_by_cost(*state, len(demand.names)), demand.shares.pools
        if not demand.tokens:
            self._set_size(demand, offered, levels)
        wanted = np.array(demand.shares.wanted, float)
        last_cost, given, allowance = (np.zeros(len(pools), np.int64) for _ in range(3))
        quotas = apportion(demand.tokens, demand.shares.of_pools())
        for stratum, claim in demand.claims:
            quotas[pools[stratum]] = max(quotas[pools[stratum]] - claim.tokens, 0)
        for pool, quota in enumerate(quotas):
            members = np.flatnonzero(pools == pool)
            last_cost[members], given[members], allowance[members] = _quotas(offered[members], wanted[members], quota)
        taken, left = kernels.fill(*state, last_cost, allowance, _CANDIDATES)
        given -= allowance
        left[wanted == 0] = -1
        candidates = [self._candidates(phase, *rows) for rows in zip(taken, left, strict=True)]
        demand.given = given if self._make_exact(phase, candidates, given, allowance) else None

    def _set_size(self, demand: Demand, offered: np.ndarray, levels: int) -> None:
        """Settle the phase's tokens, and note whether the narrower phases leave enough. Raise if nothing could."""
        mix, pools, shares = demand.mix, demand.shares.pools, demand.shares.of_pools()
        left, whole = (
            sum_by(pools, costs.sum(axis=1), len(shares)).tolist() for costs in (offered[:, :levels], offered)
        )
        largest, pool = min((left[pool] // share, pool) for pool, share in enumerate(shares) if share)
        demand.tokens = mix.tokens - demand.heldout_tokens if mix.tokens else largest
        if demand.tokens <= 0 and mix.tokens:
            raise CorpusError(f"{mix.key}: the heldouts have {demand.heldout_tokens:,} {self._unit}; raise tokens")
        if 0 < demand.tokens <= largest:
            return
        members = np.flatnonzero(pools == pool)
        who = f"{mix.by} {' / '.join(demand.names[members[0]])}" if len(members) == 1 else "the strata without a share"
        demand.lack = Lack(
            mix=mix,
            stratum=who,
            share=shares[pool],
            available=left[pool],
            is_shared=left[pool] < whole[pool],
            wanted=round(demand.tokens * shares[pool]),
            largest=largest and largest + demand.heldout_tokens,
            unit=self._unit,
        )
        if not demand.tokens or any(map(int.__gt__, apportion(demand.tokens, shares), whole)):
            raise Shortfall(demand.lack)

    def _candidates(self, phase: int, taken: np.ndarray, left: np.ndarray) -> list[Candidate]:
        documents = np.sort(np.append(taken[taken >= 0], left[left >= 0]))
        is_taken, repeats = np.isin(documents, taken), self._repeats[documents].astype(np.int64)
        columns = documents, self._lengths[documents], repeats, (self.draws[phase, documents] - is_taken) * repeats
        return [Candidate(*row) for row in zip(*(column.tolist() for column in (*columns, is_taken)), strict=True)]

    def _make_exact(self, phase: int, candidates: list[list[Candidate]], given: np.ndarray, short: np.ndarray) -> bool:
        """Make up what each stratum is `short` of, and add it to `given`. Tell whether the phase's total is met.

        What a stratum cannot make up passes to a larger one. Cutting a document that another phase draws comes last,
        and the phase must then fill again.
        """
        demand = self.demands[phase]
        pools = demand.shares.pools
        in_turn = np.lexsort((given, pools, sum_by(pools, given + short, len(pools))[pools])).tolist()
        ends_pool = np.diff(pools[in_turn], append=-1) != 0
        turns = [(stratum, int(short[stratum]), bool(ends)) for stratum, ends in zip(in_turn, ends_pool, strict=True)]
        turns += [(stratum, 0, True) for stratum in reversed(in_turn)]
        owed = demand.tokens - int(given.sum() + short.sum()) - sum(claim.tokens for _, claim in demand.claims)
        for stratum, lacking, may_cut in turns:
            if (owed := owed + lacking) > 0:
                before, owed = owed, exchange(candidates[stratum], owed)
                if owed and may_cut and (made := self._cut_one(phase, candidates[stratum], owed, shared=False)):
                    demand.cuts.append(made)
                    owed = 0
                given[stratum] += before - owed
        for candidate in [*(one for some in candidates for one in some), *(made.candidate for made in demand.cuts)]:
            self.draws[phase, candidate.document] = candidate.draws
        for stratum in reversed(in_turn) if owed > 0 else ():
            one = self._cut_one(phase, candidates[stratum], owed, shared=True)
            if claims := [one] if one else cut_two(self._uncut(candidates[stratum]), owed, self._shortest):
                for made in claims:
                    self._claim(phase, stratum, made)
                break
        return not owed

    def _claim(self, phase: int, stratum: int, made: Cut) -> None:
        """Take a cut document away from the other sized phases. Sharing it, each cut would upset another's count."""
        document = made.candidate.document
        for other, demand in enumerate(self.demands):
            if not demand.mix.takes_all:
                demand.strata[document], self.draws[other, document] = -1, 0
        self.draws[phase, document], self._lengths[document] = made.candidate.draws, made.length
        self.demands[phase].claims.append((stratum, made))

    def _uncut(self, candidates: list[Candidate]) -> list[Candidate]:
        already_cut = {made.candidate.document for demand in self.demands for made in demand.cuts}
        return [candidate for candidate in candidates if candidate.document not in already_cut]

    def _cut_one(self, phase: int, candidates: list[Candidate], owed: int, shared: bool) -> Cut | None:
        """Make up `owed` by cutting a candidate that other phases draw if `shared`, or else one that they do not."""
        for victim in reversed(self._uncut(candidates)):
            draws = self.draws[:, victim.document]
            if shared != (draws.sum() > draws[phase]):
                continue
            if made := cut(candidates, victim, owed, self._shortest):
                self._lengths[victim.document] = made.length
                candidates.remove(victim)
                return made
        return None


def _quotas(offered: np.ndarray, wanted: np.ndarray, quota: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread a pool's quota over its strata, which have `offered` tokens at each cost.

    Return for each stratum the cost of its last draws, its tokens, and those of them at that cost. The strata have
    their `wanted` proportions, except that the others make up for one that runs out.
    """
    up_to, no_cost = np.cumsum(offered, axis=1), offered.shape[1] // 2 - 1
    allowed = up_to[:, no_cost]
    least, most = (0, allowed) if quota <= allowed.sum() else (allowed, up_to[:, -1])
    tokens = np.minimum(quota, most)
    if len(wanted) > 1:
        low, high = 0.0, float((most / np.where(wanted > 0, wanted, np.inf)).max()) + 1
        for _ in range(80):
            middle = (low + high) / 2
            low, high = (middle, high) if np.clip(middle * wanted, least, most).sum() <= quota else (low, middle)
        tokens = np.clip(low * wanted, least, most).astype(np.int64)
        tokens[np.flatnonzero((tokens < most) & (wanted > 0))[: quota - tokens.sum()]] += 1
    costs = np.minimum((up_to <= tokens[:, None]).sum(axis=1), np.where(tokens <= allowed, no_cost, 2 * no_cost + 1))
    return costs, tokens, tokens - (up_to - offered)[np.arange(len(costs)), costs]
