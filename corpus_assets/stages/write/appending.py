"""Decides, under `append`, which documents stay in the files that the previous release has them in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.kernels.keys import sum_by
from corpus_assets.outputs.parts import file_number
from corpus_assets.release.manifest import PartEntry

Members = tuple[dict[str, Any], np.ndarray]  # a group's fields apart from its extent, and its documents in order


class EarlierPart(NamedTuple):
    """A file of the previous release."""

    entry: PartEntry
    documents: np.ndarray  # the number that each of its documents has now, or -1 if it is gone or has other tokens


class EarlierOutput(NamedTuple):
    """An output of the previous release whose files are written as those of the new one are."""

    key: str
    read_parts: Callable[[], list[EarlierPart]]


def continued_shards(parts: list[EarlierPart], copies: np.ndarray) -> list[Members]:
    """Return the earlier train shards with the documents that stay, and subtract those from each document's `copies`.

    A document that has fewer copies than before leaves all its shards. If that leaves no shard whole, keeping them
    would save nothing, so none is returned.
    """
    train = [part for part in parts if part.entry.split == "train"]
    listed = np.concatenate([np.empty(0, np.int32), *(part.documents for part in train)])
    before = sum_by(listed, None, len(copies) + 1)[:-1]  # the extra place counts the documents that are gone
    stays, shards = np.append(before <= copies, False), list[Members]()
    for entry, documents in train:
        if len(left := documents[stays[documents]]):
            unchanged = len(left) == len(documents)
            history = {"generation": entry.generation, "trimmed": entry.trimmed or not unchanged}
            shards.append(({"split": "train", "earlier_file": entry.file, "unchanged": unchanged, **history}, left))
    if not any(group["unchanged"] for group, _ in shards):
        return []
    np.subtract(copies, before, out=copies, where=stays[:-1], casting="unsafe")
    return shards


def shards_to_add(shards: int, copies: np.ndarray, lengths: np.ndarray, kept: list[Members]) -> int:
    """Return how many shards the `copies` that are left need, if a build without `append` makes `shards`.

    None is larger than one of those, and a document's copies lie as far apart as they would there.
    """
    added = int(np.multiply(copies, lengths, dtype=np.int64).sum())
    total = added + sum(int(lengths[documents].sum(dtype=np.int64)) for _, documents in kept)
    return min(max(-(-added * shards // total), int(copies.max())), shards, int(copies.sum(dtype=np.int64)))


def added_shards(parts: list[EarlierPart], dealt: list[np.ndarray]) -> list[Members]:
    """Name new train shards, as the generation that follows those of the earlier `parts`."""
    train = [part.entry for part in parts if part.entry.split == "train"]
    first = max(file_number(entry.file) for entry in train) + 1
    group = {"split": "train", "generation": max(entry.generation for entry in train) + 1}
    return [(group | {"numbering": (number, first + len(dealt))}, shard) for number, shard in enumerate(dealt, first)]


def compared_heldouts(parts: list[EarlierPart], members: Members) -> Members:
    """Mark a heldout group as unchanged if the earlier `parts` have just its documents, in the same order."""
    group, documents = members
    place = group["split"], group.get("source")
    before = [part.documents for part in parts if (part.entry.split, part.entry.source) == place]
    return group | {"unchanged": bool(before) and np.array_equal(np.concatenate(before), documents)}, documents
