"""Lays out a release's mix as the rows that the card, the report, the explorer, Dagster and `corpus plan` all show."""

from typing import NamedTuple

from corpus_assets.release.manifest import PhaseEntry, StratumEntry

_MOST_ROWS = 40


class MixRow(NamedTuple):
    stratum: str
    supply: int
    wanted: str
    got: str
    epochs: str
    tokens: int


class MixTable(NamedTuple):
    phase: PhaseEntry
    rows: list[MixRow]

    @property
    def by(self) -> str:
        return " / ".join(self.phase.by)


def mix_tables(mix: list[PhaseEntry]) -> list[MixTable]:
    """Return a table for each phase, with its largest strata first. The last row of a long one sums up the others."""
    tables = []
    for phase in mix:
        strata = sorted(phase.strata, key=lambda stratum: (-stratum.tokens, -stratum.supply))
        if len(strata) > _MOST_ROWS:
            strata[_MOST_ROWS - 1 :] = [_together(strata[_MOST_ROWS - 1 :])]
        tables.append(MixTable(phase, [_row(stratum, phase.tokens) for stratum in strata if stratum.supply]))
    return tables


def _together(strata: list[StratumEntry]) -> StratumEntry:
    shares = [stratum.share for stratum in strata if stratum.share is not None]
    return StratumEntry(
        name=[f"{len(strata):,} others"],
        supply=sum(stratum.supply for stratum in strata),
        share=sum(shares) if shares else None,
        tokens=sum(stratum.tokens for stratum in strata),
    )


def _row(stratum: StratumEntry, total: int) -> MixRow:
    wanted, got = "" if stratum.share is None else f"{stratum.share:.2%}", f"{stratum.tokens / max(total, 1):.2%}"
    name = " / ".join(value or '""' for value in stratum.name)
    return MixRow(name, stratum.supply, wanted, got, f"{stratum.tokens / stratum.supply:.2f}", stratum.tokens)
