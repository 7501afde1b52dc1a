"""Gathers a classifier's examples, fits it, tests it and stores it."""

from pathlib import Path

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.release.manifest import ClassifierReport
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.classifiers.examples import Examples, Supply, draw
from corpus_assets.stages.classifiers.labels import scores_of
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.source_checks import count_of, first_with
from corpus_assets.stages.context import Context
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.support.ngram_model import SUFFIX, NgramModel
from corpus_assets.steps.support.training import LEAST_EXAMPLES, Training

_FOLDS = 5  # each is scored by a model that was fitted to the others
_SHOWN_SAMPLE = 500  # documents of the source, where only the report needs any


class Quotations(Info):
    """Shows what a model has learned. No release holds this, since a takedown could not reach it there."""

    raising: list[str] = []  # the most telling n-grams
    lowering: list[str] = []
    excerpts: list[dict[str, str | float]] = []


class StoredQuotations(Entry[Quotations]):
    """Is named by a model's content, so that it is still found once the model is kept from a release."""

    kind = "quotations"


class TrainedInfo(Info):
    report: ClassifierReport
    quotations: Quotations


class TrainedClassifier(Entry[TrainedInfo]):
    kind = "classifiers"

    @property
    def model(self) -> Path:
        return self.path / f"model{SUFFIX}"


def train_classifier(
    entry: TrainedClassifier,
    context: Context,
    train: Training,
    steps: list[Operator],
    files: dict[str, Supply],
    sources: list[Supply],
) -> None:
    """Train a classifier into `entry`. `files` are its examples by their key, and `steps` its own steps, located."""
    given = {key: draw(context, [supply], train.sample) for key, supply in files.items()}
    learns_from_sample = not (train.files or train.negative)
    sample = draw(context, sources, train.sample if learns_from_sample else _SHOWN_SAMPLE)
    if train.score:
        examples = _enough(given.get("files", sample), "files" if train.files else "sample", 2 * LEAST_EXAMPLES)
        targets = scores_of(context, examples, [] if train.files else steps, train.score)
        examples, targets = examples.where(np.isfinite(targets)), targets[np.isfinite(targets)]
        if len(targets) < 2 * LEAST_EXAMPLES or not np.ptp(targets):
            raise CorpusError(
                f"classify.train.score: {len(targets):,} examples have a {train.score!r}, with {len(set(targets)):,} "
                f"different values; give at least {2 * LEAST_EXAMPLES} whose scores differ"
            )
    else:
        positive, negative = _enough(given["positive"], "positive"), given.get("negative", sample)
        # Positives are often picked from the source itself.
        negative = negative.where(~np.isin(negative.digests(), positive.digests()))
        examples = positive + _enough(negative, "negative" if train.negative else "sample")
        targets = np.arange(len(examples)) < len(positive)
    unreadable = [text for key, drawn in given.items() if (text := _unreadable(drawn, key))]
    against_sample = bool(train.positive and not train.negative)
    task = (entry, examples, targets, sample, against_sample, unreadable)
    context.run("Fitting the classifier", _fit_and_store, [task])


def _unreadable(examples: Examples, key: str) -> str | None:
    if not (blocks := [block for block in examples.blocks if count_of(block, Reason.UNREADABLE)]):
        return None
    count = sum(count_of(block, Reason.UNREADABLE) for block in blocks)
    return f"{count:,} of the records in {key} are unreadable, such as {first_with(blocks[0], Reason.UNREADABLE)}"


def _enough(examples: Examples, key: str, least: int = LEAST_EXAMPLES) -> Examples:
    if len(examples) >= least:
        return examples
    if key == "sample":
        remedy = "check the source and the steps before classify, and that it has more than the positives"
    else:
        remedy = _unreadable(examples, key) or "add examples, or set separator to file, line or blank_line"
    raise CorpusError(f"classify.train.{key}: it gives {len(examples)} distinct documents, of {least} needed; {remedy}")


def _fit_and_store(
    entry: TrainedClassifier,
    examples: Examples,
    targets: np.ndarray,
    sample: Examples,
    against_sample: bool,
    unreadable: list[str],
) -> None:
    from corpus_assets.stages.classifiers import diagnosis, fitting  # importing scikit-learn takes a second

    def margins(model: NgramModel, documents: Examples) -> np.ndarray:
        return np.concatenate([np.empty(0), *map(model.margins, documents.batches())])

    features = fitting.features_of(examples.batches(), len(examples))
    # Dealing the examples in the order of their targets gives each fold its share of each class or score.
    folds, unseen = np.empty(len(targets), int), np.empty(len(targets))
    folds[np.lexsort((scramble(examples.digests(), 1), targets))] = np.arange(len(targets)) % _FOLDS
    for left_out in (folds == fold for fold in range(_FOLDS)):
        trial = fitting.fit(features[~left_out], targets[~left_out])
        unseen[left_out] = margins(trial.model, examples.where(left_out))
    fit = fitting.fit(features, targets)
    model = fit.model.with_sample(examples.where(~targets).batches(), unseen[~targets]) if against_sample else fit.model
    quality = diagnosis.quality(unseen, targets)
    raising, lowering = diagnosis.telling_ngrams(fit, examples)
    sample_margins = margins(model, sample)
    counts = {"scored": len(targets)}
    if targets.dtype == bool:
        counts = {"positive": int(targets.sum()), "negative": int((~targets).sum())}
    explained = diagnosis.explained_shares(sample_margins, sample) if len(sample) else {}
    report = ClassifierReport(
        examples=counts,
        quality={name: round(float(value), 4) for name, value in quality.items()},
        explained_by={name: round(float(share), 3) for name, share in explained.items()},
        unreadable=unreadable,
    )
    excerpts = diagnosis.excerpts(model.scores_from(sample_margins), sample)
    quotations = Quotations(raising=raising, lowering=lowering, excerpts=excerpts)
    with entry.create() as draft:
        model.write(draft.path / entry.model.name)
        draft.info = TrainedInfo(report=report, quotations=quotations)
