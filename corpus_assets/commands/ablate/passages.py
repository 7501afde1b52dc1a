"""Cuts documents into passages and samples those, so that a few long documents cannot fill a small sample."""

from collections.abc import Callable, Iterable

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from

_SEARCHED_BYTES = 32  # after a cut, for a better place to make it


def cut_passages(texts: Ragged, most_bytes: int) -> Ragged:
    """Cut each text into equal passages of up to about `most_bytes`, before a space or else between two characters."""
    counts = -(-texts.lengths // most_bytes)
    rows = np.repeat(np.arange(len(texts)), counts)
    numbers = np.arange(len(rows)) - offsets_from(counts)[rows]
    starts = texts.offsets[rows] + texts.lengths[rows] * numbers // counts[rows]
    inner = numbers > 0
    following = texts.values[starts[inner, None] + np.arange(_SEARCHED_BYTES)]
    starts_character = following & 0xC0 != 0x80
    starts[inner] += np.argmax(2 * (following <= ord(" ")) + starts_character, axis=1)
    return Ragged(texts.values, np.append(starts, texts.offsets[-1]))


def first_bytes(passages: Ragged, size: float) -> Ragged:
    """Return the fewest leading passages that hold `size` bytes, or all of them."""
    return passages.slice(0, min(int(np.searchsorted(passages.offsets, size)), len(passages)))


def sample_passages(
    batches: Iterable[Ragged], most_bytes: int, size: float, priorities_of: Callable[[Ragged], np.ndarray]
) -> Ragged:
    """Return about `size` bytes of the texts' passages, by rising priority. Memory follows `size`, not the input."""
    held, priorities = [Ragged.from_texts([])], [np.empty(0)]
    limit, added = np.inf, 0
    for texts in batches:
        passages = cut_passages(texts, most_bytes)
        priority = priorities_of(passages)
        rows = np.flatnonzero(priority <= limit)
        held.append(passages.take(rows))
        priorities.append(priority[rows])
        added += len(held[-1].values)
        if added > 2 * size:
            lowest, lowest_priorities = _lowest(held, priorities, size)
            held, priorities, limit, added = [lowest], [lowest_priorities], lowest_priorities[-1], 0
    sample = _lowest(held, priorities, size)[0]
    # A document that a budget or packing has cut may end inside a character.
    return Ragged.from_texts([sample[row].tobytes().decode(errors="ignore") for row in range(len(sample))])


def _lowest(held: list[Ragged], priorities: list[np.ndarray], size: float) -> tuple[Ragged, np.ndarray]:
    joined = np.concatenate(priorities)
    order = np.argsort(joined, kind="stable")
    lowest = first_bytes(Ragged.joined(held).take(order), size)
    return lowest, joined[order[: len(lowest)]]
