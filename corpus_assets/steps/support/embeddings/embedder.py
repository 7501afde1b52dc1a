"""Finds the files of a step's embedding model, and turns texts into embeddings with it."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.vectors import SKETCH, sketch_words
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.steps.support.embeddings.onnx_model import OnnxModel, OnnxSettings
from corpus_assets.steps.support.embeddings.quantizing import quantized
from corpus_assets.steps.support.embeddings.static_model import StaticModel
from corpus_assets.steps.support.embeddings.step import EmbeddingStep
from corpus_assets.steps.support.extras import require_module
from corpus_assets.steps.support.model_files import model_file, onnx_files
from corpus_assets.tokenizer.encoder import encoder_for
from corpus_assets.tokenizer.vocabulary import Vocabulary

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_VERSION = 1  # raise it when the same model gives other embeddings; stored topics are then learned anew
_TABLE, _ONNX_FILES = "model.safetensors", ("model.onnx", "onnx/model.onnx")
_MOST_UNKNOWN = 0.2  # of the tokens of a text that the model can read
_WORD = re.compile(r"[\u2581\u0120]?([^\W\d_\u0100-\u0143]{3,})")  # the range left out spells bytes in a BPE


@dataclass(frozen=True)
class Embedder:
    """Is the `Featurizer` of embeddings. A text that the model cannot read gets a vector of zeros."""

    key: str  # the step's, for messages
    tokenizer: Path
    weights: tuple[Path, ...]
    onnx: OnnxSettings | None

    def identity(self) -> Any:
        settings = [self.onnx.max_tokens, self.onnx.windows, self.onnx.pooling] if self.onnx else []
        return [_VERSION, *map(remembered_sha256, [self.tokenizer, *self.weights]), *settings]

    @property
    def speed(self) -> float:
        return 15e3 if self.onnx else 30e6

    def features(self, texts: pa.Array) -> np.ndarray:
        vocabulary, unknown = self._vocabulary()
        model = _loaded_model(self.weights[0], self.onnx, vocabulary.tokenizer, unknown, self.key, str(self.identity()))
        text = Ragged.from_strings(texts)
        ids = encoder_for(remembered_sha256(self.tokenizer), lambda: vocabulary).encode(text)
        is_unread = ids.sum_by_row(np.flatnonzero(ids.values == unknown)) > _MOST_UNKNOWN * ids.lengths
        vectors, _ = quantized(model.vectors(ids.emptied(is_unread)))
        return np.hstack([sketch_words(text.values, text.offsets).view(np.int8), vectors])

    def words(self) -> pa.Array:
        """Return the words of three letters or more that are whole tokens of the model, sorted and in lower case."""
        return _words_of(self._vocabulary()[0].tokenizer)

    def _vocabulary(self) -> tuple[Vocabulary, int]:
        return _loaded_vocabulary(self.tokenizer, self.key, remembered_sha256(self.tokenizer))


def vectors_in(embeddings: np.ndarray) -> np.ndarray:
    """View the vectors of a matrix of embeddings."""
    return embeddings[:, SKETCH:]


def embedder_of(step: EmbeddingStep) -> Embedder:
    """Find the step's model, on disk or on the Hub. Raise if it lacks a file, or a library is not installed."""
    key, name = f"corpus_steps: {step.name}", step.model or DEFAULT_MODEL
    require_module(step.name, "semantic", "safetensors")
    folder = step.resolve(name)
    tokenizer = model_file(folder, name, ["tokenizer.json"], f"{key}.model").path
    is_static = step.static or not step.model or _is_model2vec(folder, name, key)
    weights = model_file(folder, name, [_TABLE] if is_static else [*_ONNX_FILES, _TABLE], f"{key}.model")
    if weights.name == _TABLE:
        if step.device != "cpu":
            raise CorpusError(f"{key}: only an ONNX model runs on a GPU, and {name} is a table here; remove `device`")
        return Embedder(key, tokenizer, (weights.path,), None)
    require_module(step.name, "semantic", "onnxruntime")
    settings = OnnxSettings(step.max_tokens, step.windows, step.pooling, step.device)
    return Embedder(key, tokenizer, onnx_files(folder, name, weights, key), settings)


def _is_model2vec(folder: Path, name: str, key: str) -> bool:
    """Tell whether the model says that it is model2vec's. Those may have an ONNX file too, with other inputs."""
    config = model_file(folder, name, ["config.json", "tokenizer.json"], f"{key}.model")
    return config.name == "config.json" and b'"model2vec"' in config.path.read_bytes()


@lru_cache(maxsize=2)
def _loaded_vocabulary(file: Path, key: str, checksum: str) -> tuple[Vocabulary, int]:
    """Return the tokenizer without its limits on length, and the id of its unknown token, or -1."""
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # tokenizers raises plain Exception
        raise CorpusError(f"{key}: {file} cannot be loaded ({error}); fetch it again") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    vocabulary = Vocabulary.of(tokenizer, {})
    model = json.loads(vocabulary.definition)["model"]
    unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    return vocabulary, -1 if unknown is None else unknown


@lru_cache(maxsize=1)
def _words_of(tokenizer: Tokenizer) -> pa.Array:
    matches = filter(None, map(_WORD.fullmatch, tokenizer.get_vocab()))
    return pa.array(sorted({match[1].lower() for match in matches}), pa.large_string())


@lru_cache(maxsize=1)
def _loaded_model(
    weights: Path, onnx: OnnxSettings | None, tokenizer: Tokenizer, unknown: int, key: str, identity: str
) -> OnnxModel | StaticModel:
    return OnnxModel(weights, tokenizer, onnx, key) if onnx else StaticModel(weights, tokenizer, unknown, key)
