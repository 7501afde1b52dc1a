"""Numbers the documents of all blocks as one table. The global stages know a document by its number.

Records are in the order of sources, file names and rows. That does not depend on how files are cut into pieces, so
neither does any result. Most records that cleaning dropped have no document number. `Corpus.records` numbers them all,
in 64 bits, and no array is as long as that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import look_up, sum_by
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.blocks import Block, InputBlock
from corpus_assets.stages.clean.reasons import CODES

MAX_DOCUMENTS = 2**31 - 1  # global steps hold document numbers as int32, which halves their memory


@dataclass
class FileRows:
    """Says which documents are the records of one input file."""

    code: int  # of its source
    file: InputFile
    first: int
    count: int


class NumberedBlocks:
    """Numbers the documents of some blocks consecutively. `blocks` leaves out the empty ones."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = [block for block in blocks if block.count]
        self.offsets = offsets_from([block.count for block in self.blocks])
        self.count = int(self.offsets[-1])

    def ranges(self) -> Iterator[tuple[Block, slice]]:
        """Yield each block with the numbers of its documents."""
        for block, first in zip(self.blocks, self.offsets.tolist(), strict=False):
            yield block, slice(first, first + block.count)

    def gather(self, load: Callable[[Block], np.ndarray | int], dtype: DTypeLike) -> np.ndarray:
        """Return one array with what `load` gives for each block."""
        values = np.empty(self.count, dtype)
        for block, rows in self.ranges():
            values[rows] = load(block)
        return values

    def by_block(self, documents: np.ndarray) -> Iterator[tuple[int, np.ndarray, slice]]:
        """Yield each block's number, the rows of the sorted `documents` in it, and their place in `documents`."""
        edges = np.searchsorted(documents, self.offsets.astype(documents.dtype))
        for number in np.flatnonzero(np.diff(edges)).tolist():
            place = slice(edges[number], edges[number + 1])
            yield number, documents[place] - self.offsets[number], place


class Corpus(NumberedBlocks):
    """Numbers a build's documents: first the `finished` ones, which an earlier release decided, and then the records.

    No stage changes or removes a finished document. `inputs` has the records' blocks by their numbers.
    """

    def __init__(
        self,
        inputs: list[InputBlock],
        source_names: list[str],
        near: Near | None = None,
        finished: Sequence[Block] = (),
    ) -> None:
        super().__init__([*finished, *inputs])
        self.near = near  # how the blocks were signed
        self.source_names = source_names  # the recipe's sources, then those that only finished documents come from
        self.first_record = sum(block.count for block in finished)
        filled = [block for block in inputs if block.count]
        self.inputs = dict(enumerate(filled, len(self.blocks) - len(filled)))
        self._finished, self._all_inputs = finished, inputs

    def require_few_enough(self) -> "Corpus":
        """Return the corpus. Raise if it has more documents than the global steps can number."""
        if self.count > MAX_DOCUMENTS:
            raise CorpusError(
                f"{self.count:,} documents pass the steps, and the limit is {MAX_DOCUMENTS:,}; "
                "filter them with steps rather than `where`, or split the inputs"
            )
        return self

    @cached_property
    def is_thinned(self) -> bool:
        return any(block.records is not block for block in self._all_inputs)

    @property
    def records(self) -> "Corpus":
        """Return the same blocks, under the same numbers, with a row for every record."""
        return self._unthinned if self.is_thinned else self

    @cached_property
    def _unthinned(self) -> "Corpus":
        return Corpus([block.records for block in self._all_inputs], self.source_names, self.near, self._finished)

    def with_blocks(self, blocks: dict[int, InputBlock]) -> "Corpus":
        """Return the corpus with other blocks in the place of those with these numbers."""
        replaced = {id(self.inputs[number]): block for number, block in blocks.items()}
        inputs = [replaced.get(id(block), block) for block in self._all_inputs]
        return Corpus(inputs, self.source_names, self.near, self._finished)

    def records_of(self, documents: np.ndarray) -> np.ndarray:
        """Return the number in `records` of each of the sorted `documents`."""
        records = documents.astype(np.int64)
        for number, rows, place in self.by_block(documents) if self.is_thinned else ():
            records[place] = self.records.offsets[number] + self.blocks[number].text.record_rows(rows)
        return records

    def documents_at(self, records: np.ndarray) -> np.ndarray:
        """Return the document number of each of these `records`, or -1 if it has none or is -1 itself."""
        order, documents = np.argsort(records), np.full(len(records), -1, np.int64)
        for number, rows, place in self.records.by_block(records[order]):
            is_numbered, places = look_up(self.blocks[number].text.record_rows(), rows)
            documents[order[place][is_numbered]] = self.offsets[number] + places
        return documents

    def unnumbered(self) -> np.ndarray:
        """Count by reason the records that have no document number."""
        return sum((block.unnumbered() for block in self.inputs.values()), np.zeros(CODES, np.int64))

    def count_records(self, reasons: np.ndarray) -> np.ndarray:
        """Count all records by reason, given each document's."""
        return sum_by(reasons[self.first_record :], None, CODES) + self.unnumbered()

    @cached_property
    def files(self) -> list[FileRows]:
        files: list[FileRows] = []
        first = self.first_record
        for block in self._all_inputs:
            for span, count in zip(block.piece.spans, block.text.info.records, strict=True):
                if not files or files[-1].file != span.file or files[-1].code != block.piece.code:
                    files.append(FileRows(block.piece.code, span.file, first, 0))
                files[-1].count += count
                first += count
        return files

    @cached_property
    def key(self) -> str:
        names = [(rows.code, rows.file.lasting_name) for rows in self.files]
        blocks = [*self._finished, *self._all_inputs]
        return fingerprint([block.identity() for block in blocks], names, self.source_names)

    @property
    def is_sample(self) -> bool:
        return any(block.piece.spans[0].draw for block in self._all_inputs)

    def input_ranges(self) -> Iterator[tuple[InputBlock, slice]]:
        """Yield each block of records with the numbers of its documents."""
        return ((block, self.documents_in(number)) for number, block in self.inputs.items())

    def documents_in(self, number: int) -> slice:
        """Return the numbers of the documents in block `number`."""
        return slice(int(self.offsets[number]), int(self.offsets[number + 1]))

    def blocks_of(self, source: int) -> list[InputBlock]:
        return [block for block in self.inputs.values() if block.piece.code == source]

    def reasons(self) -> np.ndarray:
        """Return each document's reason before dedup."""
        return self.gather(lambda block: block.reasons(), np.uint8)

    def groups(self) -> np.ndarray:
        """Return each document's group key."""
        return self.gather(lambda block: block.groups(), np.int64)

    def sources(self) -> np.ndarray:
        """Return the code of each document's source."""
        return self.gather(lambda block: block.sources(np.arange(block.count)), np.int16)

    def locate(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of each record's file in `files`, and its row there. Call it on `records`."""
        numbers = np.searchsorted(self._file_starts, documents, "right") - 1
        if len(self._drawn_rows):
            return numbers, self._drawn_rows[documents - self.first_record]
        return numbers, documents - self._file_starts[numbers]

    @cached_property
    def _drawn_rows(self) -> np.ndarray:
        """Return each record's row in its file, in a pilot. Any other build reads all rows, and gets none here."""
        rows = [
            span.draw.file_rows(count)
            for block in self.inputs.values()
            for span, count in zip(block.piece.spans, block.text.info.records, strict=True)
            if span.draw
        ]
        return np.concatenate([np.empty(0, np.int64), *rows])

    @cached_property
    def _file_starts(self) -> np.ndarray:
        return np.array([rows.first for rows in self.files], np.int64)
