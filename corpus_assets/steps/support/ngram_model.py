"""Defines the model that `classify.train` fits: a linear model over hashed word unigrams and bigrams, and its file."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashed_ngrams import BUCKET_BITS, sums
from corpus_assets.kernels.lexer import LEXED_BYTES, lex
from corpus_assets.kernels.ragged import Ragged

SUFFIX = ".npz"
_FORMAT = 1
# A mean is taken as if each text had this many more tokens of no weight, or the shortest texts would rank highest.
NEUTRAL_TOKENS = 32


def tokens_of(texts: Ragged) -> Ragged:
    """Return the hashes of the tokens that the model sees."""
    return lex(texts, keep_marks=True)


@dataclass(frozen=True)
class NgramModel:
    """Scores a text by the mean weight of its n-grams. Weights are integers, so their sum is exact on any machine."""

    weights: np.ndarray  # int16, by bucket
    scale: float  # what a weight of 1 stands for
    bias: float
    is_regressor: bool  # otherwise a score is a probability
    # The sampled documents were shown as unwanted, so the weights rate them below like documents outside the sample.
    # Each therefore has the margin that a fit without it gave, under the sorted sum of its tokens' hashes.
    sample_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    sample_margins: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))

    @classmethod
    def rounded(cls, weights: np.ndarray, bias: float, is_regressor: bool) -> Self:
        """Create a model from a real weight for each bucket."""
        scale = float(np.float32(np.abs(weights).max() / 32_000)) or 1.0
        return cls(np.rint(weights / scale).astype(np.int16), scale, float(np.float32(bias)), is_regressor)

    def _rated(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Return the margin that the weights give each text, and its key."""
        means, keys = np.empty(len(texts)), np.empty(len(texts), np.uint64)
        for batch in chunks(texts.lengths, LEXED_BYTES):
            tokens = tokens_of(texts.slice(batch.start, batch.stop))
            totals, keys[batch] = sums(tokens, self.weights)
            means[batch] = totals / (tokens.lengths + NEUTRAL_TOKENS)
        return means * self.scale + self.bias, keys

    def with_sample(self, batches: Iterable[Ragged], margins: np.ndarray) -> Self:
        """Return a model that gives these texts these margins."""
        keys, firsts = np.unique(np.concatenate([self._rated(texts)[1] for texts in batches]), return_index=True)
        return replace(self, sample_keys=keys, sample_margins=margins[firsts].astype(np.float32))

    def margins(self, texts: Ragged) -> np.ndarray:
        """Return the linear model's outputs, which for a classifier are log odds."""
        margins, keys = self._rated(texts)
        if not len(self.sample_keys):
            return margins
        places = np.searchsorted(self.sample_keys[:-1], keys)
        return np.where(self.sample_keys[places] == keys, self.sample_margins[places], margins)

    def scores_from(self, margins: np.ndarray) -> np.ndarray:
        return (margins if self.is_regressor else np.exp(-np.logaddexp(0, -margins))).astype(np.float32)

    def write(self, file: Path) -> None:
        np.savez(file, format=_FORMAT, **vars(self))

    @classmethod
    def read(cls, file: Path) -> Self:
        """Read a model's file. Raise CorpusError if it is damaged, or of a later format."""
        try:
            with np.load(file) as stored:
                if stored["format"] > _FORMAT:
                    raise CorpusError(f"steps: classify: {file} needs a newer corpus-assets; upgrade")
                model = cls(**{name: stored[name][()] for name in cls.__dataclass_fields__})
            is_paired = model.sample_keys.shape == model.sample_margins.shape
            if is_paired and (model.weights.shape, model.weights.dtype) == ((1 << BUCKET_BITS,), np.int16):
                return model
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        raise CorpusError(f"steps: classify: {file} is no whole model from `classify.train`; copy it again")
