"""Runs an ablation: checks that it is fair, trains and scores what is not cached, and compares the releases."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from corpus_assets.commands.ablate.candidates import Candidate, open_candidates
from corpus_assets.commands.ablate.contamination import SEARCHED_BYTES, share_in_train
from corpus_assets.commands.ablate.estimate import BYTES_PER_TOKEN, describe_work
from corpus_assets.commands.ablate.eval_sets import EvalSet, gather_eval_sets
from corpus_assets.commands.ablate.fairness import check_fairness
from corpus_assets.commands.ablate.models import StartingModel
from corpus_assets.commands.ablate.result import NOTABLE_SHARE, ReleaseResult, Result, SetResult
from corpus_assets.commands.ablate.runs import Run
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.statistics import Comparison, Scores
from corpus_assets.commands.ablate.windows import has_tokens_of
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.places import is_within
from corpus_assets.runtime.progress import Observer

_MOST_EPOCHS = 1.05  # the count is an estimate


class _Warnings(Observer):
    """Passes messages on, and keeps the warnings for the result."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.given: list[str] = []

    def progress(self, label: str, done: int, total: int) -> None:
        self._observer.progress(label, done, total)

    def inform(self, message: str) -> None:
        self._observer.inform(message)

    def warn(self, message: str) -> None:
        self.given.append(message)
        self._observer.warn(message)


def run_ablation(folders: Sequence[Path], settings: Settings, observer: Observer) -> Result:
    """Compare the releases in `folders`. Raise `CorpusError` if that cannot be done fairly."""
    candidates, warnings = open_candidates(folders), _Warnings(observer)
    if any(is_within(settings.cache_folder, candidate.folder) for candidate in candidates):
        raise CorpusError(f"--cache: {settings.cache} lies inside a release, which must not change; choose another")
    eval_sets = gather_eval_sets(candidates, settings, warnings)
    if len(candidates) > 1 and not settings.evals:
        observer.inform(
            "Heldouts favour the release that is most like them, even over a usefully filtered one; "
            "to judge a filter or a mix, give the text that you care about as --eval NAME=FILES"
        )
    settings.require_memory()
    start = StartingModel(settings)
    # All releases take the same way to the model, or the ways' small differences would pass for the corpora's.
    own_tokens = all(start.vocabulary and has_tokens_of(candidate, start.vocabulary) for candidate in candidates)
    check_fairness(candidates, own_tokens, warnings)
    runs = {
        candidate: [Run(candidate, seed, start, settings, own_tokens) for seed in range(settings.seeds)]
        for candidate in candidates
    }
    # Seed by seed, so that each release's warnings come early.
    in_order = [run for same_seed in zip(*runs.values(), strict=True) for run in same_seed]
    observer.inform(describe_work(in_order, eval_sets))
    for candidate in candidates:
        if (size := candidate.manifest.counts.splits["train"].bytes) and size < BYTES_PER_TOKEN * settings.run_tokens:
            observer.inform(f"{candidate.label} has only {size:,} bytes of text, so each run may go through it again")
    in_train = {
        eval_set.name: [_share_in_train(candidate, eval_set, settings, warnings) for candidate in candidates]
        for eval_set in eval_sets
    }
    _complete(in_order, eval_sets, warnings)

    releases = [
        ReleaseResult(
            candidate.label, candidate.folder, [record for run in runs[candidate] if (record := run.record())]
        )
        for candidate in candidates
    ]
    sets = []
    for eval_set in eval_sets:
        comparison = Comparison([_scores(runs[candidate], eval_set) for candidate in candidates], len(eval_sets))
        sets.append(SetResult(eval_set.name, eval_set.bytes, comparison, in_train[eval_set.name]))
    return Result(start.description, settings.run_tokens, releases, sets, warnings.given)


def _complete(runs: list[Run], eval_sets: list[EvalSet], observer: Observer) -> None:
    """Train and score the runs in turn. A release that is given twice has its runs trained once."""
    untrained = list(dict.fromkeys(run.folder for run in runs if not run.record()))
    steps = runs[0].settings.steps

    def show_step(run: Run, step: int) -> None:
        if run.folder in untrained:
            observer.progress("Training steps", untrained.index(run.folder) * steps + step, len(untrained) * steps)

    for number, run in enumerate(runs):
        if run.complete(eval_sets, observer, partial(show_step, run)):
            observer.progress("Scored runs", number + 1, len(runs))
        if run.seed == 0:
            _warn_of_repeats(run, observer)


def _scores(runs: list[Run], eval_set: EvalSet) -> Scores:
    epochs = max(record.epochs for run in runs if (record := run.record()))
    return Scores([score.bits_per_byte for run in runs if (score := run.score(eval_set))], min(epochs, 1))


def _share_in_train(candidate: Candidate, eval_set: EvalSet, settings: Settings, observer: Observer) -> float:
    share = share_in_train(candidate, eval_set, settings.cache_folder / "contamination")
    if share >= NOTABLE_SHARE:
        in_part = "at least " if candidate.manifest.counts.splits["train"].bytes > SEARCHED_BYTES else ""
        observer.warn(
            f"{in_part}{share:.1%} of the evaluation set {eval_set.name} is in the train split of {candidate.label}, "
            "which flatters its score; list the set under `screen` in the recipe and build again, or score other text"
        )
    return share


def _warn_of_repeats(run: Run, observer: Observer) -> None:
    if (record := run.record()) and record.epochs > _MOST_EPOCHS:
        observer.warn(
            f"{run.candidate.label} is too small for --tokens, so each run goes through it {record.epochs:.1f} times, "
            "which counts against it; to compare the text alone, give "
            f"--tokens {int(run.settings.run_tokens / record.epochs):_} or less"
        )
