"""The step `shouting`."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.steps import Filter, Rule


class Shouting(Filter):
    """Removes documents in which more than `limit` of the letters are capitals."""

    version = 1  # raise it when the same settings give another result

    limit: float = 0.5  # a key of the step in the recipe

    def measure(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        capitals, letters = (pc.count_substring_regex(batch["text"], kind) for kind in (r"\p{Lu}", r"\p{L}"))
        return {"capitals": pc.divide(capitals.cast(pa.float64()), pc.max_element_wise(letters, 1))}

    def rules(self) -> list[Rule]:
        return [Rule("capitals", at_most=self.limit)]
