"""Plans the files of all outputs, and writes those that belong to the given partitions."""

from dataclasses import dataclass, replace
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import Output, TextOutput, TokenOutput
from corpus_assets.outputs.registry import by_phase
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.append_messages import announce_appending
from corpus_assets.pipeline.release.earlier_outputs import EarlierOutputs
from corpus_assets.pipeline.release.kept_files import link_parts
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.pipeline.release.text_files import TextWriter, text_writer
from corpus_assets.release.layout import TRAIN
from corpus_assets.runtime.places import writing
from corpus_assets.stages.context import Context
from corpus_assets.stages.write.fitted_rows import FittedRows, fit_rows, sort_fragments
from corpus_assets.stages.write.order import Order, order_documents
from corpus_assets.stages.write.packed_rows import Boundaries, PlainBoundaries, RowOrder, packed_entry, sort_rows
from corpus_assets.stages.write.parts import plan_parts
from corpus_assets.stages.write.stream import sort_documents
from corpus_assets.stages.write.writer import Writer


@dataclass(frozen=True)
class PlannedOutput:
    """One output, or its share of one phase, with the order of its documents and the list of its files."""

    settings: Output
    phase: str | None
    dtype: str  # empty for a text output
    order: Order
    parts: list[Part]  # part j belongs to partition j mod `partitions`
    fitted: FittedRows | None = None  # under best-fit packing
    obstacle: str | None = None  # why `append` can keep no file of the previous release

    def row_order(self, context: Context) -> RowOrder | None:
        """Return the entry that holds the order of the packed rows, or None if the output is not packed."""
        pack = self.settings.arrangement.pack
        return packed_entry(context, self.fitted or self.order, pack) if pack else None


def plan_outputs(build: Build) -> list[PlannedOutput]:
    """Order the documents for each of the recipe's outputs, and plan its files."""
    phases, has_heldouts = [phase.name for phase in build.recipe.phases], bool(build.selection.split.max() > TRAIN)
    previous, planned = build.continuation.previous, []
    earlier = EarlierOutputs(build, previous) if previous and build.recipe.appends else None
    for output, phase in by_phase(build.recipe.outputs, phases, has_heldouts):
        try:
            planned.append(_plan_output(build, output, phase, earlier))
        except CorpusError as error:
            raise type(error)(f"phase {phase}: {error}") if phase else error from None
    return planned


def _plan_output(build: Build, output: Output, phase: str | None, earlier: EarlierOutputs | None) -> PlannedOutput:
    context, pack = build.context_of("token_binaries"), output.arrangement.pack
    dtype = output.dtype_for(build.tokenized.largest_id) if isinstance(output, TokenOutput) else ""
    found = earlier.continued_by(output, dtype) if earlier and output.arrangement.append else None
    continued, obstacle = (None, found) if isinstance(found, str) else (found, None)
    order = order_documents(context, build.tokenized, build.selection, output.arrangement, phase, continued)
    fitted = fit_rows(context, order, pack.length) if pack and pack.best_fit else None
    parts = plan_parts(build.recipe.name, output, fitted or order)
    return PlannedOutput(output, phase, dtype, order, parts, fitted, obstacle)


def write_parts(build: Build, outputs: list[PlannedOutput], staging: StagedRelease, keys: set[int]) -> None:
    """Write the missing parts of the partitions `keys`, and clear the scratch space once all parts are written."""
    context, recipe = build.context_of("token_binaries"), build.recipe
    for output in outputs:
        due = [
            part
            for number, part in enumerate(output.parts)
            if number % recipe.partitions in keys and not staging.checksums(part)
        ]
        if output.settings.arrangement.append and 0 in keys:  # once in a backfill
            announce_appending(build, output.settings, output.parts, output.obstacle)
        link_parts(build, [part for part in due if part.unchanged], staging)
        if due := [part for part in due if not (part.unchanged and staging.checksums(part))]:
            writer = _writer(build, output, staging.release, due)
            label = f"Writing {output.settings.format} files"
            for number, checksums in context.as_done(label, _write_part, [(writer, part) for part in due]):
                staging.record(due[number], checksums)
    if all(staging.checksums(part) for output in outputs for part in output.parts):
        context.store.clear_scratch()


def _write_part(writer: Writer | TextWriter, part: Part) -> dict[str, str]:
    with writing(writer.folder) as folder:
        return replace(writer, folder=folder).write(part)


def _writer(build: Build, output: PlannedOutput, folder: Path, due: list[Part]) -> Writer | TextWriter:
    """Sort the output's content, unless that is done already, and return a writer for the parts that are `due`."""
    context, data, format = build.context_of("token_binaries"), build.tokenized, output.settings
    if isinstance(format, TextOutput):
        return text_writer(context, folder, format, build.kept_columns, output.order)
    assert isinstance(format, TokenOutput)
    # Other partitions' parts are sorted along with these, so that a backfill sorts once.
    needed = [part for part in output.parts if not part.unchanged or part in due]
    stream = sort_documents(context, data, build.selection, output.order, needed if needed != output.parts else [])
    boundaries: Boundaries | PlainBoundaries | None = None
    if pack := format.arrangement.pack:
        if output.fitted:
            stream = sort_fragments(context, output.fitted, stream, data.framing.eos or 0)
            boundaries = Boundaries(output.fitted, packed_entry(context, output.fitted, pack), pack.length)
        else:
            boundaries = PlainBoundaries(output.order, packed_entry(context, output.order, pack), pack)
        stream = sort_rows(context, data, output.fitted or output.order, stream, pack)
    hub_name = build.inputs.ingredients["tokenizer"]
    name = hub_name if isinstance(hub_name, str) else "tokenizer"
    return Writer(
        folder, format, output.dtype, stream, data.framing.eos, name, context.workers.count, boundaries, data.masked
    )
