"""Decides whether releases differ by more than the noise between seeds."""

import math
from dataclasses import dataclass
from statistics import fmean, variance

from scipy import stats

ERROR_RATE = 0.05


@dataclass(frozen=True)
class Scores:
    """One release's bits per byte on one evaluation set, by seed."""

    by_seed: list[float]
    overlap: float  # the share of the release that one run trains on, up to 1

    @property
    def mean(self) -> float:
        return fmean(self.by_seed)

    @property
    def variance_of_mean(self) -> float:
        """Estimate how the mean would vary between two draws of the release's recipe.

        The runs sample one release, so they share some of its luck, and more seeds do not average that away. Adding
        `overlap` is Nadeau and Bengio's correction for resampled data.
        """
        return variance(self.by_seed) * (1 / len(self.by_seed) + self.overlap)


@dataclass(frozen=True)
class Comparison:
    """All releases' scores on one of the `sets` evaluation sets of an ablation. A margin is None with one seed."""

    releases: list[Scores]
    sets: int

    def margin(self, release: int) -> float | None:
        """Return the half width of the 95% interval of one release's mean."""
        return _margin([self.releases[release]], ERROR_RATE)

    def difference(self, release: int, other: int) -> float:
        return self.releases[release].mean - self.releases[other].mean

    def difference_margin(self, release: int, other: int) -> float | None:
        """Return the half width of a difference's interval, so that those of all pairs and sets hold together."""
        tests = math.comb(len(self.releases), 2) * self.sets
        return _margin([self.releases[release], self.releases[other]], ERROR_RATE / tests)

    def beats(self, release: int, other: int) -> bool:
        margin = self.difference_margin(release, other)
        return margin is not None and self.difference(other, release) > margin

    @property
    def best(self) -> int | None:
        """Return the position of the release that beats every other, if there is one."""
        lowest, *others = sorted(range(len(self.releases)), key=lambda release: self.releases[release].mean)
        return lowest if others and all(self.beats(lowest, other) for other in others) else None


def _margin(samples: list[Scores], error_rate: float) -> float | None:
    """Return Student's margin for one mean, or Welch's for the difference of two with equally many seeds."""
    if not (freedom := len(samples[0].by_seed) - 1):
        return None
    variances = [scores.variance_of_mean for scores in samples]
    if not (total := sum(variances)):
        return 0.0
    return float(stats.t.isf(error_rate / 2, freedom / sum((part / total) ** 2 for part in variances))) * math.sqrt(
        total
    )
