"""Wraps the two kinds of model that the step `classify` runs: fastText and ONNX."""

import json
import mmap
import struct
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.settings import suggestion
from corpus_assets.steps.support.onnx_sessions import Device, OnnxSession

KEY = "steps: classify"
_FASTTEXT_PREFIX = "__label__"
_FASTTEXT_HEADER, _FASTTEXT_MAGIC = struct.Struct("<i4xi60xi"), 793712314
_LEAST_QUANTIZED_ROWS = 256  # a smaller matrix is always plain floats
_CHARS_PER_TOKEN = 32  # far more than a token has, so that cutting a long text first changes nothing
_TOKENS_PER_RUN = 4096


class FastTextClassifier:
    """Scores whole texts by the probability of `label`, which may leave out `__label__`."""

    def __init__(self, file: Path, label: str | None) -> None:
        import fasttext

        try:
            _require_whole(file)
            self._model = fasttext.load_model(str(file))
            likely, _ = self._model.predict("", k=-1)
        except (ValueError, MemoryError) as error:
            raise CorpusError(f"{KEY}: {file} is no whole fastText classifier ({error}); fetch it again") from None
        # A hierarchical softmax leaves unlikely labels out of every answer, so only the file has them all.
        given = label or ""
        self._label = given if given in likely else _FASTTEXT_PREFIX + given.removeprefix(_FASTTEXT_PREFIX)
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(self._label.encode() + b"\0") < 0:
                raise _no_label(label, list(likely[:20]))

    def scores(self, texts: list[str]) -> np.ndarray:
        answers = (self._model.predict(text.replace("\n", " "), k=-1) for text in texts)
        return np.minimum([dict(zip(*answer, strict=True)).get(self._label, 0.0) for answer in answers], 1.0)


def _require_whole(file: Path) -> None:
    """Raise ValueError if a fastText file is truncated, by checking the shape of its last matrix.

    fastText itself reads past the end of a file without noticing.
    """
    with file.open("rb") as stream:
        magic, width, labels = _FASTTEXT_HEADER.unpack(stream.read(_FASTTEXT_HEADER.size).ljust(_FASTTEXT_HEADER.size))
        if magic == _FASTTEXT_MAGIC and 0 < labels < _LEAST_QUANTIZED_ROWS:
            shape = struct.pack("<qq", labels, width)
            stream.seek(max(file.stat().st_size - 4 * labels * width - len(shape), 0))
            if stream.read(len(shape)) != shape:
                raise ValueError("it is cut short")


class OnnxClassifier:
    """Scores the start of each text: by the output of a regressor, or else by the probability of `label`."""

    def __init__(
        self, file: Path, tokenizer: Path, config: Path, label: str | None, max_tokens: int, device: Device
    ) -> None:
        self._file, self._max_tokens = file, max_tokens
        self._session = OnnxSession(file, device, KEY)
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            settings = json.loads(config.read_bytes())
        except Exception as error:  # tokenizers raises plain Exception
            raise CorpusError(f"{KEY}: a file beside {file} cannot be loaded ({error}); export it again") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)
        shape = self._logits(np.array([self._tokenizer.encode("a").ids or [0]])).shape
        if len(shape) != 2:
            raise CorpusError(f"{KEY}: {file} gives values for each token; export it for text-classification")
        names = [settings.get("id2label", {}).get(str(index), f"LABEL_{index}") for index in range(shape[1])]
        problem = settings.get("problem_type")
        # A lone logit gives a probability by the sigmoid. A softmax would make it 1 for every text.
        self._independent = problem == "multi_label_classification" or (len(names) == 1 and label is not None)
        self._is_regressor = problem == "regression" or (len(names) == 1 and not self._independent)
        if label not in names and (label or len(names) > 1):
            raise _no_label(label, names)
        self._index = names.index(label) if label else 0

    def _logits(self, ids: np.ndarray) -> np.ndarray:
        try:
            logits = self._session.run(ids).astype(np.float64)
        except Exception as error:
            raise CorpusError(
                f"{KEY}: {self._file} failed on {ids.shape[1]} tokens ({str(error)[:300]}); "
                "lower max_tokens, or export it for text-classification"
            ) from None
        return logits[:, None] if logits.ndim == 1 else logits

    def scores(self, texts: list[str]) -> np.ndarray:
        """Score each text. Only texts of equal token length share a batch, so padding never affects a score."""
        ids = [self._tokenizer.encode(text[: self._max_tokens * _CHARS_PER_TOKEN]).ids for text in texts]
        lengths, scores = np.array(list(map(len, ids))), np.full(len(texts), np.nan)
        for length in np.unique(lengths[lengths > 0]):
            rows, size = np.flatnonzero(lengths == length), max(_TOKENS_PER_RUN // length, 1)
            for run in np.split(rows, range(size, len(rows), size)):
                scores[run] = self._scored(self._logits(np.array([ids[row] for row in run])))
        return scores

    def _scored(self, logits: np.ndarray) -> np.ndarray:
        chosen = logits[:, self._index]
        if self._is_regressor:
            return chosen
        return np.exp(chosen - (np.logaddexp(0, chosen) if self._independent else np.logaddexp.reduce(logits, axis=1)))


def _no_label(label: str | None, known: list[str]) -> CorpusError:
    cause = f"the model has no label {label!r}" if label else "say in `label` which class to score"
    return CorpusError(f"{KEY}: {cause}; {suggestion(label or '', known, 'labels')}")
