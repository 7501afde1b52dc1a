"""The asset `raw_sources`."""

from typing import Any

import dagster as dg

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, file_list
from corpus_assets.defs.sources import input_assets
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.continuity import announce
from corpus_assets.pipeline.group_continuity import require_same_groups
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.runtime.fingerprint import fingerprint


@corpus_asset(
    reads=lambda recipe: [
        *(files.key for files in input_assets(recipe)),
        *(dg.AssetKey(source.asset) for source in recipe.sources if source.asset),
    ],
    settings=lambda recipe: [
        [source.name, source.files, source.release, source.max_documents] for source in recipe.sources
    ],
    partitioned=True,
)
def raw_sources(build: Build, keys: set[int]) -> Report:
    """Lists and checksums the input files, and cuts them into pieces that hash into the partitions."""
    OutputFolder(build.recipe).require_movable_link()
    announce(build.continuation, build.recipe, build.context.observer)
    build.inputs.list_sources()
    build.raw.checksum(keys)
    require_same_groups(build.continuation, build.inputs, build.raw.checksums)
    rows: dict[int, list[dict[str, Any]]] = {key: [] for key in keys}
    for piece in build.raw.pieces_in(keys):
        rows[build.raw.partition(piece)] += [
            {"source": piece.source.name, "file": span.file.name, "from byte": span.start, "bytes": span.size}
            for span in piece.spans
        ]
    files = [file for source in build.inputs.sources for file in source.files]
    totals = {"files": len(files), "bytes": sum(file.size for file in files)}
    return Report(fingerprint(build.raw.contents), totals, {key: file_list(own, "bytes") for key, own in rows.items()})
