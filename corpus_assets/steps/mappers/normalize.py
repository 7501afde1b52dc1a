"""Defines the step `normalize`, which applies Unicode normalization."""

from typing import Literal

import pyarrow as pa

from corpus_assets.kernels import unicode
from corpus_assets.steps.protocol import Mapper
from corpus_assets.steps.text_masks import edit_each, not_ascii

Form = Literal["NFC", "NFKC", "NFD", "NFKD"]


class Normalize(Mapper):
    """Puts text in a Unicode normalization form."""

    form: Form = "NFC"
    """The normalization form."""

    def edit(self, texts: pa.Array) -> pa.Array:
        return edit_each(texts, not_ascii(texts), lambda text: unicode.normalize(self.form, text))
