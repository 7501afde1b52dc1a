"""Builds an output's entry in the manifest, and writes its order files."""

from pathlib import Path

import numpy as np

from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import Output, TokenOutput
from corpus_assets.outputs.settings import Pack
from corpus_assets.release.manifest import (
    BestFit,
    OutputEntry,
    PackedSplit,
    PackEntry,
)
from corpus_assets.stages.write.fitted_rows import FittedRows
from corpus_assets.stages.write.order import Order
from corpus_assets.stages.write.packed_rows import RowOrder, row_counts


def describe_output(
    output: Output,
    phase: str | None,
    dtype: str,
    parts: list[Part],
    order: Order,
    fitted: FittedRows | None,
    masked: bool,
) -> OutputEntry:
    pack = output.arrangement.pack
    return OutputEntry(
        format=output.format,
        path=output.folder,
        phase=phase,
        dtype=dtype,
        order=None if output.uids_beside_parts else f"provenance/order/{output.folder}",
        pack=_describe_pack(pack, order, fitted) if pack else None,
        loss_masks=masked and isinstance(output, TokenOutput) and output.holds_masks,
        parts=[part.describe() for part in parts],
        **output.manifest_keys(),
    )


def _describe_pack(pack: Pack, order: Order, fitted: FittedRows | None) -> PackEntry:
    splits = {}
    for number, (group, rows, kept) in enumerate(row_counts(fitted or order, pack)):
        remainder = group.stop - group.start - rows * pack.length
        fit = _describe_fit(order, fitted, number) if fitted else None
        splits[group.split] = PackedSplit(rows=kept, rows_cut=rows - kept, remainder_tokens=remainder, best_fit=fit)
    return PackEntry(length=pack.length, order=pack.order, max_rows=pack.max_rows, splits=splits, method=pack.method)


def _describe_fit(order: Order, fitted: FittedRows, number: int) -> BestFit:
    documents, padded, cuts = order.info.groups[number], fitted.info.groups[number], fitted.info.cuts[number]
    return BestFit(
        documents=documents.last - documents.first,
        documents_cut=cuts.documents,
        documents_cut_by_plain_packing=cuts.plain,
        padding_tokens=(padded.stop - padded.start) - (documents.stop - documents.start),
    )


def write_order(
    folder: Path, described: OutputEntry, order: Order, packed: RowOrder | None, fitted: FittedRows | None
) -> None:
    """Write each split's uids and token offsets in stream order and, if packed, each row's place in the stream.

    With best-fit packing, the rows are those of the padded stream, and each fragment's position in both the plain and
    the padded stream is written too.
    """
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
        if fitted:
            (padded,) = (group for group in fitted.info.groups if group.split == split)
            fragments = slice(padded.first, padded.last)
            starts, padded_starts = fitted.start[fragments] - groups[0].start, fitted.offsets[fragments] - padded.start
            columns = [starts, padded_starts, fitted.length[fragments]]
            np.save(target / f"{split}.fragments.npy", np.stack(columns))
