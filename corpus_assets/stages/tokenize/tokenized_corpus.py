"""Holds what the stages up to tokenizing hand on to those that split, write and describe."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.loss_spans import has_spans
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.tokenize.token_ids import TokenIds
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.vocabulary import Framing


@dataclass(frozen=True)
class Tokenized:
    """Holds a corpus with everything that the stages before the split have found."""

    survivors: Survivors
    families: Families
    tokens: list[TokenIds]  # per block
    tokenizer: StoredTokenizer | None
    framing: Framing
    largest_id: int

    @property
    def corpus(self) -> Corpus:
        return self.survivors.corpus

    @property
    def duplicates(self) -> Duplicates:
        return self.survivors.duplicates

    @property
    def texts(self) -> list[Entry]:
        """Return each block's text as it is released."""
        return self.survivors.texts

    @cached_property
    def masked(self) -> bool:
        """Tell whether a source or a frozen heldout has loss masks. If so, the release gives every token one."""
        asked = any(block.piece.source.masks_loss for block in self.corpus.inputs.values())
        return asked or any(has_spans(block.text) for block in self.corpus.blocks)


def after_tokenizing(survivors: Survivors, tokens: list[TokenIds], framing: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each document's reason and its length with `framing` more tokens, before any budget."""
    reasons, lengths = np.empty(survivors.corpus.count, np.uint8), np.empty(survivors.corpus.count, np.int32)
    for number, ids in enumerate(tokens):
        rows = survivors.corpus.documents_in(number)
        reasons[rows], lengths[rows] = block_after_tokenizing(survivors, number, ids, framing)
    return reasons, lengths


def block_after_tokenizing(
    survivors: Survivors, number: int, tokens: TokenIds, framing: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the reasons and framed lengths in block `number`. A record goes if it encodes to no id or a control id."""
    reasons, lengths = survivors.reason[survivors.corpus.documents_in(number)], tokens.lengths() + framing
    if number not in survivors.corpus.inputs:
        return reasons, lengths
    late = np.where(lengths == 0, np.uint8(Reason.EMPTY), np.uint8(Reason.KEPT))
    late[tokens.control_row] = Reason.CONTROL_TOKEN
    return np.where(reasons == Reason.KEPT, late, reasons), lengths
