"""The asset `token_binaries`."""

import numpy as np

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, file_list
from corpus_assets.defs.totals import total_note
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.outputs.parts import Part
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.release.layout import SMALL


@corpus_asset(stages.token_binaries)
@unless_released
def token_binaries(build: Build, keys: set[int]) -> Report:
    """Writes the files of the release's outputs, each partition its own shards."""
    candidate = build.run(stages.token_binaries, keys)
    step, unit = build.recipe.partitions, build.recipe.unit
    outputs, selection = candidate.outputs, build.selection
    first_output = outputs[: len(outputs) // len(build.recipe.outputs)]  # with phases, it is planned once for each
    by_partition = {}
    for key in keys:
        parts = [part.describe() for output in outputs for part in output.parts[key::step]]
        rows = [{"file": part.file, "rows": part.rows or None, unit: part.tokens} for part in parts]
        by_partition[key] = {
            **file_list(rows, unit),
            unit: sum(_tokens(output.parts[key::step]) for output in first_output),
        }
    values = {
        "documents": int(np.count_nonzero(selection.copies)),
        unit: sum(_tokens(output.parts) for output in first_output),
        **total_note(candidate.counts),
        "files": sum(len(output.parts) for output in outputs),
        "outputs": [
            {
                "format": output.settings.format,
                "path": output.settings.folder,
                "files": len(output.parts),
                unit: _tokens(output.parts),
            }
            for output in outputs
        ],
    }
    return Report(candidate.id, values, by_partition)


def _tokens(parts: list[Part]) -> int:
    """Count the tokens in one output's parts, leaving out validation-small, which repeats a part of validation."""
    return sum(part.tokens for part in parts if part.split != SMALL)
