"""Lists the checks that each read one file of an output."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xxhash

from corpus_assets.outputs.parts import by_part
from corpus_assets.outputs.protocol import Output, TextOutput
from corpus_assets.outputs.registry import outputs_of
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
    PartEntry,
)
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.runner import Task
from corpus_assets.stages.verify.loss_masks import check_masks
from corpus_assets.stages.verify.text_files import check_text_part
from corpus_assets.stages.verify.token_files import TokenRules, check_part


def tasks_by_part(
    folder: Path, manifest: Manifest, checksums: dict[str, str], with_layouts: bool
) -> Iterator[tuple[str, str, Task]]:
    """Yield each task that checks one part, after the part's file and a fingerprint of what the task reads.

    Only `with_layouts` does that cover the uids and lengths that a format keeps in the provenance.
    """
    barred = manifest.tokenizer.control_ids if manifest.tokenizer and manifest.all_encoded_here else []
    rules = TokenRules(manifest.framing, manifest.largest_id, barred)
    sources, files_of = [source.name for source in manifest.counts.sources], by_part(checksums)
    for format, output in outputs_of(manifest):
        brief = output.model_copy(update={"parts": []})  # so that a task does not carry every other part
        checks: list[Task] = [(check_part, folder, rules)] + ([(check_masks, folder)] if output.loss_masks else [])
        if isinstance(format, TextOutput):
            checks = [(check_text_part, folder, sources, manifest.unit)]
        judged_by = fingerprint(manifest.built_with, vars(rules), format, brief)
        for part, check in itertools.product(output.parts, checks):
            content = part.file, part.split, part.rows, part.tokens, files_of(part.file)
            layout = with_layouts and format.arrangement.append and _layout_hash(folder, format, output, part)
            yield part.file, fingerprint(check[0].__name__, judged_by, content, layout), (*check, format, brief, part)


def _layout_hash(folder: Path, format: Output, output: OutputEntry, part: PartEntry) -> str | None:
    if format.uids_beside_parts:
        return None
    layout = format.read_layout(folder, output, format.stream_of(output, part))
    first = int(np.searchsorted(layout.offsets, part.offset))
    columns = layout.uids[first : first + part.rows], layout.offsets[first : first + part.rows + 1] - part.offset
    return xxhash.xxh3_128_hexdigest(np.concatenate(columns).data)
