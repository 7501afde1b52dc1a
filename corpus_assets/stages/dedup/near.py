"""Finds near duplicates. MinHash LSH proposes clusters, band by band, and an exact join decides within each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.batches import batched_by_weight, chunks
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import where
from corpus_assets.kernels.lexer import LEXED_BYTES, as_sets, lex, shingle
from corpus_assets.kernels.minhash import candidate_pairs, least_agreement, shared_buckets
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.kernels.similarity import FIXED, PROBE, Matches, join_similar
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.key_ranges import KeyedRows, Shared, as_rows, by_key_range, rows_in_memory, shared
from corpus_assets.runtime.shuffle import Placed, Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.corpus import NumberedBlocks
from corpus_assets.stages.clean.signatures import Signatures
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.preference import Preference, in_corpus_order

ABSENT = 255  # the role of a document that takes no part
# Fixed, not taken from the memory setting: which clusters are joined together can decide between equal twins.
_JOIN_SHINGLES = 1_000_000
_RANGES_PER_WORKER = 8  # bands are searched together until there are this many; more would only take scratch space


class NearResult(NamedTuple):
    documents: np.ndarray  # the documents that have a twin
    twins: np.ndarray
    similarity: np.ndarray
    links: np.ndarray


def find_near(
    context: Context,
    corpus: NumberedBlocks,
    near: Near,
    roles: np.ndarray,
    linkable: np.ndarray,
    preference: Preference = in_corpus_order,
) -> NearResult:
    """Find the near duplicates, each with its twin and their similarity, and the links between similar documents.

    `roles` has each document's role from `kernels.similarity`. It is changed in place: documents without shingles
    become ABSENT. Within a cluster, fixed documents come first, and the others follow by `preference`.
    """
    for block, rows in corpus.ranges():
        roles[rows][block.signatures.shingles == 0 if block.signatures.info.signed else slice(None)] = ABSENT
    context.store.clear_scratch()
    members, cluster = _clusters(context, corpus, near, roles)
    sizes = np.empty(len(members), np.uint32)
    for number, block_rows, place in corpus.by_block(members):
        sizes[place] = corpus.blocks[number].signatures.shingles[block_rows]
    order = preference(members)
    order = order[np.lexsort((roles[members[order]] != FIXED, cluster[order]))]
    ordered = members[order]
    places = np.empty(len(members), np.int32)
    places[order] = np.arange(len(members), dtype=np.int32)
    runs = _write_sets(context, corpus, near, members, places, sizes)

    starts = np.append(np.flatnonzero(np.diff(cluster[order], prepend=-1)), len(ordered))
    weights = np.diff(offsets_from(sizes[order] + 16)[starts])
    batches = batched_by_weight(weights, _JOIN_SHINGLES)
    bounds = [(int(starts[batch.start]), int(starts[batch.stop])) for batch in batches]
    spill_above = 2 * context.sizes.run_bytes
    tasks = [(runs, a, b, roles[ordered[a:b]], linkable[ordered[a:b]], near.threshold, spill_above) for a, b in bounds]
    parts = [NearResult(ordered[:0], ordered[:0], np.empty(0), np.empty((0, 2), np.int32))]
    for (first, last), matches in zip(bounds, context.run("Verifying candidates", _join, tasks), strict=True):
        documents, found = ordered[first:last], matches.twin >= 0
        twins, links = documents[matches.twin[found]], documents[matches.links]
        parts.append(NearResult(documents[found], twins, matches.similarity[found], links))
    context.store.clear_scratch()
    return NearResult(*map(np.concatenate, zip(*parts, strict=True)))


def _clusters(context: Context, corpus: NumberedBlocks, near: Near, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the documents that are in a cluster of candidates, and for each the first document of its cluster."""
    components, paired = Components(corpus.count), np.zeros(corpus.count, bool)
    probing = bool((roles == PROBE).any())
    for pairs in _candidates(context, corpus, near, roles, probing):
        components.join(pairs)
        paired[pairs.ravel()] = True
    members = where(paired)
    cluster = components.roots()[members]
    for role in (FIXED, PROBE) if probing else ():
        wanted = np.isin(cluster, cluster[roles[members] == role])
        members, cluster = members[wanted], cluster[wanted]
    return members, cluster


def _candidates(
    context: Context, corpus: NumberedBlocks, near: Near, roles: np.ndarray, probing: bool
) -> Iterator[np.ndarray]:
    """Yield the candidate pairs that the LSH bands propose, as the workers find them."""
    blocks = [(block.signatures, rows) for block, rows in corpus.ranges() if block.signatures.info.signed]
    together = max(_RANGES_PER_WORKER * context.workers.count * rows_in_memory(context) // corpus.count, 1)
    with shared(context.store, roles) as stored:
        work = partial(_pairs_in_range, blocks, stored if probing else None, near)
        for first in range(0, near.band_count, together):
            bands = range(first, min(first + together, near.band_count))
            inputs = [
                KeyedRows(partial(_band_keys, signatures, rows, stored, band), rows.stop - rows.start)
                for band in bands
                for signatures, rows in blocks
            ]
            for _, pairs in by_key_range(context, context.store, "Searching LSH bands", inputs, work):
                yield pairs


def _band_keys(signatures: Signatures, rows: slice, roles: Shared, band: int) -> np.ndarray:
    """Return the band key and the number of each document of a block that is not ABSENT.

    The band's number is mixed into the keys, so that keys of two bands never match.
    """
    wanted = np.flatnonzero(roles.array[rows] != ABSENT)
    return as_rows(signatures.band(band)[wanted] ^ scramble(np.array([band]), 0), wanted + rows.start)


def _pairs_in_range(
    blocks: list[tuple[Signatures, slice]], roles: Shared | None, near: Near, keys: np.ndarray
) -> np.ndarray:
    """Return the candidate pairs in a range of band keys. With `roles`, use only buckets with a fixed document."""
    buckets = shared_buckets(keys[:, 0])
    buckets = Ragged(keys[buckets.values, 1].astype(np.int32), buckets.offsets)
    if roles:
        buckets = buckets.take(np.flatnonzero(buckets.sum_by_row(np.flatnonzero(roles.array[buckets.values] == FIXED))))
    order = np.argsort(buckets.values)
    members = buckets.values[order]
    sketch = np.empty((len(members), near.hashes), np.uint8)
    for signatures, rows in blocks:
        low, high = np.searchsorted(members, np.array([rows.start, rows.stop], np.int32))
        if low < high:
            sketch[order[low:high]] = signatures.sketch[members[low:high] - rows.start]
    return candidate_pairs(buckets, sketch, least_agreement(near.hashes, near.threshold))


def _write_sets(
    context: Context, corpus: NumberedBlocks, near: Near, members: np.ndarray, places: np.ndarray, sizes: np.ndarray
) -> list[Path]:
    """Shingle the candidates again, write their shingle sets to disk sorted by cluster, and return the runs."""
    shares = list(corpus.by_block(members))
    weights = [8 * int(sizes[place].sum()) for _, _, place in shares]
    target = min(sum(weights) / (3 * context.workers.count), context.sizes.run_bytes)
    tasks = []
    for number, batch in enumerate(batched_by_weight(weights, target)):
        task_shares = [(corpus.blocks[block].text, rows, places[place]) for block, rows, place in shares[batch]]
        tasks.append((context.store.entry(Runs, "sets", number), task_shares, near.shingle, context.sizes.run_bytes))
    context.run("Shingling candidates", _shingle_candidates, tasks)
    return runs_in(task[0] for task in tasks)


def _shingle_candidates(entry: Runs, shares: list[tuple[Entry, np.ndarray, np.ndarray]], width: int, size: int) -> None:
    def batches() -> Iterator[Placed]:
        for text, rows, places in shares:
            text.read_ahead(rows)
            for chunk in chunks(text.lengths(rows), LEXED_BYTES):
                yield places[chunk], as_sets(shingle(lex(text.take(rows[chunk])), width))

    write_runs(entry, batches(), size)


def _join(
    runs: list[Path], first: int, last: int, roles: np.ndarray, linkable: np.ndarray, threshold: float, spill_above: int
) -> Matches:
    return join_similar(read_range(runs, first, last, spill_above), roles, linkable, threshold)
