"""What goes with an output's token files: its entry in the manifest, and its own small manifests and order files."""

from pathlib import Path

import numpy as np

from corpus_assets.outputs.settings import Output
from corpus_assets.release.folder import own_manifest
from corpus_assets.release.layout import FORMAT_VERSION, Json, json_bytes
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
)
from corpus_assets.shards.order import Order
from corpus_assets.shards.packed_rows import RowOrder, row_counts
from corpus_assets.shards.parts import Part


def describe_output(output: Output, dtype: str, parts: list[Part], order: Order) -> OutputEntry:
    described: Json = {"format": output.format, "path": output.folder, "dtype": dtype}
    if output.format != "megatron":
        described["order"] = f"provenance/order/{output.folder}"
    if output.pack:
        splits = {
            group.split: {
                "rows": kept,
                "rows_cut": rows - kept,
                "remainder_tokens": group.stop - group.start - rows * output.pack.length,
            }
            for group, rows, kept in row_counts(order, output.pack)
        }
        described["pack"] = output.pack.model_dump() | {"splits": splits}
    if output.format == "parquet":
        described["rows_per_shard"] = output.rows_per_shard
    if output.gzip:
        described["gzip"] = True
    return OutputEntry(**described, parts=[part.describe() for part in parts])


def write_order(folder: Path, described: OutputEntry, order: Order, packed: RowOrder | None) -> None:
    """Per split, the documents' uids and token offsets in stream order; for packed rows, their place in the stream."""
    target = folder / str(described.order)
    target.mkdir(parents=True, exist_ok=True)
    for split in dict.fromkeys(group.split for group in order.info.groups):
        groups = [group for group in order.info.groups if group.split == split]
        first, last = groups[0].first, groups[-1].last
        np.save(target / f"{split}.ids.npy", order.uid[first:last])
        np.save(target / f"{split}.offsets.npy", order.offsets[first : last + 1] - groups[0].start)
        if packed and described.pack:
            rows = packed.row if split == "train" else np.arange(described.pack.splits[split].rows)
            np.save(target / f"{split}.rows.npy", rows)


def write_own_manifest(folder: Path, output: OutputEntry, manifest: Manifest, checksums: dict[str, str]) -> None:
    tokenizer = manifest.tokenizer
    common = {
        "format_version": FORMAT_VERSION,
        "dtype": output.dtype,
        "vocab_size": (tokenizer.largest_id if tokenizer else manifest.largest_id) + 1,
        "eos_id": next(iter(manifest.framing.after), None),
    }
    if output.format == "megatron":
        shards = [
            {
                "prefix": Path(part.file).stem,
                "documents": part.rows,
                "tokens": part.tokens,
                "sha256": checksums[part.file],
            }
            for part in output.parts_in("train")
        ]
        (folder / own_manifest(output)).write_bytes(json_bytes(common | {"shards": shards}))
    if output.format == "flat":
        splits = {
            Path(part.file).stem: {
                "file": Path(part.file).name,
                "documents": part.rows,
                "tokens": part.tokens,
            }
            for part in output.parts
        }
        (folder / own_manifest(output)).write_bytes(json_bytes(common | {"splits": splits}))
