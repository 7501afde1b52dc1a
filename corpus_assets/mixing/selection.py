"""The global split step: which documents the release holds, how long they are, and in which split."""

import numpy as np

from corpus_assets.cleaning.reasons import Reason
from corpus_assets.context import Context
from corpus_assets.dedup.duplicates import nothing_left
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import token_sums
from corpus_assets.mixing.budget import apply_budget
from corpus_assets.mixing.heldouts import Kept, choose_heldouts, seen_by_tokenizer
from corpus_assets.release.layout import TRAIN
from corpus_assets.runtime.store import Entry
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tokens.tokenized_corpus import Tokenized

NO_SPLIT = -1


def select(context: Context, data: Tokenized, heldouts_frozen: bool) -> Entry:
    """Columns per document: reason, split, length. `small` lists the documents of validation-small.

    Per truncated document, in order: truncated, and the truncated_checksum and truncated_bytes of what is left.
    """
    recipe, corpus = context.recipe, data.corpus
    settings = [recipe.budget, recipe.split, recipe.seed, heldouts_frozen, data.framing.describe()]
    barring = data.tokenizer and data.tokenizer.info.get("sample")
    entry = context.cache.entry("splits", data.families.key, [tokens.key for tokens in data.tokens], barring, settings)
    if entry.ready():
        return entry
    uids = data.fates.mapped("uid")
    reasons, full = _after_tokenizing(data)
    lengths = full.copy()
    lengths[: corpus.frozen] = corpus.frozen_column("length", np.int32)
    if recipe.budget:
        apply_budget(recipe, corpus, uids, reasons, lengths, len(data.framing))
    kept = reasons == Reason.KEPT
    lengths[~kept] = 0
    truncated = np.flatnonzero(kept & (lengths < full))
    del full

    split = np.where(kept, np.int8(TRAIN), np.int8(NO_SPLIT))
    split[: corpus.frozen] = corpus.frozen_column("split", np.int8)
    small, plan = np.flatnonzero(corpus.frozen_column("small", bool)), None
    if recipe.split and not heldouts_frozen:
        columns = Kept(uids, corpus.sources(), lengths, data.families.load("root"))
        if (asked := recipe.split.validation + recipe.split.test) >= (total := int(lengths.sum(dtype=np.int64))):
            raise CorpusError(
                f"split: validation and test ask for {asked:,} tokens, and the corpus has {total:,}; lower them"
            )
        barred = seen_by_tokenizer(corpus, uids, columns.roots, data.tokenizer)
        small, plan = choose_heldouts(recipe.split, recipe.split_seed, columns, barred, corpus.source_names, split)
    if not (split == TRAIN).any():
        raise CorpusError(nothing_left(context, reasons[corpus.frozen :]))
    with entry.create() as draft:
        draft.append(reason=reasons, split=split, length=lengths, small=small, truncated=truncated)
        draft.append(**_what_is_left(data, truncated, lengths[truncated] - len(data.framing)))
        draft.info["plan"] = plan
    return entry


def _after_tokenizing(data: Tokenized) -> tuple[np.ndarray, np.ndarray]:
    reasons = data.fates.load("reason")
    lengths = np.empty(data.corpus.count, np.int32)
    for (block, rows), text, tokens in zip(data.corpus.ranges(), data.texts, data.tokens, strict=True):
        lengths[rows] = tokens.lengths() + len(data.framing)
        late = np.where(lengths[rows] == 0, np.uint8(Reason.EMPTY), np.uint8(Reason.KEPT))
        if tokens.has("control_row"):
            late[tokens.load("control_row")] = Reason.CONTROL_TOKEN
        if text.has("emptied"):
            late[text.load("emptied")] = Reason.SUBSTRING_DUPLICATE
        if block.piece:
            reasons[rows] = np.where(reasons[rows] == Reason.KEPT, late, reasons[rows])
    return reasons, lengths


def _what_is_left(data: Tokenized, truncated: np.ndarray, bodies: np.ndarray) -> dict[str, np.ndarray]:
    checksums, sizes = np.zeros(len(truncated), np.uint32), np.zeros(len(truncated), np.int32)
    decoder = Vocabulary.read(data.tokenizer.path).tokenizer if data.tokenizer and len(truncated) else None
    for number, rows, place in data.corpus.by_block(truncated):
        left = data.tokens[number].take(rows, bodies[place])
        checksums[place] = token_sums(left)
        if decoder and not data.corpus.blocks[number].pretokenized:
            sizes[place] = [len(text.encode()) for text in decoder.decode_batch(left.lists().to_pylist())]
    return {"truncated_checksum": checksums, "truncated_bytes": sizes}
