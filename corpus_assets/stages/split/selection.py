"""Decides which documents the release holds, and each one's length, number of copies and split."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import sum_by
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import TRAIN
from corpus_assets.release.manifest import PhaseEntry
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Draft, Entry, Store
from corpus_assets.stages.clean.reasons import Reason, nothing_left, reason_names
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import NO_LEADER
from corpus_assets.stages.mix.phases import drawing_order, plan_phases
from corpus_assets.stages.mix.strata import Strata, classify, rule_of
from corpus_assets.stages.split.budget import Candidates, apply_budget
from corpus_assets.stages.split.expected_mix import expected_mix
from corpus_assets.stages.split.heldouts import Quota, choose_heldouts
from corpus_assets.stages.split.marked_cuts import MarkedCuts
from corpus_assets.stages.split.repeats import count_copies, require_few_enough
from corpus_assets.stages.tokenize.characters import CharacterCounts, bytes_of_characters, whole_characters
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized, after_tokenizing

NO_SPLIT = -1


class SelectionInfo(Info):
    quotas: list[Quota]
    mix: list[PhaseEntry] = []


class Selection(Entry[SelectionInfo]):
    """The stored result of the split stage: each document's fate, split, length and number of copies."""

    kind = "splits"
    version = 5
    reason, split, length, copies = Column(), Column(), Column(), Column()  # per document
    small = Column()  # the documents of validation-small
    # Per document that the budget cut short, in order: its number, and the checksum and size of what is left.
    truncated, truncated_checksum, truncated_bytes = Column(), Column(), Column()
    # Per document, if the recipe has mixes: its uncut length, or 0 if no phase could draw it, and its `repeat`.
    supply, repeat = Column(), Column()

    def copies_in(self, phase: str) -> np.ndarray:
        return self.mapped(f"copies.{phase}")

    def strata_in(self, phase: str) -> np.ndarray:
        """Return each document's place among the strata of the phase's entry in `info.mix`, or -1."""
        return self.mapped(f"stratum.{phase}")


class FinishedRows(NamedTuple):
    """Holds what an earlier release decided for each of the corpus's finished documents."""

    split: np.ndarray
    small: np.ndarray  # whether it is in validation-small
    length: np.ndarray
    bytes: np.ndarray  # of its text, which is the start of the stored one if a budget cut it short


def select(
    entry: Selection,
    context: Context,
    data: Tokenized,
    finished: FinishedRows,
    keeps_split: bool,
    markups: Mapping[str, Markup],
    fields: Store,
) -> None:
    """Write `entry`: apply `repeat` and the budget or phases, and choose the heldouts unless the build `keeps_split`.

    `fields` is the store that caches the input fields that a mix reads.
    """
    recipe, corpus = context.recipe, data.corpus
    reasons, lengths = after_tokenizing(data.survivors, data.tokens, len(data.framing))
    split = np.full(corpus.count, TRAIN, np.int8)
    lengths[: corpus.first_record], split[: corpus.first_record] = finished.length, finished.split

    def drop(unwanted: np.ndarray | None = None) -> None:
        if unwanted is not None:
            reasons[unwanted & (split == TRAIN)] = Reason.OVER_BUDGET
        removed = reasons != Reason.KEPT
        lengths[removed], split[removed] = 0, NO_SPLIT

    drop()
    if not (split == TRAIN).any():
        raise nothing_left(recipe, corpus.count_records(reasons), reason_names(recipe))
    small = np.flatnonzero(finished.small & (split[: corpus.first_record] > TRAIN))
    quotas: list[Quota] = []
    rules = list(map(rule_of, recipe.mixes.values()))
    divided, copies = classify(context, fields, data.survivors, lengths, rules, recipe.repeat_expressions)
    # A heldout is neither repeated nor drawn, so the heldouts must be known before either can be counted.
    splitting, splits_first = recipe.split and not keeps_split, recipe.repeats or recipe.mixes
    if splitting and splits_first:
        weights, is_wanted = expected_mix(recipe, corpus, divided, lengths, copies)
        drop(~is_wanted)
        del is_wanted
        small, quotas = _hold_out(context, data, lengths, split, weights)
    copies[split > TRAIN] = 1
    count_copies(recipe, data.duplicates.uid, corpus.sources(), lengths, split == TRAIN, copies)
    drop(copies == 0)
    with entry.create() as draft:
        mix: list[PhaseEntry] = []
        if recipe.mixes:
            mix, copies = _draw(draft, recipe, data, divided, split, lengths, copies)
            drop(copies == 0)
        elif recipe.budget:
            candidates = Candidates(data.duplicates.uid, reasons, lengths, copies)
            mix = [apply_budget(recipe, corpus, candidates, np.flatnonzero(split > TRAIN), len(data.framing))]
            drop()
        _remove_with_their_documents(data, reasons)
        truncated = _cut_short(data, lengths, split)
        if splitting and not splits_first:
            small, quotas = _hold_out(context, data, lengths, split)
        if not (split == TRAIN).any():
            raise nothing_left(recipe, corpus.count_records(reasons), reason_names(recipe))
        copies[split == NO_SPLIT] = 0
        require_few_enough(copies)
        draft.append(reason=reasons, split=split, length=lengths, copies=copies, small=small, truncated=truncated)
        draft.append(**_what_is_left(data, finished, truncated, lengths[truncated] - len(data.framing), markups))
        draft.info = SelectionInfo(quotas=quotas, mix=mix)


def _draw(
    draft: Draft[SelectionInfo],
    recipe: Recipe,
    data: Tokenized,
    divided: list[Strata],
    split: np.ndarray,
    lengths: np.ndarray,
    repeats: np.ndarray,
) -> tuple[list[PhaseEntry], np.ndarray]:
    """Plan the phases, store them, and cut `lengths` in place. Return their entries, and each document's copies.

    It empties `divided`, whose memory the rest of the stage needs.
    """
    draft.append(supply=lengths * (split == TRAIN), repeat=repeats)
    draft.append(**{f"stratum.{name}": strata.of_documents for name, strata in zip(recipe.mixes, divided, strict=True)})
    order = drawing_order(recipe, data.duplicates.uid, split == TRAIN)
    entries, total = [], (split > TRAIN).astype(np.int16)
    for entry, copies in plan_phases(recipe, divided, order, lengths, repeats, len(data.framing) + 1):
        draft.append(**{f"copies.{entry.name}": copies})
        entries.append(entry)
        total += copies
    divided.clear()
    return entries, total


def _remove_with_their_documents(data: Tokenized, reasons: np.ndarray) -> None:
    """Copy a joined document's removal reason to its files, so that `joined` always names a kept document."""
    for number, joined in data.survivors.joined.items():
        files = np.flatnonzero(joined.leader != NO_LEADER)
        fates = reasons[joined.leader[files]]
        reasons[data.corpus.offsets[number] + files[fates != Reason.KEPT]] = fates[fates != Reason.KEPT]


def _cut_short(data: Tokenized, lengths: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Return the kept documents that were truncated: those whose `lengths` are below their encoded lengths."""
    found = [
        rows.start + np.flatnonzero((split[rows] != NO_SPLIT) & (lengths[rows] < tokens.lengths() + len(data.framing)))
        for (_, rows), tokens in zip(data.corpus.ranges(), data.tokens, strict=True)
    ]
    return np.concatenate(found)


def _hold_out(
    context: Context, data: Tokenized, lengths: np.ndarray, split: np.ndarray, weights: list[int] | None = None
) -> tuple[np.ndarray, list[Quota]]:
    """Assign families to the heldouts in `split` with `choose_heldouts`. Raise if they would take the whole corpus.

    `weights` has each source's part in the quotas, which by default is its tokens.
    """
    recipe, corpus = context.recipe, data.corpus
    assert recipe.split
    supply = sum_by(corpus.sources(), lengths, len(corpus.source_names)).tolist()
    if (asked := recipe.split.validation + recipe.split.test) >= sum(supply):
        raise CorpusError(
            f"split: validation and test ask for {asked:,} {recipe.unit}, and the corpus has {sum(supply):,}; "
            "lower them"
        )
    return choose_heldouts(context, data, lengths, weights or supply, split)


def _what_is_left(
    data: Tokenized, finished: FinishedRows, truncated: np.ndarray, bodies: np.ndarray, markups: Mapping[str, Markup]
) -> dict[str, np.ndarray]:
    """Compute the checksum and text size of each truncated document. `bodies` has their lengths without framing."""
    checksums, sizes = np.zeros(len(truncated), np.uint32), np.zeros(len(truncated), np.int32)
    decoder = data.tokenizer.vocabulary().tokenizer if data.tokenizer and len(truncated) else None
    for number, rows, place in data.corpus.by_block(truncated):
        block, text, tokens = data.corpus.blocks[number], data.texts[number], data.tokens[number]
        if isinstance(tokens, CharacterCounts):
            sizes[place] = bytes_of_characters(text, rows, bodies[place])
            left = text.take(rows, sizes[place])
        else:
            left = tokens.take(rows, bodies[place])
            if decoder and not block.pretokenized:
                if number not in data.corpus.inputs:  # it keeps its text, wherever a new tokenizer's tokens end
                    wanted = finished.bytes[truncated[place]]
                elif cuts := MarkedCuts.of(markups.get(data.corpus.inputs[number].piece.source.name), decoder):
                    texts = text.take(rows).strings().to_pylist()
                    wanted = np.array([cuts.bytes_of(whole, left[row]) for row, whole in enumerate(texts)])
                else:
                    wanted = np.array([len(start.encode()) for start in decoder.decode_batch(left.lists().to_pylist())])
                sizes[place] = whole_characters(text, rows, wanted)
        checksums[place] = token_sums(left)
    return {"truncated_checksum": checksums, "truncated_bytes": sizes}
