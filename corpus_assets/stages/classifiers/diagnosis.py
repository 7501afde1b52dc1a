"""Describes what a trained classifier has learned, so that a user can judge it before relying on it."""

from collections import Counter, defaultdict

import numpy as np
from scipy import stats

from corpus_assets.kernels.hashed_ngrams import buckets
from corpus_assets.kernels.lexer import token_spans
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.classifiers.examples import Examples
from corpus_assets.stages.classifiers.fitting import Fit
from corpus_assets.steps.support.ngram_model import tokens_of

_NGRAMS = 20  # at each end of the scale
_LEAST_DOCUMENTS = 5  # a rarer n-gram is mostly chance
_SIGHTINGS = 5  # n-grams share buckets, so a bucket is named by the commonest of this many documents' spellings
_SEARCHED_BYTES, _LONGEST_NGRAM = 20_000, 60
_LENGTH_CLASSES = 10
_EXCERPTS, _EXCERPT_BYTES = 4, 400


def telling_ngrams(fit: Fit, examples: Examples) -> tuple[list[str], list[str]]:
    """Return the n-grams that most raise the score, and those that most lower it."""
    evidence = np.where(fit.documents >= _LEAST_DOCUMENTS, fit.evidence, 0)
    order = np.argsort(-evidence, kind="stable")
    highest, lowest = order[:_NGRAMS], order[::-1][:_NGRAMS]
    ends = highest[evidence[highest] > 0], lowest[evidence[lowest] < 0]
    names = _spellings(np.concatenate(ends), examples)
    raising, lowering = ([names[bucket] for bucket in end.tolist() if bucket in names] for end in ends)
    return raising, lowering


def _spellings(wanted: np.ndarray, examples: Examples) -> dict[int, str]:
    """Find the n-gram that each wanted bucket stands for, by searching the start of each example."""
    seen: dict[int, Counter[str]] = defaultdict(Counter)
    missing = np.zeros(wanted.max(initial=0) + 2, bool)  # the last stands for all later buckets
    missing[wanted] = True
    for texts in examples.batches():
        for row in range(len(texts) if missing.any() else 0):
            text = texts[row][:_SEARCHED_BYTES].tobytes().decode(errors="ignore")
            found = buckets(tokens_of(Ragged.from_texts([text])), _SEARCHED_BYTES).values
            if not len(places := np.flatnonzero(missing.take(found, mode="clip"))):
                continue
            starts, ends = token_spans(text, keep_marks=True)
            for place in places[np.unique(found[places], return_index=True)[1]].tolist():
                bucket, (token, is_bigram) = int(found[place]), divmod(place, 2)
                ngram = " ".join(text[starts[max(token - is_bigram, 0)] : ends[token]].split())
                seen[bucket][("(start) " if is_bigram and not token else "") + ngram[:_LONGEST_NGRAM]] += 1
                missing[bucket] = seen[bucket].total() < _SIGHTINGS
    commonest = {bucket: spellings.most_common(1)[0] for bucket, spellings in seen.items()}
    return {bucket: ngram for bucket, (ngram, count) in commonest.items() if count > 1}


def quality(scores: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Measure scores against the truth: by AUC for classes, and by rank correlation and mean error for numbers."""
    ranks = stats.rankdata(scores)
    if targets.dtype == bool:
        return {"AUC": 0.5 + (ranks[targets].mean() - ranks[~targets].mean()) / len(ranks)}
    correlation = np.corrcoef(ranks, stats.rankdata(targets))[0, 1] if np.ptp(scores) and np.ptp(targets) else 0.0
    return {"rank correlation": correlation, "mean error": np.abs(scores - targets).mean()}


def explained_shares(margins: np.ndarray, sample: Examples) -> dict[str, float]:
    """Return the share of the margins' variance that length alone explains, and the share that source alone does."""
    shorter = stats.rankdata(sample.lengths(), "min") - 1
    groupings = {"length": shorter * _LENGTH_CLASSES // len(shorter), "source": sample.source_codes()}
    shares = {}
    for name, values in groupings.items():
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if 1 < len(sizes) < len(margins) and np.ptp(margins):
            residuals = margins - (np.bincount(groups, margins) / sizes)[groups]
            # The adjustment for the number of groups keeps a small sample from explaining itself.
            shares[name] = max(1 - residuals.var(ddof=len(sizes)) / margins.var(ddof=1), 0.0)
    return shares


def excerpts(scores: np.ndarray, sample: Examples) -> list[dict[str, str | float]]:
    """Return the start of a few documents from the top, the middle and the bottom of the scores."""
    order, middle = np.argsort(-scores, kind="stable"), max(len(scores) - _EXCERPTS, 0) // 2
    places = {"top": order[:_EXCERPTS], "middle": order[middle:][:_EXCERPTS], "bottom": order[-_EXCERPTS:]}
    rows: list[dict[str, str | float]] = []
    for place, documents in places.items():
        for document in documents:
            ((block, row),) = sample.where(np.arange(len(scores)) == document).parts()
            text = block.text.take(row, _EXCERPT_BYTES).values.tobytes().decode(errors="ignore")
            score, source = round(float(scores[document]), 4), block.piece.source.name
            rows.append({"place": place, "score": score, "source": source, "text": text})
    return rows
