"""Finds the heldouts' records by their rows, in the files that are as they were in the previous release.

A uid follows a record's text as read. So when a corrected reader or chat rendering gives another text, a heldout's
record would otherwise pass for a new one, and enter train.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.kernels.keys import positions_in
from corpus_assets.readers.files import InputFile
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.tables import read_batches

_PLACE = ["uid", "source", "file", "row"]


class UnchangedFiles(NamedTuple):
    folder: Path  # of the previous release
    first_documents: dict[tuple[int, str], int]  # of each file now, by its source's code and its name in that release

    @classmethod
    def of(
        cls, previous: ReleaseFolder, corpus: Corpus, checksum: Callable[[InputFile], str | None]
    ) -> "UnchangedFiles":
        """List the files that the same source reads with the same bytes, and as the same number of records."""
        now = {
            (corpus.source_names[rows.code], rows.file.lasting_name, checksum(rows.file), rows.count): rows.first
            for rows in corpus.files
        }
        codes = {source.name: source.code for source in previous.manifest.counts.sources}
        first_documents = {
            (codes[entry.source], entry.file): now[key]
            for entry in previous.manifest.inputs
            if entry.checksum and entry.source in codes
            if (key := (entry.source, entry.key, entry.checksum, entry.records)) in now
        }
        return cls(previous.folder, first_documents)

    def documents_of(self, uids: np.ndarray) -> np.ndarray:
        """Return the input document that lies where the previous release has each uid, or -1."""
        documents = np.full(len(uids), -1, np.int64)
        if not (len(uids) and self.first_documents):
            return documents
        wanted = pa.array(uids, pa.int64())
        for table in (release.DOCUMENTS, release.REMOVED):
            for batch in read_batches(self.folder / table, _PLACE):
                found = batch.filter(pc.is_in(batch["uid"], wanted))
                files = zip(found["source"].to_pylist(), found["file"].to_pylist(), strict=True)
                firsts = np.array([self.first_documents.get(file, -1) for file in files], np.int64)
                places = positions_in(uids, found["uid"].to_numpy())
                documents[places] = np.where(firsts < 0, -1, firsts + found["row"].to_numpy())
        return documents
