"""Defines how a release remembers excluded texts without holding them. These numbers are part of the format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged, offsets_from

SHINGLE_TOKENS = 5
SAMPLED_SHINGLES = 128  # a signature is this many of a text's smallest shingle hashes
QUOTED_SHARE = 0.9  # a document that has this share of a text's shingles quotes it whole


def named_by_own_uid(signatures: pa.Table) -> np.ndarray:
    """Tell which signatures are of a whole document whose own uid `exclude` names."""
    label = pc.binary_join_element_wise("uid", signatures["uid"].cast(pa.string()), " ")
    return np.asarray(pc.and_(pc.equal(signatures["entry"], label), pc.invert(signatures["part"])))


def are_quotable(signatures: pa.Table) -> np.ndarray:
    """Tell which texts are distinctive enough that a document which holds one has not done so by chance."""
    least_chars = np.where(named_by_own_uid(signatures), 40, 100)
    return (np.asarray(signatures["chars"]) >= least_chars) & (np.asarray(signatures["shingles"]) >= 5)


def hashes_in(signatures: pa.Table) -> Ragged:
    """Return the column `hashes` of a table of signatures."""
    lists = signatures["hashes"].combine_chunks()
    return Ragged(lists.flatten().to_numpy().astype(np.uint64), offsets_from(lists.value_lengths().to_numpy()))
