"""Runs an ablation: checks that it is fair, trains and scores what is not cached, and compares the releases."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from corpus_assets.commands.ablate.candidates import Candidate, open_candidates
from corpus_assets.commands.ablate.contamination import SEARCHED_BYTES, share_in_train
from corpus_assets.commands.ablate.estimate import describe_work
from corpus_assets.commands.ablate.eval_sets import EvalSet, gather_eval_sets
from corpus_assets.commands.ablate.fairness import check_fairness
from corpus_assets.commands.ablate.models import StartingModel
from corpus_assets.commands.ablate.result import NOTABLE_SHARE, ReleaseResult, Result, SetResult
from corpus_assets.commands.ablate.runs import Run
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.statistics import Comparison, Scores
from corpus_assets.commands.ablate.windows import has_tokens_of
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.progress import Observer

_MOST_EPOCHS = 1.05  # the count is an estimate


class _Warnings(Observer):
    """Passes messages on, and keeps the warnings for the result."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.given: list[str] = []

    def inform(self, message: str) -> None:
        self._observer.inform(message)

    def warn(self, message: str) -> None:
        self.given.append(message)
        self._observer.warn(message)


def run_ablation(folders: Sequence[Path], settings: Settings, observer: Observer) -> Result:
    """Compare the releases in `folders`. Raise `CorpusError` if that cannot be done fairly."""
    candidates, warnings = open_candidates(folders), _Warnings(observer)
    if any(settings.cache_folder.is_relative_to(candidate.folder) for candidate in candidates):
        raise CorpusError(f"--cache: {settings.cache} lies inside a release, which must not change; choose another")
    eval_sets = gather_eval_sets(candidates, settings, warnings)
    start = StartingModel(settings)
    # All releases take the same way to the model, or the ways' small differences would pass for the corpora's.
    own_tokens = all(start.vocabulary and has_tokens_of(candidate, start.vocabulary) for candidate in candidates)
    check_fairness(candidates, own_tokens, warnings)
    runs = [
        [Run(candidate, seed, start, settings, own_tokens) for seed in range(settings.seeds)]
        for candidate in candidates
    ]
    in_order = [run for same_seed in zip(*runs, strict=True) for run in same_seed]
    observer.inform(describe_work(in_order, eval_sets))
    in_train = [[_share_in_train(c, eval_set, settings, warnings) for c in candidates] for eval_set in eval_sets]

    untrained = [run for run in in_order if not run.record()]
    done = 0
    for run in in_order:
        is_new = any(run is other for other in untrained)
        run.complete(eval_sets, observer, partial(_show_step, observer, done, len(untrained) * settings.steps))
        done += settings.steps * is_new
        observer.checkpoint()
        if run.seed == 0:
            _warn_of_repeats(run, warnings)

    releases = [
        ReleaseResult(candidate.label, candidate.folder, [record for run in its_runs if (record := run.record())])
        for candidate, its_runs in zip(candidates, runs, strict=True)
    ]
    sets = [
        SetResult(
            eval_set.name, eval_set.bytes, Comparison([_scores(r, eval_set) for r in runs], len(eval_sets)), shares
        )
        for eval_set, shares in zip(eval_sets, in_train, strict=True)
    ]
    return Result(start.description, settings.run_tokens, releases, sets, warnings.given)


def _show_step(observer: Observer, earlier: int, total: int, step: int) -> None:
    observer.progress("Training steps", min(earlier + step, total), total)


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
            f"which counts against it; to compare the text alone, give --tokens "
            f"{int(float(f'{0.95 * run.settings.run_tokens / record.epochs:.2g}'))} or less"
        )
