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
from corpus_assets.stages.dedup.joined_clusters import JoinedClusters, cluster_keys, member_keys
from corpus_assets.stages.dedup.preference import Preference, in_corpus_order

ABSENT = 255  # the role of a document that takes no part
_JOIN_SHINGLES = 1_000_000  # for one task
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
    earlier: JoinedClusters | None = None,
) -> NearResult:
    """Find the near duplicates, each with its twin and their similarity, and the links between similar documents.

    `roles` has each document's role from `kernels.similarity`. It is changed in place: documents without shingles
    become ABSENT. Within a cluster, fixed documents come first, and the others follow by `preference`.
    A cluster that `earlier` has is not joined again, and `earlier` is then replaced by this search's clusters.
    """
    for block, rows in corpus.ranges():
        roles[rows][block.signatures.shingles == 0 if block.signatures.info.signed else slice(None)] = ABSENT
    context.store.clear_scratch()
    members, cluster = _clusters(context, corpus, near, roles)
    order = preference(members)
    order = order[np.lexsort((roles[members[order]] != FIXED, cluster[order]))]
    starts = np.append(np.flatnonzero(np.diff(cluster[order], prepend=-1)), len(members))
    ordered, matches = members[order], Matches.none(len(members))
    states = roles[ordered], linkable[ordered]
    is_due = np.ones(len(starts) - 1, bool)
    if earlier:
        keys = cluster_keys(member_keys(corpus, members, near.threshold)[order], states[0] << 1 | states[1], starts)
        is_due = ~earlier.recall(keys, starts, matches)
    del members, cluster, order
    due = where(np.repeat(is_due, np.diff(starts)))
    due_starts = offsets_from(np.diff(starts)[is_due])
    for place, found in _joined(context, corpus, near, ordered[due], due_starts, *(state[due] for state in states)):
        for column, values in zip(matches, found, strict=True):
            column[due[place]] = values
    context.store.clear_scratch()
    if earlier:
        earlier.replace(keys, starts, matches)
    firsts = np.repeat(starts[:-1].astype(np.int32), np.diff(starts))
    has_twin, has_link = matches.twin >= 0, matches.links[:, 0] >= 0
    twins, links = ordered[(firsts + matches.twin)[has_twin]], ordered[matches.links[has_link] + firsts[has_link, None]]
    return NearResult(ordered[has_twin], twins, matches.similarity[has_twin], links)


def _joined(
    context: Context,
    corpus: NumberedBlocks,
    near: Near,
    documents: np.ndarray,
    starts: np.ndarray,
    roles: np.ndarray,
    linkable: np.ndarray,
) -> Iterator[tuple[slice, Matches]]:
    """Join the clusters that begin at `starts` among `documents`. Yield ranges of those, each with its matches."""
    places = np.argsort(documents).astype(np.int32)
    members, sizes = documents[places], np.empty(len(documents), np.uint32)
    for number, block_rows, place in corpus.by_block(members):
        sizes[places[place]] = corpus.blocks[number].signatures.shingles[block_rows]
    runs = _write_sets(context, corpus, near, members, places, sizes[places])
    tasks, ranges = [], []
    for batch in batched_by_weight(np.diff(offsets_from(sizes + 16)[starts]), _JOIN_SHINGLES):
        edges = starts[batch.start : batch.stop + 1]
        ranges.append(rows := slice(int(edges[0]), int(edges[-1])))
        tasks.append((runs, edges, roles[rows], linkable[rows], near.threshold, 2 * context.sizes.run_bytes))
    for number, matches in context.as_done("Verifying candidates", _join, tasks):
        yield ranges[number], matches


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
    most_rows = rows_in_memory(context) // 4  # in one batch of keys, so that tasks are about equal
    together = max(_RANGES_PER_WORKER * context.workers.count * rows_in_memory(context) // corpus.count, 1)
    with shared(context.store, roles) as stored:
        work = partial(_pairs_in_range, blocks, stored if probing else None, near)
        for first in range(0, near.band_count, together):
            bands = range(first, min(first + together, near.band_count))
            inputs = [
                KeyedRows(partial(_band_keys, signatures, rows, stored, some), len(some) * (rows.stop - rows.start))
                for signatures, rows in blocks
                for some in _in_groups(bands, most_rows // (rows.stop - rows.start))
            ]
            for _, pairs in by_key_range(context, context.store, "Searching LSH bands", inputs, work):
                yield pairs


def _in_groups(bands: range, size: int) -> list[range]:
    return [bands[start : start + max(size, 1)] for start in range(0, len(bands), max(size, 1))]


def _band_keys(signatures: Signatures, rows: slice, roles: Shared, bands: range) -> np.ndarray:
    """Return, for each band, the key and the number of each document of a block that is not ABSENT.

    The band's number is mixed into the keys, so that keys of two bands never match.
    """
    wanted = np.flatnonzero(roles.array[rows] != ABSENT)
    keys = np.stack([signatures.band(band)[wanted] for band in bands]) ^ scramble(np.array(bands), 0)[:, None]
    return as_rows(keys.ravel(), np.tile(wanted + rows.start, len(bands)))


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
    runs: list[Path], starts: np.ndarray, roles: np.ndarray, linkable: np.ndarray, threshold: float, spill_above: int
) -> Matches:
    sets = read_range(runs, int(starts[0]), int(starts[-1]), spill_above)
    return join_similar(sets, starts - starts[0], roles, linkable, threshold)
