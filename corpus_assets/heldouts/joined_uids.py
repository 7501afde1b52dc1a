"""Finds the joined files that `exclude` names by their own uid or their document's, from the previous release."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.stages.clean.corpus import Corpus


def files_of(named: np.ndarray, previous: Path) -> np.ndarray:
    """Return three rows: the uid of each file that was joined into one of the `named`, that uid, and the group key."""
    listed = [np.empty((3, 0), np.int64)]
    for table in (release.REMOVED, release.HELDOUTS):  # only the second has the files whose records have vanished
        columns = ["uid", "kept_uid", "group_key"]
        for batch in read_batches(previous / table, [*columns, "reason"]) if (previous / table).exists() else ():
            joined = batch.filter(
                pc.and_(pc.equal(batch["reason"], "joined"), pc.is_in(batch["kept_uid"], pa.array(named)))
            )
            listed.append(np.stack([to_numpy(joined[name]) for name in columns]))
    return np.concatenate(listed, axis=1)


def named_by_document(corpus: Corpus, uids: np.ndarray, named: np.ndarray, previous: Path) -> np.ndarray:
    """Return for each of `uids` the position in `named` of the document that it was a file of, or -1."""
    files, documents, groups = files_of(named, previous)
    numbers = np.append(positions_in(named, documents), np.int32(-1))
    found = positions_in(files, uids)
    # A file that was edited or moved has a new uid, and no digest was kept. Only its repository can still tell it.
    if len(lost := np.flatnonzero(positions_in(uids, files) < 0)):
        found = np.where(found >= 0, found, np.append(lost, -1)[positions_in(groups[lost], corpus.groups())])
    return numbers[found]


def named_by_path(corpus: Corpus, uids: np.ndarray, named: np.ndarray, previous: Path) -> np.ndarray:
    """Return for each document the position in `named` of a joined file that had its repository and path, or -1.

    This applies only to named uids that no input has any more, as when an input file was renamed.
    """
    found, lost = np.full(corpus.count, -1, np.int32), pa.array(named[positions_in(uids, named) < 0])
    places: dict[tuple[int, str], int] = {}
    for batch in read_batches(previous / release.REMOVED, ["uid", "reason", "group_key", "detail"]) if lost else ():
        joined = batch.filter(
            (pc.field("reason") == "joined") & pc.field("detail").is_valid() & pc.field("uid").isin(lost)
        )
        keys = zip(joined["group_key"].to_pylist(), joined["detail"].to_pylist(), strict=True)
        places.update(zip(keys, positions_in(named, to_numpy(joined["uid"])).tolist(), strict=True))
    if places:
        groups = corpus.groups()
        documents = np.flatnonzero(np.isin(groups, [group for group, _ in places]))
        for number, rows, place in corpus.by_block(documents):
            paths = corpus.blocks[number].text.paths(rows).to_pylist()
            keys = zip(groups[documents[place]].tolist(), paths, strict=True)
            found[documents[place]] = [places.get(key, -1) for key in keys]
    return found
