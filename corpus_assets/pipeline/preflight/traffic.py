"""Estimates the requests that a first build makes to remote places, and the bytes that it moves."""

import math
from typing import NamedTuple

from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.preflight.costs import Costs
from corpus_assets.runtime.objects.client import PART_BYTES
from corpus_assets.runtime.places import stored
from corpus_assets.tokenizer.vocabulary import token_dtype

_KEYS_PER_LISTING = 1000

# These are fitted to the requests that were counted for JSON Lines, Parquet and WARC files.
_READS_PER_SPAN = 4  # its size, its first bytes, and whether it changed meanwhile
_PLAIN_READ_BYTES, _COMPRESSED_READ_BYTES = 4e6, 16e6
_FIRST_READS, _FIRST_READ_BYTES = 12, 1e6  # of a compressed file, which start small

_ENTRIES_PER_PIECE = 3  # text, signatures and tokens; each corpus step adds one
_READS_PER_ENTRY = 4  # later stages run on other machines, whose caches lack it
_WORK_DOWNLOADS = 1.5  # how often the average byte is fetched
_READS_PER_SLICE = 2  # the offsets and the values that one range of the output takes from one sorted run
_FIXED_WORK_REQUESTS = 50  # the lease, listings, and the entries of whole-corpus stages

_FIXED_RELEASE_FILES, _FILES_PER_SHARD = 25, 3
_READS_PER_RELEASE_FILE = 2
_RELEASE_DOWNLOADS = 1.0  # verification reads it back


class Traffic(NamedTuple):
    """Counts requests and bytes. Listings count as reads."""

    reads: int
    writes: int
    downloaded: int
    uploaded: int


def input_traffic(files: int, spans: int, size: float, compressed_size: float) -> Traffic:
    """Estimate the reading of `size` bytes of inputs, `compressed_size` of them in compressed files."""
    reads = files / _KEYS_PER_LISTING + spans * _READS_PER_SPAN + (size - compressed_size) / _PLAIN_READ_BYTES
    reads += compressed_size / _COMPRESSED_READ_BYTES + min(spans * _FIRST_READS, compressed_size / _FIRST_READ_BYTES)
    return Traffic(math.ceil(reads), 0, round(size), 0)


def sort_slices(size: float, run_bytes: int, workers: int) -> int:
    """Count the slices that shuffling `size` bytes reads: each range of the output takes one from each sorted run."""
    ranges = math.ceil(size / run_bytes)
    return ranges * max(ranges, 2 * workers)


def work_traffic(pieces: int, corpus_steps: int, size: float, scratch: float, slices: int) -> Traffic:
    """Estimate the writing and reading of `size` bytes of lasting entries, and of `scratch` bytes of sorted runs."""
    entries, uploaded = pieces * (_ENTRIES_PER_PIECE + corpus_steps), size + scratch
    downloaded = size * _WORK_DOWNLOADS + scratch
    reads = _FIXED_WORK_REQUESTS + entries * _READS_PER_ENTRY + slices * _READS_PER_SLICE + downloaded / PART_BYTES
    writes = _FIXED_WORK_REQUESTS + entries + uploaded / PART_BYTES
    return Traffic(*map(round, (reads, writes, downloaded, uploaded)))


def output_traffic(shards: int, size: float) -> Traffic:
    """Estimate the writing and verifying of a release of `size` bytes."""
    files, downloaded = _FIXED_RELEASE_FILES + shards * _FILES_PER_SHARD, size * _RELEASE_DOWNLOADS
    reads = files * _READS_PER_RELEASE_FILE + downloaded / PART_BYTES
    return Traffic(*map(round, (reads, files + size / PART_BYTES, downloaded, size)))


def traffic_of(build: Build, costs: Costs) -> dict[str, Traffic]:
    """Estimate the traffic to each of "inputs", "work" and "output" that is remote."""
    recipe, pieces, workers, traffic = build.recipe, build.raw.pieces, build.context.workers, {}
    if spans := [span for piece in pieces for span in piece.spans if span.file.remote]:
        # Of a web server's files, only a sample is listed.
        scale = 1 / min(source.seen_share for source in build.inputs.sources)
        files, size = len({span.file.location for span in spans}), sum(span.size for span in spans)
        compressed = sum(span.size for span in spans if span.file.compression)
        traffic["inputs"] = input_traffic(*(round(count * scale) for count in (files, len(spans), size, compressed)))
    if stored(recipe.work_folder):
        token_bytes = costs.tokens * token_dtype(build.space.limits.largest_id).itemsize
        slices = len(recipe.outputs) * sort_slices(token_bytes, workers.sizes.run_bytes, workers.count)
        steps = len(recipe.located_corpus_steps)
        traffic["work"] = work_traffic(len(pieces), steps, costs.work_bytes, costs.scratch_bytes, slices)
    if stored(recipe.output_folder):
        shards = sum(output.arrangement.shards for output in recipe.outputs)
        traffic["output"] = output_traffic(shards, costs.release_bytes)
    return traffic
