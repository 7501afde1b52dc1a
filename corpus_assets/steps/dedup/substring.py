"""The corpus step behind `dedup.substring`."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.windows import cut_windows, hash_windows, mark_windows
from corpus_assets.settings import Count
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import ROW, TEXT, with_columns

SCRATCH_BYTES_PER_BYTE = 18  # a gathered row for each byte of text
_HASHED_BYTES = 1 << 18  # at a time, so that a huge document's rows are never all in memory


class Substring(CorpusStep):
    """Cuts long runs of text that have already occurred earlier in the corpus, or in a frozen heldout."""

    edits = True
    hash_column = "bucket"
    removes_new_copies = False
    gathers_released_heldouts = True

    min_bytes: Annotated[Count, Field(ge=8, le=1000)] = 75
    """The length of the shortest repeated run that is cut."""

    @property
    def reason(self) -> str:
        return "substring_duplicate"

    def gather(self, batch: pa.RecordBatch) -> Iterator[pa.Table]:
        texts, documents = Ragged.from_strings(batch[TEXT]), batch[ROW].to_numpy()
        for start in range(0, len(texts.values), _HASHED_BYTES):
            windows = hash_windows(texts, documents, start, start + _HASHED_BYTES, self.min_bytes)
            yield pa.table(list(windows), ["key", "bucket", ROW, "offset"])

    def decide(self, gathered: pa.Table) -> pa.Table:
        documents, offsets = gathered[ROW].to_numpy(), gathered["offset"].to_numpy()
        first = first_equal(gathered["key"].to_numpy())
        later = np.flatnonzero(first != np.arange(len(first), dtype=first.dtype))
        first, later_documents, later_offsets = first[later], documents[later], offsets[later]
        # A window that overlaps its first occurrence stays, or a long run of one character would lose its first copy.
        repeated = (documents[first] < later_documents) | (offsets[first] + self.min_bytes <= later_offsets)
        return pa.table({ROW: later_documents[repeated], "offset": later_offsets[repeated]})

    def apply(self, batch: pa.RecordBatch, decision: pa.Table) -> pa.RecordBatch:
        texts, documents = Ragged.from_strings(batch[TEXT]), batch[ROW].to_numpy()
        marked = np.zeros(len(texts.values), bool)
        for windows in decision.to_batches():
            mark_windows(marked, texts, documents, windows[ROW].to_numpy(), windows["offset"].to_numpy())
        return with_columns(batch, {TEXT: cut_windows(texts, marked, self.min_bytes).strings()})
