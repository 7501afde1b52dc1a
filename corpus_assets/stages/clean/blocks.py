"""A block is a run of documents whose text and signatures are stored together. Workers take one block at a time."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from corpus_assets.release.group_keys import scoped_keys
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.cleaned_text import CleanedText, with_details
from corpus_assets.stages.clean.reasons import CODES, Reason
from corpus_assets.stages.clean.signatures import Signatures
from corpus_assets.stages.clean.thinned_text import ThinnedText, is_worth_thinning
from corpus_assets.stages.clean.verdicts import Judgement, Verdicts
from corpus_assets.stages.ingest.pieces import Piece


@dataclass(frozen=True)
class Block:
    """Holds what any block has, whether its documents come from the inputs or from an earlier release."""

    text: CleanedText
    signatures: Signatures
    pretokenized: bool

    @property
    def count(self) -> int:
        return self.text.info.count

    def ready(self) -> bool:
        return self.text.ready() and self.signatures.ready()

    def identity(self) -> list[object]:
        return [self.text.key, self.signatures.key]

    def reasons(self) -> np.ndarray:
        """Return each document's reason before dedup."""
        return self.text.reason

    def groups(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the group keys of these rows, as the provenance gives them."""
        raise NotImplementedError

    def group_names(self, rows: np.ndarray) -> pa.Array:
        """Return the name of each row's group, or null."""
        raise NotImplementedError

    def sources(self, rows: np.ndarray) -> np.ndarray:
        """Return the code of each row's source."""
        raise NotImplementedError


@dataclass(frozen=True)
class InputBlock(Block):
    """Holds the records of one piece of the inputs, once they are cleaned.

    Its signatures are those of `numbered()`, which is the block that the stages after cleaning see.
    """

    piece: Piece
    step_reasons: tuple[int, ...]  # the code, in this recipe, of each of the piece's steps
    judgement: Judgement | None  # if there is a `where`
    thinned: ThinnedText | None = None  # where its rows go if it is worth thinning

    @property
    def records(self) -> "InputBlock":
        """Return the block that has a row for each record of the piece."""
        return self

    def numbered(self) -> "InputBlock":
        """Return the block with the rows that get document numbers. Its piece must be cleaned."""
        if self.thinned and is_worth_thinning(self.text, self.piece.source):
            return self.with_rows(self.thinned, self.signatures)
        return self

    def with_rows(self, text: ThinnedText, signatures: Signatures) -> "ThinnedBlock":
        return ThinnedBlock(
            text, signatures, self.pretokenized, self.piece, self.step_reasons, self.judgement, whole=self
        )

    @property
    def separator(self) -> str | None:
        """Return what the source's `join` puts between the records of a document, or None if it joins none."""
        return self.piece.source.join.separator if self.piece.source.join else None

    @property
    def _verdicts(self) -> list[Verdicts]:
        return [self.judgement.verdicts] if self.judgement else []

    def ready(self) -> bool:
        return super().ready() and all(verdicts.ready() for verdicts in self._verdicts) and self.numbered().text.ready()

    def identity(self) -> list[object]:
        return [*super().identity(), self.step_reasons, *(verdicts.key for verdicts in self._verdicts)]

    @property
    def codes(self) -> np.ndarray:
        """Return the code, in this recipe, of each reason that the cleaned text stores."""
        codes = np.arange(CODES, dtype=np.uint8)
        codes[Reason.STEP : Reason.STEP + len(self.step_reasons)] = self.step_reasons
        return codes

    def unnumbered(self) -> np.ndarray:
        """Count by reason the piece's records that have no row here."""
        counts, codes = np.zeros(CODES, np.int64), self.codes
        for code, count in self.records.text.info.reasons.items():
            counts[codes[code]] += count - self.text.info.reasons.get(code, 0)
        return counts

    def reasons(self) -> np.ndarray:
        """Return each document's reason after cleaning, `where` and screening."""
        reasons = self.codes[self.text.reason] if self.count else self.codes[:0]
        if self.signatures.info.screened:
            reasons[self.signatures.matched_row] = Reason.CONTAMINATED
        for verdicts in self._verdicts:
            reasons[np.searchsorted(self.text.record_rows(), verdicts.filtered_row)] = Reason.FILTERED
        return reasons

    def details(self, rows: np.ndarray, *later: Entry) -> np.ndarray:
        """Return why each of the sorted `rows` was removed, here or in a `later` entry, or None if nothing says."""
        details = self.records.text.details(self.text.record_rows(rows), *self._verdicts)
        return with_details(details, rows, later)

    def groups(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return scoped_keys(self.text.group[rows], self.piece.source.group_scope)

    def group_names(self, rows: np.ndarray) -> pa.Array:
        return self.text.group_names(self.text.group[rows])

    def sources(self, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self.piece.code, np.int16)


@dataclass(frozen=True)
class ThinnedBlock(InputBlock):
    """Holds the records of one piece without most of those that cleaning dropped."""

    text: ThinnedText
    whole: InputBlock = field(kw_only=True)

    @property
    def records(self) -> InputBlock:
        return self.whole
