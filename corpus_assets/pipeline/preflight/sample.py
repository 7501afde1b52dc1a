"""Estimates each source's documents and tokens by running the real steps on a sample of its pieces."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.takedowns import Takedown
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.dedup_clusters import deduplicate
from corpus_assets.pipeline.token_space import TokenSpace
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.store import Store
from corpus_assets.stages.clean.blocks import Block, InputBlock
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.source_checks import check_source, check_where, count_of, first_with, misread_warnings
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.probe import SAMPLE_BYTES, leading_sample
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.trainer import train_up_to
from corpus_assets.tokenizer.vocabulary import Vocabulary

_USUAL_TOKENS_PER_BYTE = 0.25
_EXCERPT_BYTES = 16_000
_TRAINING_BYTES, _ENCODED_BYTES = 12_000_000, 600_000
_MOST_DUPLICATES = 0.6


@dataclass
class SourceEstimate:
    name: str
    sampled_share: float = 1.0
    records: float = 0
    documents: float = 0  # after cleaning and dedup
    read_bytes: float = 0
    cleaned_bytes: float = 0
    stored_bytes: float = 0  # of the cleaned text, compressed
    encoded_tokens: float = 0  # duplicates included
    tokens: float = 0  # with the copies that `repeat` adds


@dataclass
class PreflightSample:
    sources: list[SourceEstimate]
    warnings: list[str] = field(default_factory=list)
    engine: str = "gigatoken"

    def total(self, name: str) -> int:
        return round(sum(getattr(source, name) for source in self.sources))


def take_sample(build: Build, thorough: bool) -> PreflightSample:
    """Unless `thorough`, one piece per source is read, and no screen, dedup or tokenizer is tried."""
    result = PreflightSample([SourceEstimate(source.name) for source in build.recipe.sources])
    with tempfile.TemporaryDirectory() as folder:
        trial = build.cleaner.trial(Store(Path(folder)), signed=thorough)
        blocks: list[InputBlock] = []
        for code, own in enumerate(result.sources):
            pieces, own.sampled_share = _choose([piece for piece in build.raw.pieces if piece.code == code], thorough)
            blocks += map(trial.block_of, pieces)
        trial.clean(blocks)
        corpus = Corpus(blocks, [source.name for source in build.recipe.sources])
        if thorough:
            result.warnings += _sample_warnings(build, corpus, result)
        if corpus.count:
            _count(replace(build.context, store=trial.context.store), build.space, corpus, result, thorough)
    return result


def _choose(pieces: list[Piece], thorough: bool) -> tuple[list[Piece], float]:
    """Pieces drawn at random, in their order, and the share of the source that they stand for."""
    drawn = sorted(range(len(pieces)), key=lambda number: (pieces[number].size == 0, stable_number(number)))
    chosen, size = {}, 0.0
    for number in drawn:
        chosen[number], share = leading_sample(pieces[number])
        size += pieces[number].size * share
        if not thorough or len(chosen) >= 64 or (size >= SAMPLE_BYTES and len(chosen) >= 3):
            break
    return [chosen[number] for number in sorted(chosen)], max(size, 1) / max(sum(piece.size for piece in pieces), 1)


def _sample_warnings(build: Build, corpus: Corpus, result: PreflightSample) -> list[str]:
    """What is certain raises, as it would in a build. What a sample only suggests is a warning."""
    warnings = []
    for source, own in zip(build.inputs.sources, result.sources, strict=True):
        blocks = corpus.blocks_of(source.code)
        damaged = [block for block in blocks if count_of(block, Reason.UNREADABLE)]
        unreadable = sum(count_of(block, Reason.UNREADABLE) for block in damaged)
        count = sum(block.count - count_of(block, Reason.SKIPPED) for block in blocks)
        if (own.sampled_share >= 1 and not source.settings.max_documents) or 2 * unreadable > count:
            warnings += check_source(source, corpus)
            continue
        check_where(source, corpus)
        if damaged:
            warnings.append(
                f"source {own.name}: {unreadable / count:.2%} of a sample is unreadable, such as "
                f"{first_with(damaged[0], Reason.UNREADABLE)}"
            )
        warnings += misread_warnings(source, corpus)
        found = {name for block in blocks for name in block.text.info.found}
        warnings += [
            f"source {own.name}: no sampled record has {name!r}" for name in source.settings.fields if name not in found
        ]
    return warnings


def _count(context: Context, space: TokenSpace, corpus: Corpus, result: PreflightSample, thorough: bool) -> None:
    sources, cleaned = corpus.sources(), corpus.reasons() == Reason.KEPT
    sizes = corpus.gather(lambda block: block.text.lengths(), np.int64)
    shares = np.array([own.sampled_share for own in result.sources])
    removed = np.zeros(corpus.count)
    rates = [_USUAL_TOKENS_PER_BYTE] * len(shares)
    if context.recipe.unit == "characters":
        rates = [_characters_per_byte(corpus.blocks_of(code)) for code in range(len(shares))]
    if thorough:
        duplicates = context.store.entry(Duplicates, corpus.key)
        deduplicate(duplicates, context, corpus, FrozenHeldouts(), Takedown(Exclusions.none()))
        removed = _duplicates_stood_for(corpus, duplicates, shares[sources])
        if context.recipe.tokenizer and (
            texts := [block for block in corpus.inputs.values() if not block.pretokenized]
        ):
            tasks = [(context.recipe, space.tokenizer, texts)]
            rates, result.engine, filled = context.run("Trying the tokenizer", _tokens_per_byte, tasks)[0]
            if (settings := context.recipe.tokenizer) and settings.train and filled < settings.vocab_size:
                result.warnings.append(
                    f"tokenizer.vocab_size: a sample fills only {filled:,} of {settings.vocab_size:,} entries"
                )
    for code, (source, own) in enumerate(zip(context.recipe.sources, result.sources, strict=True)):
        rows = sources == code
        scale = 1 / own.sampled_share
        if source.max_documents and rows.any():
            scale = min(scale, source.max_documents / rows.sum())
        rate, width = (1, 4) if source.pretokenized else (rates[code], 1)
        tokens = (sizes[rows] * rate + len(space.framing)) * cleaned[rows]
        own.records, own.cleaned_bytes = rows.sum() * scale, sizes[rows].sum() * scale * width
        own.read_bytes = sum(block.text.info.bytes for block in corpus.blocks_of(code)) * scale
        own.stored_bytes = sum(block.text.stored_bytes for block in corpus.blocks_of(code)) * scale
        own.encoded_tokens = tokens.sum() * scale
        most = 1 if own.sampled_share >= 1 else _MOST_DUPLICATES
        own.documents = (cleaned[rows].sum() - min(removed[rows].sum(), most * cleaned[rows].sum())) * scale
        own.tokens = own.encoded_tokens - min((tokens * removed[rows]).sum() * scale, most * own.encoded_tokens)
        own.tokens *= source.repeat


def _characters_per_byte(blocks: list[InputBlock]) -> float:
    sizes = [int(block.text.offsets[-1]) for block in blocks]
    texts = (block.text.span(0, size) for block, size in zip(blocks, sizes, strict=True))
    return 1 - sum(np.count_nonzero(text & 0xC0 == 0x80) for text in texts) / max(sum(sizes), 1)


def _duplicates_stood_for(corpus: Corpus, duplicates: Duplicates, shares: np.ndarray) -> np.ndarray:
    """A lone pair in two pieces is seen only if both are drawn, so it stands for more than its own piece's share."""
    copies, twins = duplicates.removed, duplicates.twin
    apart = np.searchsorted(corpus.offsets, copies, "right") != np.searchsorted(corpus.offsets, twins, "right")
    lone = np.bincount(twins, minlength=corpus.count)[twins] == 1
    weights = np.zeros(corpus.count)
    weights[copies] = np.where(apart & lone, 1 / shares[twins], 1)
    return weights


def _excerpts(block: Block, size: int, seed: int) -> Ragged:
    """Stretches of the block's text at even steps, so that each document counts by its length."""
    values = block.text.span(0, int(block.text.offsets[-1]))
    count = max(min(size, len(values)) // _EXCERPT_BYTES, 1)
    starts = np.arange(count) * len(values) // count
    starts += int(scramble(np.array([seed]), 1)[0] % max(len(values) // len(starts) - _EXCERPT_BYTES, 1))
    return Ragged.from_texts([values[at : at + _EXCERPT_BYTES].tobytes().decode(errors="ignore") for at in starts])


def _tokens_per_byte(
    recipe: Recipe, known: StoredTokenizer | None, blocks: list[InputBlock]
) -> tuple[list[float], str, int]:
    """Per source; and the encoder's engine, and the size of the vocabulary."""
    assert recipe.tokenizer
    if known:
        vocabulary = Vocabulary.read(known.path)
    else:
        vocabulary = train_up_to(
            recipe.tokenizer, lambda: (_excerpts(b, _TRAINING_BYTES // len(blocks), 0) for b in blocks)
        )
    encoder = Encoder(vocabulary)
    totals = np.zeros((len(recipe.sources), 2))
    for block in blocks:
        texts = _excerpts(block, _ENCODED_BYTES // (8 if encoder.engine == "tokenizers" else 1), 1)
        totals[block.piece.code] += len(encoder.encode(texts).values), len(texts.values)
    return (totals[:, 0] / np.maximum(totals[:, 1], 1)).tolist(), encoder.engine, vocabulary.tokenizer.get_vocab_size()
