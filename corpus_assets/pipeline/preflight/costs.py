"""Estimates a build's disk space, memory and time from a sample of its inputs."""

from dataclasses import dataclass

import numpy as np

from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.preflight.sample import PreflightSample
from corpus_assets.runtime.memory import memory_for
from corpus_assets.stages.corpus_steps.features import distinct_featurizers
from corpus_assets.steps.dedup.substring import SCRATCH_BYTES_PER_BYTE
from corpus_assets.tokenizer.vocabulary import token_dtype

# Bytes per document, per token and per second. The time is rough: it comes from the benchmarks' machine.
_CACHED_PER_RECORD, _SIGNED_PER_RECORD, _RELEASED_PER_DOCUMENT, _MEMORY_PER_RECORD = 120, 200, 75, 30
_FEATURES_PER_RECORD, _CACHED_PER_DROPPED = 400, 85
_COMPRESSED_PER_TOKEN, _COMPRESSED_PER_BYTE = 1.6, 0.35
_SPEED = {
    "gigatoken": 40e6,
    "distinct words": 25e6,
    "tokenizers": 2e6,
    "training": 8e6,
    "lines": 60e6,
    "substring": 15e6,
    "tokens": 150e6,
}
_FIXED_SECONDS, _SECONDS_PER_RECORD = 6, 12e-6


@dataclass(frozen=True)
class Costs:
    """A build's estimated tokens, disk space, memory and time."""

    tokens: int  # after the budget
    work_bytes: int
    cached_bytes: int  # the part of work_bytes that is there already
    scratch_bytes: int
    release_bytes: int
    memory_bytes: int
    seconds: float


def costs_of(build: Build, sample: PreflightSample, planned: int = 0) -> Costs:
    """Estimate the costs of the whole build from the sample's totals, and the tokens of a mix that is `planned`."""
    recipe, workers, largest = build.recipe, build.context.workers, build.space.limits.largest_id
    records, numbered, size, supply = map(sample.total, ("records", "numbered", "cleaned_bytes", "tokens"))
    mixes = [recipe.budget] if recipe.budget else recipe.phases
    tokens = planned or sum(min(mix.tokens or 0, supply * mix.max_repeat) for mix in mixes) or supply
    width = token_dtype(largest).itemsize

    per_record = _CACHED_PER_RECORD + (_SIGNED_PER_RECORD if recipe.dedup.near else 0)
    per_record += _FEATURES_PER_RECORD * len(distinct_featurizers(recipe.located_corpus_steps))
    id_bytes = sample.total("encoded_tokens") * width if recipe.unit == "tokens" else 0
    work = sample.total("stored_bytes") * (1 + len(recipe.dedup.cuts)) + id_bytes + numbered * per_record
    work += (records - numbered) * _CACHED_PER_DROPPED
    sources = zip(recipe.sources, sample.sources, strict=True)
    joined = [estimate for source, estimate in sources if source.repositories]
    work += round(sum(estimate.stored_bytes for estimate in joined))
    cleaned = sum(piece.size for piece in build.raw.pieces if build.cleaner.is_cleaned(piece))

    token_bytes, sorted_tokens = 0.0, 0
    for output in recipe.token_outputs:
        due = max(tokens - _released_tokens(build), 0) if output.arrangement.append else tokens
        token_bytes += due * output.bytes_per_token(np.dtype(output.dtype_for(largest)).itemsize, _COMPRESSED_PER_TOKEN)
        sorted_tokens += due
        if pack := output.arrangement.pack:  # rows are sorted again, and under best fit so are fragments
            sorted_tokens += due * (2 if pack.best_fit else 1)

    text = size * tokens // max(sample.total("encoded_tokens"), 1) * len(recipe.text_outputs)

    moved = [round(estimate.cleaned_bytes) for estimate in joined]
    substring_scratch = size * SCRATCH_BYTES_PER_BYTE if recipe.dedup.substring else 0

    return Costs(
        tokens=tokens,
        work_bytes=work,
        cached_bytes=work * cleaned // max(sum(piece.size for piece in build.raw.pieces), 1),
        scratch_bytes=max(sorted_tokens * width + text, substring_scratch, *moved),
        release_bytes=round(
            token_bytes + text * _COMPRESSED_PER_BYTE + sample.total("documents") * _RELEASED_PER_DOCUMENT
        ),
        memory_bytes=memory_for(workers.count, workers.sizes) + numbered * _MEMORY_PER_RECORD,
        seconds=_FIXED_SECONDS + _cpu_seconds(build, sample) / workers.count,
    )


def _released_tokens(build: Build) -> int:
    """Return the tokens that `append` can be expected to keep: none after an edit, a removal, or under a mix."""
    previous, recipe = build.continuation.previous, build.recipe
    if not previous or previous.manifest.settings != recipe.settings() or recipe.budget or recipe.phases:
        return 0
    listed = {(source.settings.name, file.lasting_name) for source in build.inputs.sources for file in source.files}
    only_adds = all((entry.source, entry.key) in listed for entry in previous.manifest.inputs)
    return previous.manifest.counts.tokens if only_adds else 0


def _cpu_seconds(build: Build, sample: PreflightSample) -> float:
    """Estimate the CPU time of the whole build from the rough speed of each step."""
    recipe, size = build.recipe, sample.total("cleaned_bytes")
    texts = any(not source.pretokenized for source in recipe.sources)
    seconds = (
        size / _SPEED[sample.engine.partition(",")[0] if texts and recipe.tokenizer else "tokens"]
        + sample.total("records") * _SECONDS_PER_RECORD
    )
    for source, estimate in zip(recipe.sources, sample.sources, strict=True):
        # The first step and `html` are given all that is read, and the others at least what is left in the end.
        for position, step in enumerate(recipe.steps_for(source)):
            given = estimate.read_bytes if position == 0 or step.name == "html" else estimate.cleaned_bytes
            seconds += given / step.speed
    seconds += sum(size / featurizer.speed for featurizer in distinct_featurizers(recipe.located_corpus_steps))
    if recipe.dedup.lines:
        seconds += size / _SPEED["lines"]
    if recipe.dedup.substring:
        seconds += size / _SPEED["substring"]
    if recipe.tokenizer and not build.space.tokenizer:
        seconds += min(recipe.tokenizer.sample_bytes, size * recipe.tokenizer.family_share) / _SPEED["training"]
    return seconds
