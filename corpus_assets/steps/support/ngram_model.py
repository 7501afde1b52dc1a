"""Defines the model that `classify.train` fits: a linear model over hashed word unigrams and bigrams, and its file."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashed_ngrams import BUCKET_BITS, weight_sums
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

    @classmethod
    def rounded(cls, weights: np.ndarray, bias: float, is_regressor: bool) -> Self:
        """Create a model from a real weight for each bucket."""
        scale = float(np.float32(np.abs(weights).max() / 32_000)) or 1.0
        return cls(np.rint(weights / scale).astype(np.int16), scale, float(np.float32(bias)), is_regressor)

    def margins(self, texts: Ragged) -> np.ndarray:
        """Return the linear model's outputs, which for a classifier are log odds."""
        means = np.empty(len(texts))
        for batch in chunks(texts.lengths, LEXED_BYTES):
            tokens = tokens_of(texts.slice(batch.start, batch.stop))
            means[batch] = weight_sums(tokens, self.weights) / (tokens.lengths + NEUTRAL_TOKENS)
        return means * self.scale + self.bias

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
                model = cls(
                    stored["weights"], float(stored["scale"]), float(stored["bias"]), bool(stored["is_regressor"])
                )
            if (model.weights.shape, model.weights.dtype) == ((1 << BUCKET_BITS,), np.int16):
                return model
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        raise CorpusError(f"steps: classify: {file} is no whole model from `classify.train`; copy it again")
