"""Defines the step `keyboard_mash`, which removes random typing."""

import pyarrow as pa

from corpus_assets.kernels.mash import is_mashed
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.protocol import TEXT, Columns, Filter, Rule


class KeyboardMash(Filter):
    """Removes text that is mostly QWERTY words with no vowels, or that slide along a row of keys."""

    def measure(self, batch: pa.RecordBatch) -> Columns:
        return {"mashed": is_mashed(Ragged.from_strings(batch[TEXT]))}

    def rules(self) -> list[Rule]:
        return [Rule("mashed", at_most=0)]
