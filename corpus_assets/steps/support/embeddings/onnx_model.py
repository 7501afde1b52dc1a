"""Embeds a text with an ONNX sentence model, from windows that are spread over all of it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.support.onnx_sessions import Device, OnnxSession


class OnnxSettings(NamedTuple):
    max_tokens: int
    windows: int
    pooling: str
    device: Device


class OnnxModel:
    """Runs the model on one document at a time, so that no neighbour in a batch can change a vector's last bits."""

    def __init__(self, file: Path, tokenizer: Tokenizer, settings: OnnxSettings, key: str) -> None:
        self._file, self._settings, self._key = file, settings, key
        self._session = OnnxSession(file, settings.device, key)
        probe = tokenizer.encode("a")
        ids, body = np.array(probe.ids, np.int64), np.flatnonzero([part is not None for part in probe.sequence_ids])
        self._before, self._after = ids[: body[0]], ids[body[-1] + 1 :]
        self._length = settings.max_tokens - len(self._before) - len(self._after)
        if self._length < 1:
            raise CorpusError(f"{key}: max_tokens {settings.max_tokens} leaves no room for text; raise it")
        self._width = self._pooled(ids[None]).shape[1]

    def vectors(self, ids: Ragged) -> np.ndarray:
        """Return for each text the sum of its windows' unit vectors."""
        vectors = np.zeros((len(ids), self._width))
        for row in np.flatnonzero(ids.lengths).tolist():
            pooled = self._pooled(self._windows(ids[row]))
            vectors[row] = (pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-12)).sum(axis=0)
        return np.nan_to_num(vectors)

    def _windows(self, tokens: np.ndarray) -> np.ndarray:
        """Cut windows of equal length, which need no padding. The first starts the text, and any last one ends it."""
        count = min(-(-len(tokens) // self._length), self._settings.windows)
        starts = np.linspace(0, max(len(tokens) - self._length, 0), count).astype(int)
        return np.array([np.concatenate([self._before, tokens[at : at + self._length], self._after]) for at in starts])

    def _pooled(self, windows: np.ndarray) -> np.ndarray:
        try:
            output = self._session.run(windows).astype(np.float64)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise CorpusError(
                f"{self._key}: {self._file} failed on {windows.shape[1]} tokens ({str(error)[:300]}); "
                "lower max_tokens, or export it for feature-extraction"
            ) from None
        if output.ndim not in (2, 3):
            raise CorpusError(f"{self._key}: {self._file} gives no vectors; export it for feature-extraction")
        if output.ndim == 2:  # the model pools by itself
            return output
        return output.mean(axis=1) if self._settings.pooling == "mean" else output[:, 0]
