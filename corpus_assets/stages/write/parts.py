"""Plans an output's token files. A part is one file with its sidecars, and is written by one task."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from corpus_assets.recipe.outputs import Output
from corpus_assets.stages.write.packing import row_counts
from corpus_assets.store.cache import Entry

_SHORT_NAMES = {"validation": "val"}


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

    def describe(self) -> dict[str, Any]:
        """What the manifest says of the part."""
        known = {"source": self.source, "rows": self.last - self.first}
        return {"file": self.file, "split": self.split, "offset": self.offset, "tokens": self.stop - self.start} | {
            key: value for key, value in known.items() if value
        }


def plan_parts(name: str, output: Output, order: Entry) -> list[Part]:
    """Train comes first, so that train shard j is part j."""
    groups = order.info["groups"]
    if output.pack:
        groups, first, length = [], 0, output.pack.length
        for group, _, rows in row_counts(order, output.pack):
            last = first + rows
            groups.append(group | {"first": first, "last": last, "start": first * length, "stop": last * length})
            first = last
    split_starts = {group["split"]: group["start"] for group in reversed(groups)}
    parts = []
    files: list[tuple[Any, ...]]
    for number, group in enumerate(groups):
        split, start, stop, first, last = (group[key] for key in ("split", "start", "stop", "first", "last"))
        short = _SHORT_NAMES.get(split, split)
        if output.format == "parquet":
            offsets, length = order.mapped("offsets"), output.pack.length if output.pack else 0
            cuts = [(low, min(low + output.rows_per_shard, last)) for low in range(first, last, output.rows_per_shard)]
            files = [
                (
                    f"{split}-{shard:06d}.parquet",
                    *(row * length if length else int(offsets[row]) for row in rows),
                    *rows,
                )
                for shard, rows in enumerate(cuts)
            ]
        elif output.format == "llmc":
            starts = range(start, stop, output.tokens_per_shard)
            files = [
                (f"{name}_{short}_{shard:06d}.bin", low, min(low + output.tokens_per_shard, stop), 0, 0)
                for shard, low in enumerate(starts, int(split == "train"))  # llm.c's shard 0 is val
            ]
        else:
            stem = f"train-{number:05d}-of-{output.shards:05d}" if split == "train" else group.get("source", split)
            file = {"megatron": f"{split}/{stem}.bin", "nanotron": f"{split}/{stem}.ds", "flat": f"{short}.bin"}
            files = [(file[output.format], start, stop, first, last)]
        for path, low, high, first, last in files:
            place = str(PurePosixPath(output.folder, path))
            parts.append(Part(place, split, low, high, low - split_starts[split], first, last, group.get("source")))
    return parts
