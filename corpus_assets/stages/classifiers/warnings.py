"""Warns of classifiers that select something other than what their examples were meant to teach."""

import numpy as np

from corpus_assets.release.manifest import ClassifierReport
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.classifiers.examples import Examples
from corpus_assets.stages.clean.screen_index import ScreenIndex

_MOST_EXPLAINED = 0.5
_LEAST_QUALITY = {"AUC": 0.7, "rank correlation": 0.3}
_REMEDIES = {
    "length": "choose examples of all lengths, or filter by length, which is simpler",
    "source": "rank within each source, as in `rank: {by: source}`, or train one classifier in each source's steps",
}


class ScreenedInfo(Info):
    examples: int
    matches: dict[int, int]  # by the screen's position in the recipe, the examples that hold one of its items


class ScreenedExamples(Entry[ScreenedInfo]):
    """Records how many of a classifier's examples hold an item of a screen."""

    kind = "screened-examples"

    def write(self, examples: Examples, index: ScreenIndex) -> None:
        searcher, pairs = index.searcher(), [np.empty(0, np.int64)]
        for texts in examples.batches():
            hits = searcher.matches(texts)
            pairs.append(np.unique(np.column_stack([hits.row, index.screens_of(hits.item)]), axis=0)[:, 1])
        screens, counts = np.unique(np.concatenate(pairs), return_counts=True)
        matches = dict(zip(screens.tolist(), counts.tolist(), strict=True))
        with self.create() as draft:
            draft.info = ScreenedInfo(examples=len(examples), matches=matches)

    def warnings(self, screen_names: list[str]) -> list[str]:
        return [
            f"{count:,} of its {self.info.examples:,} examples hold an item of the screen {screen_names[screen]}, so "
            "it favours text like that benchmark, whose results will then flatter the corpus; remove those examples"
            for screen, count in self.info.matches.items()
        ]


def report_warnings(report: ClassifierReport) -> list[str]:
    weak = [
        f"its {name} on examples that it did not train on is only {value:.2f}; give it more or clearer examples"
        for name, value in report.quality.items()
        if name in _LEAST_QUALITY and value < _LEAST_QUALITY[name]
    ]
    confounded = [
        f"{cause} alone explains {share:.0%} of its score; {_REMEDIES[cause]}"
        for cause, share in report.explained_by.items()
        if share >= _MOST_EXPLAINED
    ]
    return [*report.unreadable, *weak, *confounded]
