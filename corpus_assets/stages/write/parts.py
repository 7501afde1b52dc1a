"""Plans an output's token files. A part is one file with its sidecars, and is written by one task."""

from dataclasses import replace
from pathlib import PurePosixPath

from corpus_assets.outputs.parts import Group, Part
from corpus_assets.outputs.protocol import Output
from corpus_assets.outputs.settings import Pack
from corpus_assets.stages.write.fitted_rows import FittedRows
from corpus_assets.stages.write.order import Order
from corpus_assets.stages.write.packed_rows import row_counts


def plan_parts(name: str, output: Output, order: Order | FittedRows) -> list[Part]:
    """List the output's parts, with paths inside the release. Train comes first, so that train shard j is part j."""
    pack = output.arrangement.pack
    groups = _packed_groups(order, pack) if pack else order.info.groups
    split_starts = {group.split: group.start for group in reversed(groups)}
    parts = []
    for number, group in enumerate(groups):
        history = group.model_dump(include={"generation", "trimmed", "unchanged"})
        if group.earlier_file:
            planned = [group.as_part(group.earlier_file)]
        else:
            in_folder = output.plan(name, group, number, order.offsets)
            planned = [replace(part, file=str(PurePosixPath(output.folder, part.file))) for part in in_folder]
        parts += [replace(part, offset=part.start - split_starts[part.split], **history) for part in planned]
    return parts


def _packed_groups(order: Order | FittedRows, pack: Pack) -> list[Group]:
    """Return each split's range of packed rows and of tokens, after `max_rows`."""
    groups, first = [], 0
    for group, _, rows in row_counts(order, pack):
        last = first + rows
        groups.append(
            Group(split=group.split, first=first, last=last, start=first * pack.length, stop=last * pack.length)
        )
        first = last
    return groups
