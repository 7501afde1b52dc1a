"""Lists the texts that a release would hold once every cut, join and edit is made, so that they can be compared."""

from dataclasses import dataclass

import numpy as np

from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.corpus import NumberedBlocks
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.signatures import Signatures, Signer
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import NO_LEADER, Survivors


@dataclass(frozen=True)
class _EditedBlock(Block):
    """Holds a block's text after edits, with the signatures of that."""

    @property
    def count(self) -> int:
        return len(self.text.offsets) - 1


class ReleasedForms:
    """Numbers every text that the release would hold, which is called a form here.

    Form n is the text of document n, or its own file if repositories are joined. The whole texts of joined repositories
    follow, block by block. `block_numbers` and `texts` have both kinds.
    """

    def __init__(self, context: Context, survivors: Survivors) -> None:
        self._context, self._survivors, self._corpus = context, survivors, survivors.corpus
        joined = [n for n, text in enumerate(survivors.texts) if text is not survivors.file_texts[n]]
        self.block_numbers = [*range(len(survivors.texts)), *joined]
        self.texts: list[Entry] = [*survivors.file_texts, *(survivors.texts[number] for number in joined)]
        self.offsets = offsets_from([self._corpus.blocks[number].count for number in self.block_numbers])
        self._joined = joined

    def is_changed(self, position: int) -> bool:
        """Tell whether the block of forms at this position has other text than its documents were cleaned to."""
        return self.texts[position] is not self._corpus.blocks[self.block_numbers[position]].text

    @property
    def any_changed(self) -> bool:
        return any(map(self.is_changed, range(len(self.texts))))

    def documents(self) -> np.ndarray:
        """Return the document that each form is released in: for a joined file, its repository's."""
        ranges = map(self._corpus.documents_in, self.block_numbers)
        documents = np.concatenate([np.arange(rows.start, rows.stop, dtype=np.int32) for rows in ranges])
        for number, joined in self._survivors.joined.items():
            np.copyto(documents[self._corpus.documents_in(number)], joined.leader, where=joined.leader != NO_LEADER)
        return documents

    def are_files(self) -> np.ndarray:
        """Tell which forms are files of a joined repository, and not whole documents."""
        files = np.zeros(self.offsets[-1], bool)
        for number in self._joined:
            files[self._corpus.documents_in(number)] = True
        return files

    def are_released(self) -> np.ndarray:
        """Tell which forms would be in the release."""
        released = np.isin(self._survivors.reason[self.documents()], [Reason.KEPT, Reason.FORMER_MEMBER])
        for position, text in enumerate(self.texts):
            released[self.offsets[position] : self.offsets[position + 1]] &= text.lengths() > 0
        return released

    def keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each form's digest and length in characters. Stored ones hold only for a record's cleaned text."""
        keys, characters, stale = np.empty((self.offsets[-1], 2), np.uint64), np.empty(self.offsets[-1], np.uint32), []
        for position, number in enumerate(self.block_numbers):
            block, forms = self._corpus.blocks[number], slice(*self.offsets[position : position + 2])
            if block.pretokenized or (number in self._corpus.inputs and not self.is_changed(position)):
                keys[forms], characters[forms] = block.text.text_digest, block.text.text_chars
            else:
                stale.append((forms, self.texts[position]))
        tasks = [(text, self._context.sizes.batch_bytes) for _, text in stale]
        for task, found in self._context.as_done("Comparing edited texts", _keys_of, tasks):
            keys[stale[task][0]], characters[stale[task][0]] = found
        return keys, characters

    def signed(self, signer: Signer) -> NumberedBlocks:
        """Return the forms as blocks with MinHash signatures, after signing those whose text has changed."""
        signer, blocks, due = Signer(None, signer.near, signer.permutations), [], {}
        for position, (number, text) in enumerate(zip(self.block_numbers, self.texts, strict=True)):
            block = self._corpus.blocks[number]
            if self.is_changed(position):
                signatures = self._context.store.entry(Signatures, text.rows_fingerprint, signer.identity())
                block = _EditedBlock(text, signatures, False)  # type: ignore[arg-type]
                if not signatures.ready():
                    due[signatures] = text
            blocks.append(block)
        self._context.run("Signing edited texts", signer.write, due.items())
        return NumberedBlocks(blocks)


def _keys_of(text: Entry, batch_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    squeezed = (squeeze(texts) for _, texts in text.batches(batch_bytes))
    keys, characters = zip(*((digests(normalized), counts) for normalized, counts in squeezed), strict=True)
    return np.concatenate(keys), np.concatenate(characters)
