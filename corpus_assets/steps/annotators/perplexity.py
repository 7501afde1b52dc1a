"""Defines the step `perplexity`, which scores documents with an n-gram model."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.settings import Text
from corpus_assets.steps.protocol import TEXT, Annotator, ColumnName, Columns
from corpus_assets.steps.support.ccnet_text import ccnet_normalized
from corpus_assets.steps.support.extras import require_module

_MOST_WORDS = 1000  # for KenLM to add up itself, which it does in single precision


class Perplexity(Annotator):
    """Adds the perplexity under a KenLM n-gram model, with each line as a sentence."""

    model: Text
    """An ARPA file, or KenLM's binary form."""
    sentencepiece: Text | None = None
    """A SentencePiece model whose pieces are the words; without it, words are split at spaces."""
    lowercase: bool = False
    """Scores the text in lower case."""
    normalize: Literal["ccnet"] | None = None
    """Scores the text as CCNet normalizes it, which CCNet's models expect; the released text does not change."""
    column: ColumnName = "perplexity"
    """The column that gets the perplexity."""

    def _files(self) -> dict[str, Path]:
        named = {key: path for key in ("model", "sentencepiece") if (path := getattr(self, key))}
        for key, path in named.items():
            if not self.resolve(path).is_file():
                raise CorpusError(
                    f"steps: perplexity.{key}: there is no file {path}; paths start at the recipe's folder"
                )
        return {key: self.resolve(path) for key, path in named.items()}

    @property
    def speed(self) -> float:
        return 10e6

    def ingredients(self) -> Any:
        require_module(self.name, "perplexity", "kenlm")
        if self.sentencepiece:
            require_module(self.name, "perplexity", "sentencepiece")
        return {key: remembered_sha256(file) for key, file in self._files().items()}

    def measure(self, batch: pa.RecordBatch) -> Columns:
        checksums = self.ingredients()
        models = {key: _loaded(key, file, checksums[key]) for key, file in self._files().items()}
        values = [self._perplexity(text, **models) for text in batch[TEXT].to_pylist()]
        return {self.column: pa.array(values, pa.float64())}

    def _sentences(self, text: str) -> list[str]:
        if self.normalize:
            return [ccnet_normalized(text)]
        return (text.lower() if self.lowercase else text).replace("\0", " ").splitlines()

    def _perplexity(self, text: str, model: Any, sentencepiece: Any = None) -> float | None:
        log_probability, count = 0.0, 0
        for line in self._sentences(text):
            words = sentencepiece.encode(line, out_type=str) if sentencepiece else line.split()
            if len(words) > _MOST_WORDS:
                log_probability += sum(score for score, _, _ in model.full_scores(" ".join(words)))
            elif words:
                log_probability += model.score(" ".join(words))
            count += len(words) + bool(words)  # the end of the sentence is predicted too
        return 10 ** (-log_probability / count) if count else None


@lru_cache(maxsize=8)
def _loaded(key: str, file: Path, checksum: str) -> Any:
    try:
        if key == "sentencepiece":
            from sentencepiece import SentencePieceProcessor

            return SentencePieceProcessor(model_file=str(file))
        import kenlm

        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        config.load_method = kenlm.LoadMethod.LAZY  # workers then share a binary model's pages
        return kenlm.Model(str(file), config)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise CorpusError(
            f"steps: perplexity.{key}: {file} cannot be loaded ({str(error)[-300:]}); name a complete model file"
        ) from None
