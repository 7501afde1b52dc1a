"""Computes each document's group, as a name and a 63-bit key. Releases store the keys. The key 0 means no group."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sources import Source
from corpus_assets.release.group_keys import NAME_CHARS, SHARED_SEED, Label, seeded_keys, url_hosts


def group_keys(label: Label, source: Source) -> tuple[np.ndarray, pa.Table]:
    """Return each document's group key, which is the same in every source, and a table of the keys' names."""
    if source.group and source.group.host:
        label = Label.of(Ragged.from_strings(url_hosts(label.values.strings())))
    names, _, found = label
    keys = seeded_keys(found[:, 0], SHARED_SEED)
    keys[names.lengths == 0] = 0
    first = np.unique(keys, return_index=True)[1]
    first = first[keys[first] != 0]
    if source.group and source.group.digest:
        shown = Ragged(np.frombuffer(found[first].tobytes().hex().encode(), np.uint8), np.arange(len(first) + 1) * 32)
    else:
        shown = names.take(first)
    return keys, pa.table({"key": keys[first], "name": pc.utf8_slice_codeunits(shown.strings(), 0, NAME_CHARS)})
