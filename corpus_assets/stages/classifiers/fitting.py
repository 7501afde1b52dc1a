"""Fits a linear model to hashed n-grams with scikit-learn.

Both fits use LIBLINEAR's seeded dual solver. It calls no BLAS, so the number of cores does not change the weights.
"""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVR

from corpus_assets.kernels.hashed_ngrams import BUCKET_BITS, buckets
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.support.ngram_model import NEUTRAL_TOKENS, NgramModel, tokens_of

_TOKENS = 10_000_000  # that all examples together may contribute, which bounds the fit's memory
_LEAST_DOCUMENTS = 2  # an n-gram of one example would only let the model memorize that example
_CLASSIFIER_C, _REGRESSOR_C = 16, 1  # inverse strengths of regularization, for rows of typical length 1


class Fit(NamedTuple):
    model: NgramModel
    evidence: np.ndarray  # by bucket, its coefficient among the scaled features
    documents: np.ndarray  # by bucket, the examples that have it


def features_of(batches: Iterable[Ragged], count: int) -> sparse.csr_array:
    """Return a row for each of the `count` texts, with each bucket's occurrences per token."""
    parts = []
    for texts in batches:
        tokens = tokens_of(texts)
        found = buckets(tokens, _TOKENS // count)
        each = tokens.lengths / np.maximum(found.lengths // 2, 1) / (tokens.lengths + NEUTRAL_TOKENS)
        entries = np.repeat(each.astype(np.float32), found.lengths), found.values.copy(), found.offsets.astype(np.int32)
        parts.append(sparse.csr_array(entries, shape=(len(texts), 1 << BUCKET_BITS)))
        parts[-1].sum_duplicates()
    return sparse.vstack(parts, format="csr")


def fit(features: sparse.csr_array, targets: np.ndarray) -> Fit:
    """Fit a logistic regression to true and false targets, with equal weight on each class, or a ridge to numbers."""
    documents = np.bincount(features.indices, minlength=features.shape[1])
    used = np.flatnonzero(documents >= min(_LEAST_DOCUMENTS, documents.max()))
    # Weighting by inverse document frequency keeps `the` and the comma from deciding alone.
    scales = np.log((len(targets) + 1) / documents[used]).astype(np.float32) + np.float64(0.1)
    scaled = features[:, used].astype(np.float64)
    scaled.data *= scales[scaled.indices]
    norms = np.sqrt(scaled.power(2).sum(axis=1))
    typical = np.median(norms[norms > 0])
    scaled.data /= typical
    is_regressor = targets.dtype != bool
    center, spread = (targets.mean(), targets.std() or 1.0) if is_regressor else (0.0, 1.0)
    if is_regressor:
        solver = LinearSVR(C=_REGRESSOR_C, loss="squared_epsilon_insensitive", dual=True, random_state=0)
    else:
        solver = LogisticRegression(
            C=_CLASSIFIER_C, solver="liblinear", dual=True, class_weight="balanced", random_state=0, max_iter=1000
        )
    # The report tests the model as it is, whether or not the last steps would still have moved it.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit(scaled, (targets - center) / spread if is_regressor else targets)
    evidence, weights = np.zeros((2, features.shape[1]))
    evidence[used] = solver.coef_.ravel()
    weights[used] = evidence[used] * scales / typical * spread
    return Fit(NgramModel.rounded(weights, solver.intercept_[0] * spread + center, is_regressor), evidence, documents)
