"""The token files of all outputs, and which partition owns each."""

from dataclasses import dataclass

from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import TokenOutput
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.shards.order import Order, order_documents
from corpus_assets.shards.packed_rows import sort_rows
from corpus_assets.shards.parts import plan_parts
from corpus_assets.shards.stream import sort_documents
from corpus_assets.shards.writer import Writer


@dataclass(frozen=True)
class PlannedOutput:
    settings: TokenOutput
    dtype: str
    order: Order
    parts: list[Part]  # part j belongs to partition j mod `partitions`


def plan_outputs(build: Build) -> list[PlannedOutput]:
    planned = []
    for output in build.recipe.outputs:
        order = order_documents(build.context, build.tokenized, build.selection, output.arrangement)
        dtype = output.dtype_for(build.tokenized.largest_id)
        planned.append(PlannedOutput(output, dtype, order, plan_parts(build.recipe.name, output, order)))
    return planned


def write_parts(build: Build, outputs: list[PlannedOutput], staging: StagedRelease, keys: set[int]) -> None:
    context, data, recipe = build.context, build.tokenized, build.recipe
    for output in outputs:
        due = [
            part for j, part in enumerate(output.parts) if j % recipe.partitions in keys and not staging.checksums(part)
        ]
        if due:
            stream = sort_documents(context, data, build.selection, output.order)
            if pack := output.settings.arrangement.pack:
                stream = sort_rows(context, data, output.order, stream, pack)
            hub_name = build.inputs.ingredients["tokenizer"]
            name = hub_name if isinstance(hub_name, str) else "tokenizer"
            writer = Writer(
                staging.release, output.settings, output.dtype, stream, data.framing.eos, name, context.workers.count
            )
            label = f"Writing {output.settings.format} files"
            for number, checksums in context.as_done(label, writer.write, [(part,) for part in due]):
                staging.record(due[number], checksums)
    if all(staging.checksums(part) for output in outputs for part in output.parts):
        context.store.clear_scratch()
