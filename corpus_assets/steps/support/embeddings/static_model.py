"""Embeds a text as the sum of its tokens' vectors, from a model2vec model or from a transformer's token table."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.vectors import pool_tokens
from corpus_assets.steps.support.embeddings.quantizing import quantized

_MODEL2VEC_TABLES = ("embeddings", "embedding.weight")  # the second is sentence-transformers' name for it
_TRANSFORMER_TABLES = ("word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight")
_DIMENSIONS = 256
_HALF_WEIGHT_FREQUENCY = 1e-4  # `a` of smooth inverse frequency weighting (Arora et al., 2017)
_MEANINGFUL = re.compile(r"[^\W_\u0120]{2}|[\u3400-\ud7af]")  # two letters or digits, an ideograph or a syllable
_LEAST_MEANINGFUL = 0.2  # of the tokens of a text that the model can read; it spells others out letter by letter
_STRETCH = 4096  # rows of the table that are held as floats


class StaticModel:
    """Holds a vector of bytes and a weight for each token."""

    def __init__(self, file: Path, tokenizer: Tokenizer, unknown: int, key: str) -> None:
        from safetensors import SafetensorError, safe_open

        tokens = max(tokenizer.get_vocab().values()) + 1
        try:
            with safe_open(file, "numpy") as tensors:
                names = tensors.keys()
                name = next((n for n in names if n in _MODEL2VEC_TABLES or n.endswith(_TRANSFORMER_TABLES)), None)
                if name is None:
                    raise ValueError("it has no table of tokens")
                self._is_transformers = name not in _MODEL2VEC_TABLES
                table = tensors.get_slice(name)
                if (tensors.get_slice("mapping") if "mapping" in names else table).get_shape()[0] < tokens:
                    raise ValueError(f"its tokenizer has {tokens:,} tokens, and its table has fewer")
                if self._is_transformers:
                    self._table, self._weights = _from_transformer(table, _meaningful(tokenizer, tokens))
                else:
                    self._table, self._weights = _from_model2vec(tensors, table)
        except (SafetensorError, TypeError, ValueError) as error:  # NumPy has no bfloat16
            raise CorpusError(
                f"{key}: {file} cannot be used ({error}); name a model2vec model, or a sentence model in float32"
            ) from None
        if unknown >= 0:
            self._weights[unknown] = 0

    def vectors(self, ids: Ragged) -> np.ndarray:
        """Return a vector for each text. Under a model2vec model it points where the library's own does."""
        vectors = pool_tokens(
            ids.values.astype(np.uint32, copy=False), ids.offsets, self._table, self._weights, self._is_transformers
        )
        meaningful = ids.sum_by_row(np.flatnonzero((self._weights != 0)[ids.values]))
        vectors[meaningful < _LEAST_MEANINGFUL * ids.lengths] = 0
        return vectors


def _stretches(count: int) -> list[slice]:
    return [slice(start, min(start + _STRETCH, count)) for start in range(0, count, _STRETCH)]


def _from_model2vec(tensors: Any, table: Any) -> tuple[np.ndarray, np.ndarray]:
    vectors, weights = np.empty(table.get_shape(), np.int8), np.empty(table.get_shape()[0])
    for rows in _stretches(len(vectors)):
        vectors[rows], weights[rows] = quantized(table[rows].astype(np.float64))
    names = tensors.keys()
    if "mapping" in names:  # several tokens share a vector
        mapping = tensors.get_tensor("mapping")
        vectors, weights = vectors[mapping], weights[mapping]
    return vectors, weights * tensors.get_tensor("weights") if "weights" in names else weights


def _meaningful(tokenizer: Tokenizer, tokens: int) -> np.ndarray:
    """Tell which tokens say something of a text's subject: not punctuation, single letters or control tokens."""
    meaningful = np.zeros(tokens, bool)
    vocabulary = tokenizer.get_vocab().items()
    meaningful[[id for token, id in vocabulary if _MEANINGFUL.search(token) and not token.startswith(("[", "<"))]] = (
        True
    )
    return meaningful


def _from_transformer(table: Any, meaningful: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn a transformer's input vectors into ones whose sums tell long documents apart.

    A plain sum tends to the mean of the language. So frequent tokens weigh less, and the table is centred and whitened
    under the tokens' frequencies. Those follow from Zipf's law, as a vocabulary lists its frequent tokens first. Each
    token then gets an equal part of a direction of its own, so that texts on one subject still differ by their words.
    """
    frequencies = meaningful / (np.cumsum(meaningful) + 1)
    frequencies /= frequencies.sum()
    weights = meaningful * _HALF_WEIGHT_FREQUENCY / (_HALF_WEIGHT_FREQUENCY + frequencies)
    mean, whitening = _whitening(table, frequencies * weights / (frequencies * weights).sum())
    width = whitening.shape[1]
    vectors = np.empty((len(weights), width), np.int8)
    for rows in _stretches(len(weights)):
        whitened = (table[rows].astype(np.float64) - mean) @ whitening
        whitened /= np.linalg.norm(whitened, axis=1, keepdims=True).clip(1e-12)
        bits = scramble(np.arange(rows.start * width, rows.stop * width), 1) >> np.uint64(63)
        own = (2.0 * bits - 1).reshape(-1, width) / np.sqrt(width)
        vectors[rows], scales = quantized(whitened + own)
        weights[rows] *= scales
    # Rounding hides the last bits, in which BLAS differs between processors.
    return vectors, weights.astype(np.float32).astype(np.float64)


def _whitening(table: Any, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the rows under `shares`, and the matrix that gives their main axes equal variance."""
    width = table.get_shape()[1]
    mean, moments = np.zeros(width), np.zeros((width, width))
    for rows in _stretches(len(shares)):
        vectors = table[rows].astype(np.float64)
        mean += shares[rows] @ vectors
        moments += (vectors * shares[rows, None]).T @ vectors
    variances, axes = np.linalg.eigh(moments - np.outer(mean, mean))
    main = np.flatnonzero(variances > variances[-1] * 1e-9)[::-1][:_DIMENSIONS]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(width)])  # LAPACK may give an axis either sign
    return mean, (axes * signs)[:, main] / np.sqrt(variances[main])
