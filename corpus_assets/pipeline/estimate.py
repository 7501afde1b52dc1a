"""Estimates a build's tokens, disk, memory and time by running the real steps on a sample of its pieces."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from corpus_assets.execution.memory import memory_for
from corpus_assets.kernels.hashing import scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.clean.gates import check_source, first_problem, unreadable_in
from corpus_assets.stages.corpus import Block, Corpus
from corpus_assets.stages.dedup.fates import decide_fates
from corpus_assets.stages.dedup.substring import SCRATCH_BYTES_PER_BYTE
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.probing import SAMPLE_BYTES, leading_sample
from corpus_assets.stages.reasons import Reason
from corpus_assets.store.cache import Cache, Entry
from corpus_assets.store.fingerprint import stable_number
from corpus_assets.tokenizing.encoding import Encoder
from corpus_assets.tokenizing.training import train_up_to
from corpus_assets.tokenizing.vocabulary import Vocabulary

_USUAL_TOKENS_PER_BYTE = 0.25
_EXCERPT_BYTES = 16_000
_TRAINING_BYTES, _ENCODED_BYTES = 12_000_000, 600_000
_MOST_DUPLICATES = 0.6
# Bytes per document, per token and per second. The time is rough: it comes from the benchmarks' machine.
_CACHED_PER_RECORD, _SIGNED_PER_RECORD, _RELEASED_PER_DOCUMENT, _MEMORY_PER_RECORD = 120, 200, 75, 90
_COMPRESSED_PER_TOKEN = 1.6
_SPEED = {
    "gigatoken": 40e6,
    "distinct words": 15e6,
    "tokenizers": 2e6,
    "training": 8e6,
    "substring": 15e6,
    "tokens": 150e6,
}
_FIXED_SECONDS, _SECONDS_PER_RECORD = 6, 6e-6


@dataclass
class SourceEstimate:
    name: str
    sampled_share: float = 1.0
    records: float = 0
    documents: float = 0  # after cleaning and dedup
    cleaned_bytes: float = 0
    encoded_tokens: float = 0  # duplicates included
    tokens: float = 0


@dataclass
class Estimate:
    sources: list[SourceEstimate]
    warnings: list[str] = field(default_factory=list)
    supply: int = 0
    tokens: int = 0
    work_bytes: int = 0
    cached_bytes: int = 0  # the part of work_bytes that is there already
    scratch_bytes: int = 0
    release_bytes: int = 0
    memory_bytes: int = 0
    seconds: float = 0


def estimate(build: Build, thorough: bool) -> Estimate:
    """Unless `thorough`, one piece per source is read, and neither a tokenizer nor dedup is tried."""
    result = Estimate([SourceEstimate(source.name) for source in build.recipe.sources])
    with tempfile.TemporaryDirectory() as folder:
        trial = Build(replace(build.context, cache=Cache(Path(folder))))
        trial.space, trial.rules, trial.marker = build.space, build.rules, build.marker
        blocks = []
        for code, own in enumerate(result.sources):
            pieces, own.sampled_share = _choose([piece for piece in build.pieces if piece.code == code], thorough)
            entries = [trial.cache.entry("text", code, number) for number in range(len(pieces))]
            blocks += [
                trial.block(piece, piece.source.pretokenized, entry)
                for piece, entry in zip(pieces, entries, strict=True)
            ]
        trial.clean(blocks)
        corpus = Corpus(blocks, [source.name for source in build.recipe.sources])
        if thorough:
            result.warnings += _sample_warnings(build, corpus, result)
        engine = _count(trial, corpus, result, thorough) if corpus.count else "gigatoken"
    _add_costs(build, result, engine)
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


def _sample_warnings(build: Build, corpus: Corpus, result: Estimate) -> list[str]:
    """What is certain raises, as it would in a build. What a sample only suggests is a warning."""
    warnings = []
    for source, own in zip(build.inputs.sources, result.sources, strict=True):
        blocks = [block for block in corpus.blocks if block.piece and block.piece.code == source.code]
        damaged = [block for block in blocks if unreadable_in(block)]
        unreadable, count = sum(map(unreadable_in, damaged)), sum(block.count for block in blocks)
        if (own.sampled_share >= 1 and not source.settings.max_documents) or 2 * unreadable > count:
            warnings += check_source(source, corpus)
            continue
        if damaged:
            warnings.append(
                f"source {own.name}: {unreadable / count:.2%} of a sample is unreadable, such as "
                f"{first_problem(damaged[0])}"
            )
        found = {name for block in blocks for name in block.text.info["found"]}
        warnings += [
            f"source {own.name}: no sampled record has {name!r}" for name in source.settings.fields if name not in found
        ]
    return warnings


def _count(trial: Build, corpus: Corpus, result: Estimate, thorough: bool) -> str:
    sources, cleaned = corpus.sources(), corpus.column("reason", np.uint8) == Reason.KEPT
    sizes = corpus.gather(lambda block: block.text.lengths(), np.int64)
    shares = np.array([own.sampled_share for own in result.sources])
    removed = np.zeros(corpus.count)
    rates, engine = [_USUAL_TOKENS_PER_BYTE] * len(shares), "gigatoken"
    if thorough:
        removed = _duplicates_stood_for(corpus, decide_fates(trial.context, corpus), shares[sources])
        if texts := [block for block in corpus.blocks if not block.pretokenized]:
            tasks = [(trial.recipe, trial.space.tokenizer, texts)]
            rates, engine, filled = trial.context.run("Trying the tokenizer", _tokens_per_byte, tasks)[0]
            if (settings := trial.recipe.tokenizer) and settings.train and filled < settings.vocab_size:
                result.warnings.append(
                    f"tokenizer.vocab_size: a sample fills only {filled:,} of {settings.vocab_size:,} entries"
                )
    for code, (source, own) in enumerate(zip(trial.recipe.sources, result.sources, strict=True)):
        rows = sources == code
        scale = 1 / own.sampled_share
        if source.max_documents and rows.any():
            scale = min(scale, source.max_documents / rows.sum())
        rate, width = (1, 4) if source.pretokenized else (rates[code], 1)
        tokens = (sizes[rows] * rate + len(trial.space.framing)) * cleaned[rows]
        own.records, own.cleaned_bytes = rows.sum() * scale, sizes[rows].sum() * scale * width
        own.encoded_tokens = tokens.sum() * scale
        most = 1 if own.sampled_share >= 1 else _MOST_DUPLICATES
        own.documents = (cleaned[rows].sum() - min(removed[rows].sum(), most * cleaned[rows].sum())) * scale
        own.tokens = own.encoded_tokens - min((tokens * removed[rows]).sum() * scale, most * own.encoded_tokens)
    return engine


def _duplicates_stood_for(corpus: Corpus, fates: Entry, shares: np.ndarray) -> np.ndarray:
    """A lone pair in two pieces is seen only if both are drawn, so it stands for more than its own piece's share."""
    copies, twins = fates.load("copy"), fates.load("twin")
    apart = np.searchsorted(corpus.offsets, copies, "right") != np.searchsorted(corpus.offsets, twins, "right")
    lone = np.bincount(twins, minlength=corpus.count)[twins] == 1
    weights = np.zeros(corpus.count)
    weights[copies] = np.where(apart & lone, 1 / shares[twins], 1)
    return weights


def _excerpts(block: Block, size: int, seed: int) -> Ragged:
    """Stretches of the block's text at even steps, so that each document counts by its length."""
    values = block.text.mapped("values")
    starts = np.linspace(0, len(values), max(min(size, len(values)) // _EXCERPT_BYTES, 1), endpoint=False).astype(
        np.int64
    )
    starts += int(scramble(np.array([seed]), 1)[0] % max(len(values) // len(starts) - _EXCERPT_BYTES, 1))
    return Ragged.from_texts([values[at : at + _EXCERPT_BYTES].tobytes().decode(errors="ignore") for at in starts])


def _tokens_per_byte(recipe: Recipe, known: Entry | None, blocks: list[Block]) -> tuple[list[float], str, int]:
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
        assert block.piece
        texts = _excerpts(block, _ENCODED_BYTES // (8 if encoder.engine == "tokenizers" else 1), 1)
        totals[block.piece.code] += len(encoder.encode(texts).values), len(texts.values)
    return (totals[:, 0] / np.maximum(totals[:, 1], 1)).tolist(), encoder.engine, vocabulary.tokenizer.get_vocab_size()


def _add_costs(build: Build, result: Estimate, engine: str) -> None:
    recipe, workers, largest = build.recipe, build.context.workers, build.space.limits.largest_id
    records, documents, size, encoded, supply = (
        sum(getattr(own, name) for own in result.sources)
        for name in ("records", "documents", "cleaned_bytes", "encoded_tokens", "tokens")
    )
    result.supply = round(supply)
    result.tokens = min(recipe.budget.tokens, result.supply) if recipe.budget else result.supply
    width = 2 if largest < 2**16 else 4
    per_record = _CACHED_PER_RECORD + _SIGNED_PER_RECORD * bool(recipe.dedup.near)
    result.work_bytes = round(size * (2 if recipe.dedup.substring else 1) + encoded * width + records * per_record)
    cached = sum(piece.size for piece in build.pieces if build.is_cleaned(piece))
    result.cached_bytes = result.work_bytes * cached // max(sum(piece.size for piece in build.pieces), 1)
    per_token, sorted_copies = 0.0, 0
    for output in recipe.outputs:
        stored = _COMPRESSED_PER_TOKEN if output.format == "parquet" else np.dtype(output.dtype_for(largest)).itemsize
        per_token += stored + _COMPRESSED_PER_TOKEN * output.gzip
        sorted_copies += 2 if output.pack else 1
    result.release_bytes = round(result.tokens * per_token + documents * _RELEASED_PER_DOCUMENT)
    substring_scratch = size * SCRATCH_BYTES_PER_BYTE * bool(recipe.dedup.substring)
    result.scratch_bytes = round(max(result.tokens * width * sorted_copies, substring_scratch))
    result.memory_bytes = round(memory_for(workers.count, workers.sizes) + records * _MEMORY_PER_RECORD)

    texts = any(not source.pretokenized for source in recipe.sources)
    work = size / _SPEED[engine if texts else "tokens"] + records * _SECONDS_PER_RECORD
    work += size / _SPEED["substring"] * bool(recipe.dedup.substring) + size / _SPEED["tokenizers"] * bool(
        recipe.clean.trash
    )
    if recipe.tokenizer and not build.space.tokenizer:
        work += min(recipe.tokenizer.sample_bytes, size * recipe.tokenizer.family_share) / _SPEED["training"]
    result.seconds = _FIXED_SECONDS + work / workers.count
