"""Defines the step `control_chars`, which deletes control characters."""

import pyarrow as pa

from corpus_assets.steps.protocol import Mapper
from corpus_assets.steps.text_masks import holding_bytes, replace_in


class ControlChars(Mapper):
    """Deletes the C0 and C1 controls but tab, LF and CR."""

    def edit(self, texts: pa.Array) -> pa.Array:
        suspects = holding_bytes(
            texts, lambda values: ((values < 32) & (values != 10)) | (values == 127) | (values == 0xC2)
        )
        return replace_in(texts, suspects, r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}]", "")
