"""Finds each record's file and row, as the provenance gives them. A member of an archive is `archive/member`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.draws import UNKNOWN_ROW
from corpus_assets.stages.clean.corpus import Corpus


class Origins:
    """Looks up the source, file and row of documents.

    It keeps two numbers in memory for each run of records from an archive member. The members' names stay on disk.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._numbered, self._corpus = corpus, corpus.records
        corpus = corpus.records
        self._file_names = pa.array([rows.file.name for rows in corpus.files], pa.string())
        self._file_sources = np.array([rows.code for rows in corpus.files], np.int16)
        runs = [np.empty((0, 3), np.int64)]
        runs += [block.text.member_runs() + [rows.start, 0, 0] for block, rows in corpus.input_ranges()]
        firsts, counts, hashes = np.concatenate(runs).T
        self._firsts = firsts.copy()
        self._first_rows = _counted_before(scramble(hashes, scramble(corpus.locate(firsts)[0], 0)), counts)

    def of(self, documents: np.ndarray) -> dict[str, np.ndarray | pa.Array]:
        """Return the columns `source`, `file` and `row` for the sorted `documents`."""
        return self.of_records(self._numbered.records_of(documents))

    def of_records(self, documents: np.ndarray) -> dict[str, np.ndarray | pa.Array]:
        """Return the same for sorted numbers of the corpus's `records`."""
        files, rows = self._corpus.locate(documents)
        names = self._file_names.take(files)
        if len(self._firsts) and len(documents):
            blocks = self._corpus.blocks
            members = pa.concat_arrays(
                [blocks[n].text.members(local) for n, local, _ in self._corpus.by_block(documents)]
            )
            names = pc.coalesce(pc.binary_join_element_wise(names, members, "/"), names)
            runs = np.searchsorted(self._firsts, documents, "right") - 1
            inner = UNKNOWN_ROW if self._corpus.is_sample else self._first_rows[runs] + documents - self._firsts[runs]
            rows = np.where(members.is_valid().to_numpy(zero_copy_only=False), inner, rows)
        return {"source": self._file_sources[files], "file": names, "row": rows}


def _counted_before(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the row within its archive member at which each run of records starts. `keys` identify the members.

    A large member is read in many runs, and a tar may repeat a name.
    """
    order, before = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    sums = offsets_from(counts[order])[:-1]
    before[order] = sums - sums[np.searchsorted(keys[order], keys[order])]
    return before
