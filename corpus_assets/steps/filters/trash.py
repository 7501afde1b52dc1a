"""The step `trash`."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, PrivateAttr

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.settings import Location
from corpus_assets.steps.protocol import TEXT, Columns, Filter, Rule
from corpus_assets.tokenizer.encoder import encoder_for
from corpus_assets.tokenizer.pretrained import load_vocabulary, tokenizer_identity

_OWN_TOKENIZER = "self"


class Trash(Filter):
    """Removes text that takes `cutoff` or more tokens per character. As in cramming, special tokens count."""

    cutoff: Annotated[float, Field(gt=0)] = 0.25
    """The limit on the measure `tokens_per_char`; it depends on the tokenizer, and 0.25 suits `albert/albert-base-v2`.
    """
    tokenizer: Location = _OWN_TOKENIZER
    """The path or Hub id of the tokenizer that counts; `self`, allowed only under `clean`, is the recipe's, or one that
    is trained with its settings on up to 50 MB of raw text.
    """

    _chosen: Path | None = PrivateAttr(default=None)

    @property
    def named_tokenizer(self) -> str | None:
        """Return the tokenizer that the settings name, or None if they ask for the recipe's."""
        return None if self.tokenizer == _OWN_TOKENIZER else self.tokenizer

    def named_identity(self, folder: Path) -> Any:
        """Return plain data that changes when the tokenizer in the settings does. Its path starts at `folder`."""
        return tokenizer_identity(folder, self.tokenizer) if self.named_tokenizer else _OWN_TOKENIZER

    def counting_with(self, tokenizer: Path | None) -> Self:
        """Return a copy that counts with the tokenizer in this folder, which a build trained, loaded or inherited."""
        step = self.model_copy()
        step._chosen = tokenizer
        return step

    @property
    def _location(self) -> str:
        if not (location := self._chosen or self.named_tokenizer):
            raise CorpusError("steps: trash needs a tokenizer here; name one, or use clean.trash for the recipe's own")
        return os.fspath(location)

    @property
    def speed(self) -> float:
        return 2e6

    def ingredients(self) -> Any:
        return tokenizer_identity(self.resolve(""), self._location)

    def measure(self, batch: pa.RecordBatch) -> Columns:
        key = fingerprint(self.ingredients())
        encoder = encoder_for(key, lambda: load_vocabulary(self.resolve(""), self._location, "trash.tokenizer"))
        tokens = encoder.encode(Ragged.from_strings(batch[TEXT])).lengths + encoder.template_length
        return {"tokens_per_char": tokens / pc.utf8_length(batch[TEXT]).to_numpy()}

    def rules(self) -> list[Rule]:
        return [Rule("tokens_per_char", at_most=np.nextafter(self.cutoff, 0))]
