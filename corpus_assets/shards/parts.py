"""Plans an output's token files. A part is one file with its sidecars, and is written by one task."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from corpus_assets.outputs.settings import Output, Pack
from corpus_assets.release.manifest import PartEntry
from corpus_assets.shards.order import Group, Order
from corpus_assets.shards.packed_rows import row_counts


@dataclass(frozen=True)
class Part:
    file: str
    split: str
    start: int  # of its tokens in the stream
    stop: int
    offset: int  # of its first token among those of its split
    first: int = 0  # of its documents or rows in the stream, where it holds whole ones
    last: int = 0
    source: str | None = None

    def describe(self) -> PartEntry:
        """What the manifest says of the part."""
        tokens, rows = self.stop - self.start, self.last - self.first
        return PartEntry(
            file=self.file, split=self.split, offset=self.offset, tokens=tokens, source=self.source, rows=rows
        )


def plan_parts(name: str, output: Output, order: Order) -> list[Part]:
    """Train comes first, so that train shard j is part j."""
    groups = _packed_groups(order, output.pack) if output.pack else order.info.groups
    split_starts = {group.split: group.start for group in reversed(groups)}
    parts = []
    for number, group in enumerate(groups):
        split = group.split
        for file, start, stop, first, last in _files(name, output, order, group, number):
            place = str(PurePosixPath(output.folder, file))
            parts.append(Part(place, split, start, stop, start - split_starts[split], first, last, group.source))
    return parts


def _packed_groups(order: Order, pack: Pack) -> list[Group]:
    groups, first = [], 0
    for group, _, rows in row_counts(order, pack):
        last = first + rows
        groups.append(
            Group(split=group.split, first=first, last=last, start=first * pack.length, stop=last * pack.length)
        )
        first = last
    return groups


def _files(
    name: str, output: Output, order: Order, group: Group, number: int
) -> Iterator[tuple[str, int, int, int, int]]:
    """Each file's name, its range of tokens, and its range of documents or rows."""
    split, start, stop, first, last = group.split, group.start, group.stop, group.first, group.last
    short = "val" if split == "validation" else split
    if output.format == "parquet":
        rows = np.append(np.arange(first, last, output.rows_per_shard), last)
        tokens = rows * output.pack.length if output.pack else order.offsets[rows]
        edges = zip(tokens.tolist(), rows.tolist(), strict=True)
        for shard, ((start, first), (stop, last)) in enumerate(itertools.pairwise(edges)):
            yield f"{split}-{shard:06d}.parquet", start, stop, first, last
    elif output.format == "llmc":
        size = output.tokens_per_shard
        for shard, low in enumerate(range(start, stop, size), int(split == "train")):  # llm.c's shard 0 is val
            yield f"{name}_{short}_{shard:06d}.bin", low, min(low + size, stop), 0, 0
    else:
        stem = f"train-{number:05d}-of-{output.shards:05d}" if split == "train" else group.source or split
        files = {"megatron": f"{split}/{stem}.bin", "nanotron": f"{split}/{stem}.ds", "flat": f"{short}.bin"}
        yield files[output.format], start, stop, first, last
