"""Defines the step `line_ends`, which normalizes line breaks."""

import pyarrow as pa

from corpus_assets.steps.protocol import Mapper
from corpus_assets.steps.text_masks import holding_bytes, not_ascii, replace_in


class LineEnds(Mapper):
    """Turns CR, CRLF, NEL, U+2028 and U+2029 into LF."""

    def edit(self, texts: pa.Array) -> pa.Array:
        suspects = not_ascii(texts) | holding_bytes(texts, lambda values: values == 13)
        return replace_in(texts, suspects, r"\r\n?|[\x{85}\x{2028}\x{2029}]", "\n")
