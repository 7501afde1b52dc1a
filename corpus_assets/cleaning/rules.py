"""Applies the `clean` section to a batch of texts: edits, then the user's steps, then filters."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from corpus_assets.cleaning.edits import apply_edits, with_changes
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.kernels.mash import is_mashed
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.operators.user_code import run_custom
from corpus_assets.recipe.sections import Clean
from corpus_assets.runtime.store import Entry
from corpus_assets.tokenizer.encoder import encoder_in


def drop(reasons: np.ndarray, rows: np.ndarray, reason: int) -> None:
    """A document keeps the first reason that it is given."""
    reasons[rows & (reasons == Reason.KEPT)] = reason


@dataclass(frozen=True)
class Rules:
    settings: Clean
    base: Path  # where the user's modules are
    code_digests: tuple[str, ...]
    trash_tokenizer: Entry | None

    def identity(self) -> list[object]:
        return [self.settings, self.code_digests, self.trash_tokenizer and self.trash_tokenizer.info["sha256"]]

    def edit(self, payload: Ragged, reasons: np.ndarray, edits: Counter[str]) -> Ragged:
        texts = apply_edits(payload.strings(), self.settings, edits)
        for number, (step, digest) in enumerate(zip(self.settings.custom, self.code_digests, strict=True)):
            live = (reasons == Reason.KEPT) & (Ragged.from_strings(texts).lengths > 0)
            if not live.any():
                break
            result = run_custom(step, self.base, digest, texts.filter(live))
            if step.map:
                texts = with_changes(texts, live, result, step.label, edits)
            else:
                reasons[np.flatnonzero(live)[~result.to_numpy(zero_copy_only=False)]] = Reason.CUSTOM + number
        return Ragged.from_strings(texts)

    def filter(self, texts: Ragged, reasons: np.ndarray) -> None:
        settings = self.settings
        if settings.min_chars or settings.max_chars or settings.trash:
            characters = pc.utf8_length(texts.strings()).to_numpy()
        if settings.min_chars:
            drop(reasons, characters < settings.min_chars, Reason.TOO_SHORT)
        if settings.max_chars:
            drop(reasons, characters > settings.max_chars, Reason.TOO_LONG)
        if settings.keyboard_mash:
            drop(reasons, is_mashed(texts), Reason.KEYBOARD_MASH)
        if settings.trash and (entry := self.trash_tokenizer):
            encoder = encoder_in(entry.path, entry.info["sha256"])
            # As in cramming, the tokenizer's own special tokens count.
            tokens = encoder.encode(texts.emptied(reasons != Reason.KEPT)).lengths + encoder.template_length
            drop(reasons, tokens >= settings.trash.cutoff * characters, Reason.TRASH)
