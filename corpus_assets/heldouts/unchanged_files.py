"""Finds the records of heldouts and of excluded documents by their rows, where their uids no longer tell them.

A uid follows a record's text as read. So when a corrected reader or chat rendering gives another text, such a record
would otherwise pass for a new one, and enter train.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import positions_in
from corpus_assets.readers.files import InputFile
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.tables import read_batches
from corpus_assets.stages.clean.corpus import Corpus

_PLACE = ["uid", "source", "file", "row"]

ReleasedFile = tuple[int, str]  # its source's code and its name, in the previous release


class UnchangedFiles(NamedTuple):
    previous: ReleaseFolder
    first_records: dict[ReleasedFile, int]  # of each file now
    edited: set[ReleasedFile]  # those that are read differently now, and whose rows may have moved too

    @classmethod
    def of(
        cls, previous: ReleaseFolder, corpus: Corpus, checksum: Callable[[InputFile], str | None], reread: set[str]
    ) -> "UnchangedFiles":
        """List the files that the same source reads with the same bytes, and as the same number of records.

        The sources in `reread` are read differently than they were, so no text tells their records. A file of theirs
        also counts under a new name, or with new bytes if it is one document.
        """
        by_name = {(corpus.source_names[rows.code], rows.file.lasting_name): rows for rows in corpus.files}
        by_content = {(corpus.source_names[rows.code], checksum(rows.file), rows.count): rows for rows in corpus.files}
        codes = {source.name: source.code for source in previous.manifest.counts.sources}
        files = cls(previous, {}, set())
        for entry in (entry for entry in previous.manifest.inputs if entry.checksum and entry.source in codes):
            released, rows = (codes[entry.source], entry.file), by_name.get((entry.source, entry.key))
            if rows and (checksum(rows.file), rows.count) == (entry.checksum, entry.records):
                files.first_records[released] = rows.first
            elif entry.source not in reread:
                continue
            elif renamed := by_content.get((entry.source, entry.checksum, entry.records)):
                files.first_records[released] = renamed.first
            elif rows and rows.count == entry.records == 1:
                files.first_records[released] = rows.first
            elif rows:
                files.edited.add(released)
        return files

    def records_of(self, uids: np.ndarray) -> np.ndarray:
        """Return the number of the record that lies where the previous release has each uid, or -1."""
        records = np.full(len(uids), -1, np.int64)
        if not (len(uids) and (self.first_records or self.edited)):
            return records
        wanted = pa.array(uids, pa.int64())
        for table in (release.DOCUMENTS, release.REMOVED):
            for batch in read_batches(self.previous.folder / table, _PLACE):
                found = batch.filter(pc.is_in(batch["uid"], wanted))
                files = list(zip(found["source"].to_pylist(), found["file"].to_pylist(), strict=True))
                if lost := self.edited.intersection(files):
                    raise self._cannot_tell(min(lost)[1])
                firsts = np.array([self.first_records.get(file, -1) for file in files], np.int64)
                places = positions_in(uids, found["uid"].to_numpy())
                records[places] = np.where(firsts < 0, -1, firsts + found["row"].to_numpy())
        return records

    def _cannot_tell(self, file: str) -> CorpusError:
        return CorpusError(
            f"{file}: it has changed since release {self.previous.id}, and this version of corpus-assets reads it "
            "differently, so its heldouts and excluded documents cannot be recognized. Build once with the file as it "
            "was, or start over with --fresh"
        )
