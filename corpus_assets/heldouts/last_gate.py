"""Compares the text as it will be released, after every cut, join and edit, with the text that train must not have."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from corpus_assets.heldouts.barred_texts import Searched, distinct, find_matches, with_quotation_rule
from corpus_assets.heldouts.changes import carried_heldouts
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.named_texts import Named, sign_stored
from corpus_assets.heldouts.takedowns import EXCLUDED_TABLE, SIGNATURES_TABLE
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.similarity import FIXED, PROBE
from corpus_assets.recipe.sections import Near
from corpus_assets.release.tables import EXCLUDED, digest_array
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.signatures import Signer
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.released_forms import ReleasedForms
from corpus_assets.stages.corpus_steps.survivors import ChangesInfo, Outcome, Survivors
from corpus_assets.stages.dedup.near import ABSENT, find_near


class LastGate:
    """Removes the documents that a cut, join or edit has made match an excluded text or a frozen heldout."""

    def __init__(
        self, context: Context, before: Survivors, heldouts: FrozenHeldouts, signer: Signer, excludes: bool
    ) -> None:
        self._context, self.before, self._signer = context, before, signer
        self._forms = ReleasedForms(context, before)
        self._guards_heldouts = bool(heldouts.count and (self._forms.any_changed or heldouts.uncut))
        self._heldouts = heldouts
        self._guards_runs = bool(heldouts.count) and any(block.separator for block in before.corpus.inputs.values())
        is_needed = self._guards_heldouts or self._guards_runs or (excludes and self._forms.any_changed)
        self._outcome = context.store.entry(Outcome, before.verdicts.key, "last gate") if is_needed else None

    @property
    def after(self) -> Survivors:
        return (
            replace(self.before, verdicts=self._outcome, gates=(*self.before.gates, self._outcome))
            if self._outcome
            else self.before
        )

    def ready(self) -> bool:
        return not self._outcome or self._outcome.ready()

    def run(self) -> None:
        assert self._outcome
        reasons, documents, released = self.before.reason.copy(), self._forms.documents(), self._forms.are_released()
        are_records = released & (documents >= self.before.corpus.first_record)
        with self._outcome.create() as draft:
            if self._guards_heldouts:
                reasons[documents[self._heldout_copies(released & ~are_records, are_records)]] = Reason.HELDOUT_RELATIVE
            if self._guards_runs:
                reasons[self._regrouped_records(are_records)] = Reason.HELDOUT_RELATIVE
            for signatures in self.before.duplicates.tables(SIGNATURES_TABLE):
                forms, entries = self._excluded_copies(signatures, are_records)
                excluded, first = np.unique(documents[forms], return_index=True)
                reasons[excluded] = Reason.EXCLUDED
                blank = digest_array(np.zeros((len(excluded), 2), np.uint64))  # their cleaned text is not barred
                columns = [self.before.duplicates.uid[excluded], entries.take(first), np.zeros(len(excluded), bool)]
                draft.append_table(EXCLUDED_TABLE, pa.table([*columns, blank, blank], EXCLUDED))
            draft.append(reason=reasons)
            draft.info = ChangesInfo()

    def _heldout_copies(self, held_out: np.ndarray, are_records: np.ndarray) -> np.ndarray:
        """Tell which forms of records are copies or near copies of the `held_out` forms."""
        keys, characters = self._forms.keys()
        long = characters >= self._context.recipe.families.link_min_chars
        counts = long | ~self._forms.are_files()  # a short file must not cost its whole repository
        order = np.concatenate([np.flatnonzero(held_out & counts), np.flatnonzero(are_records & counts)])
        copies = np.zeros(len(keys), bool)
        copies[order] = held_out[order[first_equal(keys[order])]] & are_records[order]
        del keys, characters, order
        if near := self.before.corpus.near:
            roles = np.full(len(copies), ABSENT, np.uint8)
            roles[held_out & long], roles[are_records & long & ~copies] = FIXED, PROBE
            if (roles == PROBE).any():
                blocks = self._forms.signed(self._signer)
                copies[find_near(self._context, blocks, near, roles, np.zeros(len(roles), bool)).documents] = True
        return copies

    def _regrouped_records(self, are_records: np.ndarray) -> np.ndarray:
        """Return the documents into which `join` has now merged a record of a heldout, as when rows have moved."""
        context, corpus, duplicates = self._context, self.before.corpus, self.before.duplicates
        joining = {number: block for number, block in corpus.inputs.items() if block.separator}
        others = [code for code, source in enumerate(context.recipe.sources) if not source.join]
        carried = carried_heldouts(duplicates)
        carried = carried[~np.isin(self._heldouts.source[carried], others)]
        tasks = [
            (
                corpus.blocks[number].text,
                Named(rows, carried[place], pa.repeat("", len(rows)), separator),
                context.sizes.batch_bytes,
            )
            for separator in sorted({block.separator or "" for block in joining.values()})
            for number, rows, place in corpus.by_block(carried)
            if not corpus.blocks[number].pretokenized
        ]
        signatures = distinct(
            [table for tables in context.run("Signing heldouts", sign_stored, tasks) for table in tables]
        )
        searched = [
            Searched(self.before.texts[number], rows.start, are_records[rows], block.separator)
            for number, block in joining.items()
            for rows in [corpus.documents_in(number)]
        ]
        matches = find_matches(context, signatures, self._threshold, searched)
        return matches.barred(with_quotation_rule(signatures, matches)).document

    @property
    def _threshold(self) -> float:
        return (self.before.corpus.near or Near()).threshold

    def _excluded_copies(self, signatures: pa.Table, are_records: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """Return the edited and joined forms that match a signature, each with its entry of `exclude`."""
        forms, searched = self._forms, []
        for position, (number, text) in enumerate(zip(forms.block_numbers, forms.texts, strict=True)):
            first, last = forms.offsets[position : position + 2].tolist()
            if position != number:  # joined repositories, whose files were searched one by one
                searched.append(Searched(text, first, are_records[first:last]))
            elif forms.is_changed(position):
                edited = are_records[first:last] & self.before.were_edited(number, np.arange(last - first))
                searched.append(
                    Searched(text, first, edited, self.before.corpus.inputs[number].separator, excerpts=True)
                )
        matches = find_matches(self._context, signatures, self._threshold, searched)
        matches = matches.where(matches.is_near | (matches.document < self.before.corpus.count))
        matches = matches.barred(signatures).barred(with_quotation_rule(signatures, matches))
        order = np.lexsort((matches.signature, matches.document))
        return matches.document[order], signatures["entry"].combine_chunks().take(matches.signature[order])


def excluded_tables(survivors: Survivors) -> list[pa.Table]:
    """Return all rows of the release's table of excluded documents: dedup's, and then each gate's."""
    entries: list[Entry] = [survivors.duplicates, *survivors.gates]
    return [table for entry in entries for table in entry.tables(EXCLUDED_TABLE)]
