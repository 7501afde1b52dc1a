"""The files of all outputs, and which partition owns each."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import Output, TextOutput, TokenOutput
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.pipeline.release.text_files import TextWriter, text_writer
from corpus_assets.shards.order import Order, order_documents
from corpus_assets.shards.packed_rows import sort_rows
from corpus_assets.shards.parts import plan_parts
from corpus_assets.shards.stream import sort_documents
from corpus_assets.shards.writer import Writer


@dataclass(frozen=True)
class PlannedOutput:
    settings: Output
    dtype: str  # empty for a text output
    order: Order
    parts: list[Part]  # part j belongs to partition j mod `partitions`


def plan_outputs(build: Build) -> list[PlannedOutput]:
    planned = []
    for output in build.recipe.outputs:
        order = order_documents(build.context, build.tokenized, build.selection, output.arrangement)
        dtype = output.dtype_for(build.tokenized.largest_id) if isinstance(output, TokenOutput) else ""
        planned.append(PlannedOutput(output, dtype, order, plan_parts(build.recipe.name, output, order)))
    return planned


def write_parts(build: Build, outputs: list[PlannedOutput], staging: StagedRelease, keys: set[int]) -> None:
    context, recipe = build.context, build.recipe
    for output in outputs:
        due = [
            part for j, part in enumerate(output.parts) if j % recipe.partitions in keys and not staging.checksums(part)
        ]
        if due:
            writer = _writer(build, output, staging.release)
            label = f"Writing {output.settings.format} files"
            for number, checksums in context.as_done(label, writer.write, [(part,) for part in due]):
                staging.record(due[number], checksums)
    if all(staging.checksums(part) for output in outputs for part in output.parts):
        context.store.clear_scratch()


def _writer(build: Build, output: PlannedOutput, folder: Path) -> Writer | TextWriter:
    """Sorts the output's content, unless that is done."""
    context, data, format = build.context, build.tokenized, output.settings
    if isinstance(format, TextOutput):
        return text_writer(context, folder, format, build.kept_columns, output.order)
    assert isinstance(format, TokenOutput)
    stream = sort_documents(context, data, build.selection, output.order)
    if pack := format.arrangement.pack:
        stream = sort_rows(context, data, output.order, stream, pack)
    hub_name = build.inputs.ingredients["tokenizer"]
    name = hub_name if isinstance(hub_name, str) else "tokenizer"
    return Writer(folder, format, output.dtype, stream, data.framing.eos, name, context.workers.count)
