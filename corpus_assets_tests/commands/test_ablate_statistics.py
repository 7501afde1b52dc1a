"""The verdict of `corpus ablate`, against SciPy's tests and simulated runs."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from corpus_assets.commands.ablate.page import write_page
from corpus_assets.commands.ablate.result import ReleaseResult, Result, SetResult, TrainingRecord
from corpus_assets.commands.ablate.statistics import Comparison, Scores

LOW, NEAR, HIGH = [2.00, 2.02, 2.01], [2.01, 2.03, 2.02], [2.30, 2.33, 2.31]


def comparison(*releases, overlap=0.0, sets=1):
    return Comparison([Scores(list(scores), overlap) for scores in releases], sets)


def result_of(*releases, labels="abc", name="news", in_train=(0, 0, 0)):
    records = [TrainingRecord([7.0, 6.0, 5.5], 0.1)] * len(releases[0])
    listed = [ReleaseResult(label, Path(label), records) for label in labels[: len(releases)]]
    return Result("a model", 3000, listed, [SetResult(name, 1000, comparison(*releases), list(in_train))], [name])


@pytest.mark.parametrize(("releases", "sets", "tests"), [(2, 1, 1), (3, 1, 3), (4, 2, 12)])
def test_intervals_are_welchs_with_bonferronis_correction(releases, sets, tests):
    scores = np.random.default_rng(0).normal(2, 0.1, (releases, 4))
    compared = comparison(*scores.tolist(), sets=sets)
    difference, margin = compared.difference(1, 0), compared.difference_margin(1, 0)
    expected = stats.ttest_ind(scores[1], scores[0], equal_var=False).confidence_interval(1 - 0.05 / tests)
    assert (difference - margin, difference + margin) == pytest.approx(tuple(expected))
    assert compared.margin(0) == pytest.approx(
        stats.ttest_1samp(scores[0], 0).confidence_interval().high - scores[0].mean()
    )


def test_two_draws_of_one_recipe_rarely_differ_although_their_runs_share_data():
    """A run's score is the mean of 40 of its release's 100 documents, and some noise of its own."""
    rng, found = np.random.default_rng(0), {0.0: 0, 0.4: 0}
    for _ in range(300):
        releases = rng.normal(size=(2, 100))
        scores = [[rng.choice(texts, 40, False).mean() + rng.normal(0, 0.1) for _ in range(5)] for texts in releases]
        for overlap in found:
            found[overlap] += comparison(*scores, overlap=overlap).best is not None
    assert found[0.4] <= 0.08 * 300 < 0.15 * 300 < found[0.0]


@pytest.mark.parametrize(
    ("releases", "best", "verdict"),
    [
        ([HIGH, LOW], 1, "b is best"),
        ([LOW, NEAR], None, "no difference is shown"),
        ([LOW, NEAR, HIGH], None, "no release beats all the others, but a beats c; b beats c"),
        ([[2.0, 2.0], [2.0, 2.0]], None, "no difference is shown"),
        ([[2.0], [3.0]], None, "one seed cannot show a difference"),
        ([LOW], None, "there is one release"),
    ],
)
def test_a_winner_must_beat_every_other_release(releases, best, verdict):
    result = result_of(*releases)
    assert result.as_json()["news"]["best"] == best and result.as_json()["news"]["bits_per_byte"] == releases
    assert result.verdict(result.sets[0]).startswith(verdict)


def test_a_winner_that_has_seen_the_set_is_marked():
    result = result_of(LOW, HIGH, in_train=(0.3, 0.0))
    assert result.verdict(result.sets[0]) == "a is best, but its train holds more of this set"


def test_the_page_draws_each_seed_and_keeps_names_as_text(tmp_path):
    markup = "<script>alert(1)</script>"
    page = write_page(result_of(LOW, HIGH, labels=[markup, "b"], name=markup), tmp_path).read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page and "2.3133" in page
    assert page.count("<svg") == 2 and page.count('class="line reactive nofill"') == 6
