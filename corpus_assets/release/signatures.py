"""Defines how a release remembers excluded texts without holding them. These numbers are part of the format."""

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.ragged import Ragged, offsets_from

SHINGLE_TOKENS = 5
SAMPLED_SHINGLES = 128  # a signature is this many of a text's smallest shingle hashes
QUOTED_SHARE = 0.9  # a document that has this share of a text's shingles quotes it whole
LEAST_QUOTED_CHARS = 40  # a shorter text may stand in any document by chance


def hashes_in(signatures: pa.Table) -> Ragged:
    """Return the column `hashes` of a table of signatures."""
    lists = signatures["hashes"].combine_chunks()
    return Ragged(lists.flatten().to_numpy().astype(np.uint64), offsets_from(lists.value_lengths().to_numpy()))
