"""MinHash signatures, equal to datasketch's `affine32`, propose candidate duplicates through their LSH bands."""

import math

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal, repeated
from corpus_assets.kernels.ragged import Ragged, read_only

_BLOCK = 2048  # shingles that stay in the first-level cache while every permutation passes over them
_CROWDED = 48  # a larger bucket is not compared pair by pair
_PREFILTER_LOSS = 5e-5


def permutations(count: int) -> np.ndarray:
    """Return the factors and terms of datasketch's `count` MinHash permutations."""
    from datasketch import MinHash

    return np.asarray(MinHash(num_perm=count, seed=1, scheme="affine32").permutations)


@kernel
def _sign(shingles: np.ndarray, offsets: np.ndarray, factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    signatures = np.full((len(offsets) - 1, len(factors)), 0xFFFFFFFF, np.uint32)
    mixed = np.empty(_BLOCK, np.uint32)
    for row in range(len(signatures)):
        signature = signatures[row]
        for start in range(offsets[row], offsets[row + 1], _BLOCK):
            block = shingles[start : min(start + _BLOCK, offsets[row + 1])]
            for index in range(len(block)):
                value = np.uint32(block[index])
                value = np.uint32((value ^ (value >> np.uint32(16))) * np.uint32(0x85EBCA6B))
                value = np.uint32((value ^ (value >> np.uint32(13))) * np.uint32(0xC2B2AE35))
                mixed[index] = value ^ (value >> np.uint32(16))
            # Vectorized along the shingles as far as they fill whole vectors, then along the permutations.
            whole = len(block) & ~63
            for slot in range(len(factors) if whole else 0):
                least, factor, term = signature[slot], factors[slot], terms[slot]
                for index in range(whole):
                    least = min(least, np.uint32(factor * mixed[index] + term))
                signature[slot] = least
            for value in mixed[whole : len(block)]:
                for slot in range(len(factors)):
                    signature[slot] = min(signature[slot], np.uint32(factors[slot] * value + terms[slot]))
    return signatures


def sign(shingles: Ragged, permutation: np.ndarray) -> np.ndarray:
    """Return the MinHash signature of each row, computed from the low 32 bits of its shingles."""
    return _sign(shingles.values, shingles.offsets, read_only(permutation[0]), read_only(permutation[1]))


def band_keys(signatures: np.ndarray, bands: int) -> np.ndarray:
    """Hash each LSH band of each signature to a 64-bit key. The result has one row per band."""
    rows = signatures.reshape(len(signatures), bands, signatures.shape[1] // bands)
    keys = np.zeros(rows.shape[:2], np.uint64)
    for row in range(rows.shape[2]):
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys += rows[:, :, row]
    return scramble(keys, 0).T


def sketches(signatures: np.ndarray) -> np.ndarray:
    """Shrink each signature value to one byte, which is enough to estimate similarity in a quarter of the space."""
    return ((signatures * np.uint32(0x9E3779B1)) >> np.uint32(24)).astype(np.uint8)


def least_agreement(hashes: int, threshold: float) -> int:
    """Return how many of their `hashes` values two signatures almost surely share at Jaccard similarity `threshold`."""
    below = 0.0
    for agreeing in range(hashes):
        below += math.comb(hashes, agreeing) * threshold**agreeing * (1 - threshold) ** (hashes - agreeing)
        if below > _PREFILTER_LOSS:
            return agreeing
    return hashes


def shared_buckets(keys: np.ndarray) -> Ragged:
    """Group the positions of the keys that occur more than once, with one row per key."""
    first = first_equal(keys)
    members = np.flatnonzero(repeated(first))
    members = members[np.argsort(first[members], kind="stable")]
    return Ragged(members, np.append(np.flatnonzero(first[members] == members), len(members)))


@kernel
def _leaders(offsets: np.ndarray, sketch: np.ndarray, least: int) -> np.ndarray:
    leader = np.arange(len(sketch))
    for bucket in range(len(offsets) - 1):
        first, last = offsets[bucket], offsets[bucket + 1]
        if last - first > _CROWDED:
            leader[first:last] = first
            continue
        for later in range(first + 1, last):
            for earlier in range(first, later):
                if leader[later] == leader[earlier]:
                    continue
                agreeing = 0
                for slot in range(sketch.shape[1]):
                    agreeing += sketch[later, slot] == sketch[earlier, slot]
                if agreeing >= least:
                    old, new = leader[later], leader[earlier]
                    for member in range(first, later + 1):
                        if leader[member] == old:
                            leader[member] = new
    return leader


def candidate_pairs(buckets: Ragged, sketch: np.ndarray, least: int) -> np.ndarray:
    """Return enough pairs to connect the members of each LSH bucket that may be similar.

    `sketch` has a row per member. Two members may be similar if their sketches agree in `least` values.
    """
    leader = _leaders(buckets.offsets, read_only(sketch), least)
    followers = np.flatnonzero(leader != np.arange(len(leader)))
    return np.stack([buckets.values[leader[followers]], buckets.values[followers]], axis=1).astype(np.int32)
