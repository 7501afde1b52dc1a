"""Near duplicates. LSH proposes clusters, band by band; an exact join then decides within them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.signatures import Signatures
from corpus_assets.context import Context
from corpus_assets.dedup.preference import Preference, in_corpus_order
from corpus_assets.kernels.batches import batched_by_weight, chunks
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.lexer import LEXED_BYTES, as_sets, lex, shingle
from corpus_assets.kernels.minhash import candidate_pairs, least_agreement, shared_buckets
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.kernels.similarity import FIXED, PROBE, Matches, join_similar
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.shuffle import Placed, Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Column, Entry

ABSENT = 255  # the role of a document that takes no part
# Fixed, not taken from the memory setting: which clusters are joined together can decide between equal twins.
_JOIN_SHINGLES = 1_000_000
_BAND_BYTES_PER_DOCUMENT = 12


class _Roles(Entry[Info]):
    roles = Column()


class NearResult(NamedTuple):
    documents: np.ndarray  # those with a twin
    twins: np.ndarray
    similarity: np.ndarray
    links: np.ndarray


def find_near(
    context: Context,
    corpus: Corpus,
    near: Near,
    roles: np.ndarray,
    linkable: np.ndarray,
    preference: Preference = in_corpus_order,
) -> NearResult:
    """`roles` are those of `kernels.similarity`. Fixed documents come first, and then the others by `preference`."""
    sizes = corpus.gather(lambda block: block.signatures.shingles if block.signatures.info.signed else 0, np.uint32)
    roles[sizes == 0] = ABSENT
    cluster = _clusters(context, corpus, near, roles)
    members = np.flatnonzero(cluster >= 0).astype(np.int32)
    order = preference(members)
    order = order[np.lexsort((roles[members[order]] != FIXED, cluster[members[order]]))]
    ordered = members[order]
    places = np.empty(len(members), np.int32)
    places[order] = np.arange(len(members), dtype=np.int32)
    runs = _write_sets(context, corpus, near, members, places, sizes[members])

    starts = np.append(np.flatnonzero(np.diff(cluster[ordered], prepend=-1)), len(ordered))
    weights = np.diff(offsets_from(sizes[ordered] + 16)[starts])
    bounds = [(int(starts[one.start]), int(starts[one.stop])) for one in batched_by_weight(weights, _JOIN_SHINGLES)]
    spill_above = 2 * context.sizes.run_bytes
    tasks = [(runs, a, b, roles[ordered[a:b]], linkable[ordered[a:b]], near.threshold, spill_above) for a, b in bounds]
    parts = [NearResult(ordered[:0], ordered[:0], np.empty(0), np.empty((0, 2), np.int32))]
    for (first, last), matches in zip(bounds, context.run("Verifying candidates", _join, tasks), strict=True):
        own, found = ordered[first:last], matches.twin >= 0
        parts.append(NearResult(own[found], own[matches.twin[found]], matches.similarity[found], own[matches.links]))
    context.store.clear_scratch()
    return NearResult(*map(np.concatenate, zip(*parts, strict=True)))


def _clusters(context: Context, corpus: Corpus, near: Near, roles: np.ndarray) -> np.ndarray:
    """For each document, the first of its cluster of candidates, or -1."""
    context.store.clear_scratch()
    shared = context.store.entry(_Roles, "roles")
    with shared.create() as draft:
        draft.append(roles=roles)
    blocks = [(block.signatures, rows) for block, rows in corpus.ranges() if block.signatures.info.signed]
    parts = corpus.count * _BAND_BYTES_PER_DOCUMENT // context.sizes.run_bytes + 1
    probing = bool((roles == PROBE).any())
    tasks = [
        (blocks, shared, near, band, part, parts, probing) for band in range(near.band_count) for part in range(parts)
    ]
    components = Components(corpus.count)
    paired = np.zeros(corpus.count, bool)
    for _, pairs in context.as_done("Searching LSH bands", _band_pairs, tasks if blocks else []):
        components.join(pairs)
        paired[pairs.ravel()] = True
    cluster = components.roots()
    if probing:
        for role in (FIXED, PROBE):
            holds_role = np.zeros(corpus.count, bool)
            holds_role[cluster[roles == role]] = True
            paired &= holds_role[cluster]
    cluster[~paired] = -1
    return cluster


def _band_pairs(
    blocks: list[tuple[Signatures, slice]], shared: _Roles, near: Near, band: int, part: int, parts: int, probing: bool
) -> np.ndarray:
    """Candidate pairs from one band, or from the share of its keys that fits in memory."""
    roles = shared.roles
    keys, documents = [], []
    for signatures, rows in blocks:
        own = signatures.band(band)
        wanted = np.flatnonzero((roles[rows] != ABSENT) & (own.astype(np.uint16) % parts == part))
        keys.append(own[wanted])
        documents.append((wanted + rows.start).astype(np.int32))
    buckets = shared_buckets(np.concatenate(keys))
    buckets = Ragged(np.concatenate(documents)[buckets.values], buckets.offsets)
    del keys, documents
    if probing:
        buckets = buckets.take(np.flatnonzero(buckets.sum_by_row(np.flatnonzero(roles[buckets.values] == FIXED))))
    order = np.argsort(buckets.values)
    members = buckets.values[order]
    sketch = np.empty((len(members), near.hashes), np.uint8)
    for signatures, rows in blocks:
        low, high = np.searchsorted(members, np.array([rows.start, rows.stop], np.int32))
        if low < high:
            sketch[order[low:high]] = signatures.sketch[members[low:high] - rows.start]
    return candidate_pairs(buckets, sketch, least_agreement(near.hashes, near.threshold))


def _write_sets(
    context: Context, corpus: Corpus, near: Near, members: np.ndarray, places: np.ndarray, sizes: np.ndarray
) -> list[str]:
    """Shingles the candidates again, and sorts their sets by cluster on disk."""
    shares = list(corpus.by_block(members))
    weights = [8 * int(sizes[place].sum()) for _, _, place in shares]
    target = min(sum(weights) / (3 * context.workers.count), context.sizes.run_bytes)
    tasks = []
    for number, batch in enumerate(batched_by_weight(weights, target)):
        own = [(corpus.blocks[block].text, rows, places[place]) for block, rows, place in shares[batch]]
        tasks.append((context.store.entry(Runs, "sets", number), own, near.shingle, context.sizes.run_bytes))
    context.run("Shingling candidates", _shingle_candidates, tasks)
    return runs_in(task[0] for task in tasks)


def _shingle_candidates(entry: Runs, shares: list[tuple[Entry, np.ndarray, np.ndarray]], width: int, size: int) -> None:
    def batches() -> Iterator[Placed]:
        for text, rows, places in shares:
            text.read_ahead(rows)
            for own in chunks(text.lengths(rows), LEXED_BYTES):
                yield places[own], as_sets(shingle(lex(text.take(rows[own])), width))

    write_runs(entry, batches(), size)


def _join(
    runs: list[str], first: int, last: int, roles: np.ndarray, linkable: np.ndarray, threshold: float, spill_above: int
) -> Matches:
    return join_similar(read_range(runs, first, last, spill_above), roles, linkable, threshold)
