"""Holds an ablation's result, and words it once for the terminal, the page and Dagster."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from corpus_assets.commands.ablate.statistics import Comparison
from corpus_assets.release.layout import Json

NOTABLE_SHARE = 0.01  # of an evaluation set in train; any two corpora share a few stock phrases


class TrainingRecord(NamedTuple):
    curve: list[float]  # the mean training loss, in nats per token, over equal stretches of the run
    epochs: float


class ReleaseResult(NamedTuple):
    label: str
    folder: Path
    records: list[TrainingRecord]  # by seed


class SetResult(NamedTuple):
    name: str
    bytes: int
    comparison: Comparison
    in_train: list[float]  # for each release, the share of the set that its train holds


@dataclass(frozen=True)
class Result:
    model: str
    tokens: int  # of each run
    releases: list[ReleaseResult]
    sets: list[SetResult]
    warnings: list[str]
    reading = "Lower is better. The intervals are at 95%, and those of the differences widen with more comparisons."

    @property
    def setup(self) -> str:
        seeds = len(self.releases[0].records)
        return f"Trained {self.model} on {self.tokens:,} tokens of each release, with {seeds} seed{'s' * (seeds > 1)}"

    @property
    def headings(self) -> list[str]:
        return ["Evaluation set", "Release", "Bits per byte", f"Minus {self.releases[0].label}", "In train"]

    def rows(self) -> list[list[str]]:
        """List the table's rows, one for each evaluation set and release."""
        rows = []
        for scored, (number, release) in itertools.product(self.sets, enumerate(self.releases)):
            comparison, difference = scored.comparison, ""
            score = _with_margin(f"{comparison.releases[number].mean:.4f}", comparison.margin(number))
            if number:
                margin = comparison.difference_margin(number, 0)
                difference = _with_margin(f"{comparison.difference(number, 0):+.4f}", margin)
            rows.append([scored.name, release.label, score, difference, f"{scored.in_train[number]:.1%}"])
        return rows

    def verdict(self, scored: SetResult) -> str:
        """Say which release is best on this set, or why none is named."""
        comparison, labels = scored.comparison, [release.label for release in self.releases]
        if len(labels) == 1:
            return "there is one release, so nothing is compared"
        if comparison.margin(0) is None:
            return "one seed cannot show a difference; give --seeds 3 or more"
        if (best := comparison.best) is not None:
            has_seen = scored.in_train[best] - min(scored.in_train) >= NOTABLE_SHARE
            return f"{labels[best]} is best" + (", but its train holds more of this set" if has_seen else "")
        pairs = [pair for pair in itertools.permutations(range(len(labels)), 2) if comparison.beats(*pair)]
        beaten = "; ".join(f"{labels[winner]} beats {labels[loser]}" for winner, loser in pairs)
        return f"no release beats all the others, but {beaten}" if pairs else "no difference is shown"

    def as_json(self) -> Json:
        positions = range(len(self.releases))
        return {
            scored.name: {
                "bits_per_byte": [scores.by_seed for scores in scored.comparison.releases],
                "best": scored.comparison.best,
                "mean": [scores.mean for scores in scored.comparison.releases],
                "margin": [scored.comparison.margin(release) for release in positions],
                "difference_margin": [scored.comparison.difference_margin(n, 0) if n else None for n in positions],
                "in_train": scored.in_train,
                "bytes": scored.bytes,
            }
            for scored in self.sets
        }


def _with_margin(value: str, margin: float | None) -> str:
    return value if margin is None else f"{value} +/- {margin:.4f}"
