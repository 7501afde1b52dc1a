"""Reads the heldouts' table of a release of any format version, with the columns of the current one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import positions_in
from corpus_assets.release.group_keys import digests_named, keys_named, seeded_keys
from corpus_assets.release.tables import HELDOUTS, digest_array, kept_tables, read_batches, to_numpy
from corpus_assets.runtime.fingerprint import stable_number

UNKNOWN_RECORD = -1  # the `record_uid` of a format 1 heldout, until its record has been found by its old uid


def read_heldouts(file: Path) -> Iterator[pa.Table]:
    sizes = None
    for batch in read_batches(file):
        if "record_uid" not in batch.column_names:
            sizes = sizes or _heldout_sizes(file.parents[1])
            batch = _from_format_1(batch, *sizes)
        yield batch


def _heldout_sizes(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The uids of a release's heldouts, and their bytes of text, with a 0 after those for any other uid."""
    batches = (batch for file in kept_tables(folder) for batch in read_batches(file, ["uid", "split", "bytes"]))
    heldouts = pa.concat_tables(batch.filter(pc.greater(batch["split"], 0)) for batch in batches)
    return to_numpy(heldouts["uid"]), np.append(to_numpy(heldouts["bytes"]), np.int32(0))


def _from_format_1(batch: pa.Table, uids: np.ndarray, sizes: np.ndarray) -> pa.Table:
    """Format 1 keyed each group by its source's name, so the shared key is the one that gives that key from its name.

    It kept no digest of a text as it was read. That, and the key of a name that was cut short, come from the record.
    """
    names, stored = batch["group"].combine_chunks(), to_numpy(batch["group_key"])
    sources = batch["source"].combine_chunks().dictionary_encode()
    seeds = np.array([stable_number(name) for name in sources.dictionary.to_pylist()], np.uint64)[
        sources.indices.to_numpy()
    ]
    shared, candidates = np.zeros(len(batch), np.int64), keys_named(names)
    for way, digests in enumerate(digests_named(names)):
        shared = np.where(seeded_keys(digests[:, 0], seeds) == stored, candidates[:, way], shared)
    added = {
        "read_digest": digest_array(np.zeros((len(batch), 2), np.uint64)),
        "read_chars": np.zeros(len(batch), np.uint32),
        "bytes": sizes[positions_in(uids, to_numpy(batch["uid"]))],
        "shared_group_key": shared,
        "record_uid": np.full(len(batch), UNKNOWN_RECORD),
    }
    return pa.table(dict(zip(batch.column_names, batch.columns, strict=True)) | added, HELDOUTS)
