"""Estimates each source's documents and tokens by running the real steps on a sample of its pieces."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.named_documents import Takedown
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
from corpus_assets.stages.clean.source_warnings import SourceWarning, merged
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.probe import SAMPLE_BYTES, undamaged_sample
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.trainer import train_up_to
from corpus_assets.tokenizer.vocabulary import Vocabulary

_USUAL_TOKENS_PER_BYTE = 0.25
_EXCERPT_BYTES = 16_000
_TRAINING_BYTES, _ENCODED_BYTES = 12_000_000, 600_000
_MOST_DUPLICATES = 0.6
_MOST_PIECES = 64


@dataclass
class SourceEstimate:
    """One source's estimated totals, scaled up from the sample."""

    name: str
    sampled_share: float = 1.0
    records: float = 0
    numbered: float = 0  # the records that pass the steps
    documents: float = 0  # after cleaning and dedup
    read_bytes: float = 0
    cleaned_bytes: float = 0
    stored_bytes: float = 0  # of the cleaned text, compressed
    encoded_tokens: float = 0  # duplicates included
    tokens: float = 0  # with the copies that `repeat` adds


@dataclass
class PreflightSample:
    """The estimates and warnings that a sample of the inputs gave."""

    sources: list[SourceEstimate]
    warnings: list[str] = field(default_factory=list)
    engine: str = "gigatoken"

    def total(self, name: str) -> int:
        """Sum the `SourceEstimate` field `name` over all sources."""
        return round(sum(getattr(source, name) for source in self.sources))


def take_sample(build: Build, thorough: bool) -> PreflightSample:
    """Clean a sample of every source in a temporary store, and estimate each source's totals from it.

    Unless `thorough` is set, only one piece per source is read, and no screen, dedup or tokenizer is tried.
    """
    result = PreflightSample([SourceEstimate(source.name) for source in build.recipe.sources])
    with tempfile.TemporaryDirectory() as folder:
        trial = build.cleaner.trial(Store(Path(folder)), signed=thorough)
        blocks: list[InputBlock] = []
        for code, estimate in enumerate(result.sources):
            pieces, estimate.sampled_share = _choose(
                [piece for piece in build.raw.pieces if piece.code == code], thorough
            )
            estimate.sampled_share *= build.inputs.sources[code].seen_share
            blocks += map(trial.block_of, pieces)
        trial.clean(blocks)
        corpus = Corpus(blocks, [source.name for source in build.recipe.sources])
        if thorough:
            result.warnings += _sample_warnings(build, corpus, result)
        if corpus.count:
            _count(replace(build.context, store=trial.context.store), build.space, corpus, result, thorough)
    return result


def _choose(pieces: list[Piece], thorough: bool) -> tuple[list[Piece], float]:
    """Draw pieces at random, and return them in their original order with the share of the source that they make up."""
    drawn = sorted(range(len(pieces)), key=lambda number: (pieces[number].size == 0, stable_number(number)))
    chosen, size, failed = {}, 0.0, 0
    for number in drawn:
        sample, share = undamaged_sample(pieces[number])
        size += pieces[number].size * share
        if not sample.spans:
            if (failed := failed + 1) == _MOST_PIECES:
                break
            continue
        chosen[number] = sample
        if not thorough or len(chosen) >= _MOST_PIECES or (size >= SAMPLE_BYTES and len(chosen) >= 3):
            break
    return [chosen[number] for number in sorted(chosen)], max(size, 1) / max(sum(piece.size for piece in pieces), 1)


def _sample_warnings(build: Build, corpus: Corpus, result: PreflightSample) -> list[str]:
    """Return warnings about problems that the sample suggests. Raise, as a build would, for those that it proves."""
    warnings = []
    for source, estimate in zip(build.inputs.sources, result.sources, strict=True):
        if source.unseen:
            seen = f"{source.file_count - source.unseen:,} of {source.file_count:,} files"
            text = f"source {estimate.name}: a web server cannot be listed, so the plan stands on {seen}"
            warnings.append(SourceWarning("unseen", estimate.name, text))
        if source.missing:
            text = f"source {estimate.name}: {len(source.missing):,} files are missing, such as {source.missing[0]}"
            warnings.append(SourceWarning("missing", estimate.name, text))
        blocks = corpus.blocks_of(source.code)
        damaged = [block for block in blocks if count_of(block, Reason.UNREADABLE)]
        unreadable = sum(count_of(block, Reason.UNREADABLE) for block in damaged)
        count = sum(block.count - count_of(block, Reason.SKIPPED) for block in blocks)
        if (estimate.sampled_share >= 1 and not source.settings.max_documents) or 2 * unreadable > count:
            warnings += check_source(source, corpus)
            continue
        check_where(source, corpus)
        if damaged:
            text = (
                f"source {estimate.name}: {unreadable / count:.2%} of a sample is unreadable, such as "
                f"{first_with(damaged[0], Reason.UNREADABLE)}"
            )
            warnings.append(SourceWarning("unreadable", estimate.name, text))
        warnings += misread_warnings(source, corpus)
        found = {name for block in blocks for name in block.text.info.found}
        warnings += [
            SourceWarning(f"lacks {name}", estimate.name, f"source {estimate.name}: no sampled record has {name!r}")
            for name in source.settings.fields
            if name not in found
        ]
    return merged(warnings)


def _count(context: Context, space: TokenSpace, corpus: Corpus, result: PreflightSample, thorough: bool) -> None:
    """Fill in each source's estimate in `result`, by scaling up the counts of the sampled `corpus`."""
    sources, cleaned = corpus.sources(), corpus.reasons() == Reason.KEPT
    passed = corpus.gather(lambda block: block.text.reason == Reason.KEPT, bool)
    sizes = corpus.gather(lambda block: block.text.lengths(), np.int64)
    shares = np.array([estimate.sampled_share for estimate in result.sources])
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
    for code, (source, estimate) in enumerate(zip(context.recipe.sources, result.sources, strict=True)):
        rows = sources == code
        scale = 1 / estimate.sampled_share
        if source.max_documents and rows.any():
            scale = min(scale, source.max_documents / rows.sum())
        rate, width = (1, 4) if source.pretokenized else (rates[code], 1)
        tokens = (sizes[rows] * rate + len(space.framing)) * cleaned[rows]
        estimate.records, estimate.cleaned_bytes = rows.sum() * scale, sizes[rows].sum() * scale * width
        estimate.numbered = passed[rows].sum() * scale
        estimate.read_bytes = sum(block.text.info.bytes for block in corpus.blocks_of(code)) * scale
        estimate.stored_bytes = sum(block.text.stored_bytes for block in corpus.blocks_of(code)) * scale
        estimate.encoded_tokens = tokens.sum() * scale
        most = 1 if estimate.sampled_share >= 1 else _MOST_DUPLICATES
        estimate.documents = (cleaned[rows].sum() - min(removed[rows].sum(), most * cleaned[rows].sum())) * scale
        estimate.tokens = estimate.encoded_tokens - min(
            (tokens * removed[rows]).sum() * scale, most * estimate.encoded_tokens
        )
        estimate.tokens *= 1 if isinstance(source.repeat, str) else source.repeat


def _characters_per_byte(blocks: list[InputBlock]) -> float:
    sizes = [int(block.text.offsets[-1]) for block in blocks]
    texts = (block.text.span(0, size) for block, size in zip(blocks, sizes, strict=True))
    return 1 - sum(np.count_nonzero(text & 0xC0 == 0x80) for text in texts) / max(sum(sizes), 1)


def _duplicates_stood_for(corpus: Corpus, duplicates: Duplicates, shares: np.ndarray) -> np.ndarray:
    """Weight each duplicate in the sample to make up for those that sampling hides. Other documents get 0.

    A lone pair in two pieces is seen only if both pieces are drawn, so it counts for more than one.
    """
    copies, twins = duplicates.removed, duplicates.twin
    apart = np.searchsorted(corpus.offsets, copies, "right") != np.searchsorted(corpus.offsets, twins, "right")
    lone = np.bincount(twins, minlength=corpus.count)[twins] == 1
    weights = np.zeros(corpus.count)
    weights[copies] = np.where(apart & lone, 1 / shares[twins], 1)
    return weights


def _excerpts(block: Block, size: int, seed: int) -> Ragged:
    """Take about `size` bytes of the block's text in evenly spaced excerpts, so documents count by their length."""
    values = block.text.span(0, int(block.text.offsets[-1]))
    count = max(min(size, len(values)) // _EXCERPT_BYTES, 1)
    starts = np.arange(count) * len(values) // count
    starts += int(scramble(np.array([seed]), 1)[0] % max(len(values) // len(starts) - _EXCERPT_BYTES, 1))
    return Ragged.from_texts([values[at : at + _EXCERPT_BYTES].tobytes().decode(errors="ignore") for at in starts])


def _tokens_per_byte(
    recipe: Recipe, known: StoredTokenizer | None, blocks: list[InputBlock]
) -> tuple[list[float], str, int]:
    """Encode excerpts of the blocks, training a tokenizer first unless one is `known`.

    Return each source's tokens per byte, the encoder's engine, and the size of the vocabulary.
    """
    assert recipe.tokenizer
    if known:
        vocabulary = Vocabulary.read(known.path)
    else:
        vocabulary = train_up_to(
            recipe.tokenizer, lambda: (_excerpts(block, _TRAINING_BYTES // len(blocks), 0) for block in blocks)
        )
    encoder = Encoder(vocabulary)
    totals = np.zeros((len(recipe.sources), 2))
    for block in blocks:
        texts = _excerpts(block, _ENCODED_BYTES // (8 if encoder.engine == "tokenizers" else 1), 1)
        totals[block.piece.code] += len(encoder.encode(texts).values), len(texts.values)
    return (totals[:, 0] / np.maximum(totals[:, 1], 1)).tolist(), encoder.engine, vocabulary.tokenizer.get_vocab_size()
