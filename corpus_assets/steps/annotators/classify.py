"""Defines the step `classify`, which scores documents with a classifier."""

import posixpath
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.settings import Count, Location, Text
from corpus_assets.steps.protocol import TEXT, Annotator, ColumnName, Columns
from corpus_assets.steps.support.classifiers import KEY, FastTextClassifier, OnnxClassifier
from corpus_assets.steps.support.extras import require_module
from corpus_assets.steps.support.model_files import ModelFile, model_file
from corpus_assets.steps.support.onnx_sessions import Device
from corpus_assets.steps.support.onnx_weights import external_weights

_USUAL_FILES = ("model.onnx", "onnx/model.onnx", "model.bin", "model.ftz")


class Classify(Annotator):
    """Adds the score of a fastText classifier, or of an ONNX sequence classifier or regressor."""

    version = 2

    model: Location
    """A file, a folder, or a Hub id with an optional `@revision`; an ONNX model needs its `tokenizer.json` and
    `config.json`.
    """
    label: Text | None = None
    """The class whose probability is the score; without it, a model with one output gives that output as it is."""
    column: ColumnName = "score"
    """The column that gets the score."""
    file: Text | None = None
    """The weights within the folder or repository; by default `model.onnx`, `onnx/model.onnx`, `model.bin` or
    `model.ftz`.
    """
    max_tokens: Count = 512
    """An ONNX model sees this many tokens from the start of each text."""
    device: Device = "cpu"
    """Where an ONNX model runs; `cuda` needs `onnxruntime-gpu`."""

    def _files(self) -> tuple[Path, ...]:
        """Find the weights and, for ONNX, the tokenizer, the configuration and any tensors that are stored apart."""
        folder = self.resolve(self.model)
        if folder.is_file():
            folder, weights = folder.parent, ModelFile(folder.name, folder)
        else:
            weights = model_file(folder, self.model, [self.file] if self.file else _USUAL_FILES, f"{KEY}.model")
        if weights.path.suffix != ".onnx":
            if self.device != "cpu":
                raise CorpusError(f"{KEY}: only an ONNX model runs on a GPU, and {self.model} is none; remove `device`")
            require_module(self.name, "classify", "fasttext")
            return (weights.path,)
        require_module(self.name, "classify", "onnxruntime")
        locations = _external_weights(weights.path, remembered_sha256(weights.path))
        apart = [posixpath.join(posixpath.dirname(weights.name), location) for location in locations]
        names = ["tokenizer.json", "config.json", *apart]
        return weights.path, *(model_file(folder, self.model, [name], f"{KEY}.model").path for name in names)

    @property
    def speed(self) -> float:
        return 10e3 if self._files()[0].suffix == ".onnx" else 3e6

    def ingredients(self) -> Any:
        return list(map(remembered_sha256, self._files()))

    def measure(self, batch: pa.RecordBatch) -> Columns:
        model = _loaded(self._files(), tuple(self.ingredients()), self.label, self.max_tokens, self.device)
        return {self.column: pa.array(model.scores(batch[TEXT].to_pylist()), from_pandas=True).cast(pa.float32())}


@lru_cache(maxsize=8)
def _external_weights(model: Path, checksum: str) -> list[str]:
    try:
        return external_weights(model)
    except ValueError as error:
        raise CorpusError(f"{KEY}: {model} cannot be loaded ({error}); export it again") from None


@lru_cache(maxsize=8)
def _loaded(
    files: tuple[Path, ...], checksums: tuple[str, ...], label: str | None, max_tokens: int, device: Device
) -> FastTextClassifier | OnnxClassifier:
    if len(files) == 1:
        return FastTextClassifier(files[0], label)
    weights, tokenizer, config, *_ = files
    return OnnxClassifier(weights, tokenizer, config, label, max_tokens, device)
