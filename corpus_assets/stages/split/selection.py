"""The global split step: which documents the release holds, how long they are, how often, and in which split."""

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import sum_by
from corpus_assets.release.layout import TRAIN
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.corpus import Block
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import CutText, FinalText
from corpus_assets.stages.dedup.duplicates import nothing_left
from corpus_assets.stages.repositories.joined_text import JoinedText
from corpus_assets.stages.split.budget import Candidates, apply_budget, expected_mix
from corpus_assets.stages.split.heldouts import Quota, choose_heldouts
from corpus_assets.stages.split.repeats import count_copies, require_few_enough
from corpus_assets.stages.tokenize.characters import CharacterCounts, bytes_of_characters, whole_characters
from corpus_assets.stages.tokenize.token_ids import TokenIds
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

NO_SPLIT = -1


class SelectionInfo(Info):
    quotas: list[Quota]


class Selection(Entry[SelectionInfo]):
    kind = "splits"
    version = 4
    reason, split, length, copies = Column(), Column(), Column(), Column()  # per document
    small = Column()  # the documents of validation-small
    # Per document that the budget cut short, in order: its number, and the checksum and size of what is left.
    truncated, truncated_checksum, truncated_bytes = Column(), Column(), Column()


def select(entry: Selection, context: Context, data: Tokenized, heldouts_frozen: bool) -> None:
    """Writes `entry`: applies `repeat` and the budget, and chooses the heldouts unless they are frozen."""
    recipe, corpus = context.recipe, data.corpus
    reasons, lengths = after_tokenizing(data)
    lengths[: corpus.frozen] = _frozen_lengths(data, lengths)
    split = np.full(corpus.count, TRAIN, np.int8)
    split[: corpus.frozen] = corpus.frozen_column(lambda frozen: frozen.split, np.int8)

    def drop_removed() -> None:
        removed = reasons != Reason.KEPT
        lengths[removed], split[removed] = 0, NO_SPLIT

    drop_removed()
    small = np.flatnonzero(corpus.frozen_column(lambda frozen: frozen.small, bool) & (split[: corpus.frozen] > TRAIN))
    plan: list[Quota] = []
    splitting = recipe.split and not heldouts_frozen
    copies = np.ones(corpus.count, np.int16)
    if recipe.repeats:  # a heldout is not repeated, so the budget must know the heldouts before it can count
        if splitting:
            small, plan = _hold_out(context, data, lengths, split, budget_to_come=True)
        copies = count_copies(recipe, data.duplicates.uid, corpus.sources(), lengths, split == TRAIN)
        reasons[copies == 0] = Reason.OVER_BUDGET
        drop_removed()
    if recipe.budget:
        held_out = np.flatnonzero(split > TRAIN)
        apply_budget(
            recipe, corpus, Candidates(data.duplicates.uid, reasons, lengths, copies), held_out, len(data.framing)
        )
        drop_removed()
    _remove_with_their_documents(data, reasons)
    truncated = _cut_short(data, lengths, split)
    if splitting and not recipe.repeats:
        small, plan = _hold_out(context, data, lengths, split, budget_to_come=False)
    if not (split == TRAIN).any():
        raise CorpusError(nothing_left(context, reasons[corpus.frozen :]))
    copies[split == NO_SPLIT] = 0
    require_few_enough(copies)
    with entry.create() as draft:
        draft.append(reason=reasons, split=split, length=lengths, copies=copies, small=small, truncated=truncated)
        draft.append(**_what_is_left(data, truncated, lengths[truncated] - len(data.framing)))
        draft.info = SelectionInfo(quotas=plan)


def _remove_with_their_documents(data: Tokenized, reasons: np.ndarray) -> None:
    """The files of a joined document that is not kept get its reason, so that `joined` always leads to a kept one."""
    for (_, rows), text in zip(data.corpus.ranges(), data.texts, strict=True):
        if isinstance(text, JoinedText):
            files = np.flatnonzero(text.reason == Reason.JOINED)
            fates = reasons[text.leader[files]]
            reasons[rows.start + files[fates != Reason.KEPT]] = fates[fates != Reason.KEPT]


def _cut_short(data: Tokenized, lengths: np.ndarray, split: np.ndarray) -> np.ndarray:
    """The kept documents whose `lengths` are less than they were encoded to."""
    found = [
        rows.start + np.flatnonzero((split[rows] != NO_SPLIT) & (lengths[rows] < tokens.lengths() + len(data.framing)))
        for (_, rows), tokens in zip(data.corpus.ranges(), data.tokens, strict=True)
    ]
    return np.concatenate(found)


def _hold_out(
    context: Context, data: Tokenized, lengths: np.ndarray, split: np.ndarray, budget_to_come: bool
) -> tuple[np.ndarray, list[Quota]]:
    """Moves families in `split`, and gives what `choose_heldouts` does."""
    recipe, corpus = context.recipe, data.corpus
    assert recipe.split
    supply = sum_by(corpus.sources(), lengths, len(corpus.source_names)).tolist()
    if (asked := recipe.split.validation + recipe.split.test) >= sum(supply):
        raise CorpusError(
            f"split: validation and test ask for {asked:,} {recipe.unit}, and the corpus has {sum(supply):,}; "
            "lower them"
        )
    return choose_heldouts(context, data, lengths, expected_mix(recipe, supply) if budget_to_come else supply, split)


def _frozen_lengths(data: Tokenized, full: np.ndarray) -> np.ndarray:
    """A heldout that the budget cut short keeps its length, or under a new tokenizer that of the same bytes."""
    corpus = data.corpus
    lengths = full[: corpus.frozen].copy()
    cut = np.flatnonzero(corpus.frozen_column(lambda frozen: frozen.truncated, bool))
    lengths[cut] = corpus.frozen_column(lambda frozen: frozen.length, np.int32)[cut]
    if data.heldouts_encoded_anew and len(cut):
        tokenizer = data.tokenizer.vocabulary().tokenizer if data.tokenizer else None
        for number, rows, place in corpus.by_block(cut):
            starts = data.texts[number].take(rows, corpus.blocks[number].frozen.bytes[rows])
            texts = [starts[row].tobytes().decode(errors="ignore") for row in range(len(starts))]
            counts = list(
                map(len, tokenizer.encode_batch_fast(texts, add_special_tokens=False) if tokenizer else texts)
            )
            lengths[cut[place]] = np.minimum(np.array(counts) + len(data.framing), full[cut[place]])
    return lengths


def after_tokenizing(data: Tokenized) -> tuple[np.ndarray, np.ndarray]:
    """Each document's reason and framed length, before any budget."""
    reasons = data.duplicates.reason.copy()
    lengths = np.empty(data.corpus.count, np.int32)
    for (block, rows), text, tokens in zip(data.corpus.ranges(), data.texts, data.tokens, strict=True):
        reasons[rows], lengths[rows] = block_after_tokenizing(block, reasons[rows], text, tokens, len(data.framing))
    return reasons, lengths


def block_after_tokenizing(
    block: Block, reasons: np.ndarray, text: FinalText, tokens: TokenIds, framing: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same for one block, from its `reasons` after dedup."""
    lengths = tokens.lengths() + framing
    late = np.where(lengths == 0, np.uint8(Reason.EMPTY), np.uint8(Reason.KEPT))
    late[tokens.control_row] = Reason.CONTROL_TOKEN
    if isinstance(text, CutText) and block.count:
        late = np.where(text.reason == Reason.KEPT, late, text.reason)
    return np.where(reasons == Reason.KEPT, late, reasons) if block.piece else reasons, lengths


def _what_is_left(data: Tokenized, truncated: np.ndarray, bodies: np.ndarray) -> dict[str, np.ndarray]:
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
                decoded = [len(own.encode()) for own in decoder.decode_batch(left.lists().to_pylist())]
                # A frozen heldout keeps its text, wherever a new tokenizer's tokens end.
                sizes[place] = whole_characters(
                    text, rows, np.array(decoded) if block.piece else block.frozen.bytes[rows]
                )
        checksums[place] = token_sums(left)
    return {"truncated_checksum": checksums, "truncated_bytes": sizes}
