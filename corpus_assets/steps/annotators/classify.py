"""Defines the step `classify`, which scores documents with a classifier."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pydantic import PrivateAttr, model_validator

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.layout import CLASSIFIERS, DOCUMENTS
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.settings import Count, Location, Text
from corpus_assets.steps.protocol import TEXT, Annotator, ColumnName, Columns
from corpus_assets.steps.support import ngram_model
from corpus_assets.steps.support.classifiers import KEY, FastTextClassifier, OnnxClassifier
from corpus_assets.steps.support.extras import require_module
from corpus_assets.steps.support.model_files import ModelFile, model_file, onnx_files
from corpus_assets.steps.support.ngram_model import NgramModel
from corpus_assets.steps.support.onnx_sessions import Device
from corpus_assets.steps.support.training import Training

_USUAL_FILES = ("model.onnx", "onnx/model.onnx", "model.bin", "model.ftz")
_SPEEDS, _FASTTEXT_SPEED = {".onnx": 10e3, ngram_model.SUFFIX: 200e6}, 3e6


class Classify(Annotator):
    """Adds the score of a classifier: one that the build trains, a fastText model, or an ONNX sequence model."""

    version = 2

    model: Location | None = None
    """A file, a folder, or a Hub id with an optional `@revision`; an ONNX model needs its `tokenizer.json` and
    `config.json`, and a trained one is a file in a release's `provenance/classifiers/`.
    """
    train: Training | None = None
    """Instead of `model`, the examples to train a classifier on."""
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

    _trained: Path | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if bool(self.model) == bool(self.train):
            raise ValueError("give either model (a file, folder or Hub id) or train, such as {positive: good/*.jsonl}")
        if self.train and (self.label or self.file or self.device != "cpu"):
            raise ValueError("label, file and device apply to a model that is loaded; with train, remove them")
        return self

    def trained(self, model: Path) -> Self:
        """Return a copy that scores with the model that was trained for it."""
        step = self.model_copy()
        step._trained = model
        return step

    def _files(self) -> tuple[Path, ...]:
        """Find the weights and, for ONNX, the tokenizer, the configuration and any tensors that are stored apart."""
        if not self.model:
            return (self._trained,) if self._trained else ()
        folder = self.resolve(self.model)
        if (folder / DOCUMENTS).is_file():
            raise CorpusError(f"{KEY}.model: {self.model} is a release; name a file in its folder {CLASSIFIERS}")
        if folder.is_file():
            folder, weights = folder.parent, ModelFile(folder.name, folder)
        else:
            weights = model_file(folder, self.model, [self.file] if self.file else _USUAL_FILES, f"{KEY}.model")
        if weights.path.suffix != ".onnx":
            if self.device != "cpu":
                raise CorpusError(f"{KEY}: only an ONNX model runs on a GPU, and {self.model} is none; remove `device`")
            if weights.path.suffix != ngram_model.SUFFIX:
                require_module(self.name, "classify", "fasttext")
            elif self.label:
                raise CorpusError(f"{KEY}: {self.model} has one score and no labels; remove `label`")
            return (weights.path,)
        require_module(self.name, "classify", "onnxruntime")
        _, *apart = onnx_files(folder, self.model, weights, KEY)
        beside = (model_file(folder, self.model, [name], f"{KEY}.model") for name in ("tokenizer.json", "config.json"))
        return weights.path, *(file.path for file in beside), *apart

    @property
    def speed(self) -> float:
        return _SPEEDS.get(self._files()[0].suffix if self.model else ngram_model.SUFFIX, _FASTTEXT_SPEED)

    def ingredients(self) -> Any:
        for_examples = [step.located_in(self._folder) for step in (self.train.steps if self.train else ())]
        return [*map(remembered_sha256, self._files()), *(step.ingredients() for step in for_examples)]

    def measure(self, batch: pa.RecordBatch) -> Columns:
        if not (files := self._files()):
            raise CorpusError(f"{KEY}: `train` works only where a recipe's own `steps` list it")
        model = _loaded(files, tuple(map(remembered_sha256, files)), self.label, self.max_tokens, self.device)
        if isinstance(model, NgramModel):
            return {self.column: model.scores_from(model.margins(Ragged.from_strings(batch[TEXT])))}
        return {self.column: pa.array(model.scores(batch[TEXT].to_pylist()), from_pandas=True).cast(pa.float32())}


@lru_cache(maxsize=8)
def _loaded(
    files: tuple[Path, ...], checksums: tuple[str, ...], label: str | None, max_tokens: int, device: Device
) -> NgramModel | FastTextClassifier | OnnxClassifier:
    if files[0].suffix == ngram_model.SUFFIX:
        return NgramModel.read(files[0])
    if len(files) == 1:
        return FastTextClassifier(files[0], label)
    weights, tokenizer, config, *_ = files
    return OnnxClassifier(weights, tokenizer, config, label, max_tokens, device)
