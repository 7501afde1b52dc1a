"""Each document's uid: a hash of its source's name, its file's name, its row and its content as read.

So a uid stays when other files come or go, and a record that is edited gets a new one.
"""

import numpy as np
import xxhash

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal


def assign_uids(corpus: Corpus) -> np.ndarray:
    names = [f"{corpus.source_names[rows.code]}/{rows.file.lasting_name}" for rows in corpus.files]
    seeds = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in names], np.uint64)
    uids = np.empty(corpus.count, np.int64)
    for block, rows in corpus.ranges():
        if block.piece:
            files, numbers = corpus.locate(np.arange(rows.start, rows.stop))
            uids[rows] = scramble(scramble(numbers, seeds[files]), block.text.content) >> np.uint64(1)
        else:
            uids[rows] = block.frozen.uid
    make_unique(uids[corpus.frozen :])
    return uids


def make_unique(uids: np.ndarray) -> None:
    """Among a billion documents, two share 63 bits one time in twenty. The later one is hashed again."""
    while len(repeats := np.flatnonzero(first_equal(uids) != np.arange(len(uids), dtype=np.int32))):
        uids[repeats] = scramble(uids[repeats], repeats.astype(np.uint64) + np.uint64(1)) >> np.uint64(1)
