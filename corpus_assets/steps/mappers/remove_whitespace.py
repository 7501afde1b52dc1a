"""Defines the step `remove_whitespace`."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.protocol import Mapper


class RemoveWhitespace(Mapper):
    """Deletes all whitespace."""

    def edit(self, texts: pa.Array) -> pa.Array:
        return pc.replace_substring(squeeze(Ragged.from_strings(texts))[0].strings(), " ", "")
