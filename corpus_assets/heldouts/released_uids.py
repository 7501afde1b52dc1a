"""Reads which records the previous release holds, so that dedup can let them outlast new duplicates."""

import numpy as np
import pyarrow.compute as pc

from corpus_assets.heldouts.continuity import intact_files
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import DOCUMENTS, REMOVED
from corpus_assets.release.tables import read_batches, read_column, to_numpy


def released_uids(previous: ReleaseFolder, key: str) -> np.ndarray:
    """Return the uids of the release's documents, and of the files joined into them. Errors name `key`."""
    has_joined = "joined" in previous.manifest.counts.removed
    documents, *removed = intact_files(previous, [DOCUMENTS, REMOVED] if has_joined else [DOCUMENTS], key)
    batches = (batch for file in removed for batch in read_batches(file, ["uid", "reason"]))
    joined = [to_numpy(batch["uid"].filter(pc.equal(batch["reason"], "joined"))) for batch in batches]
    return np.concatenate([read_column([documents], "uid"), *joined])
