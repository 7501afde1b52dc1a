"""The asset `raw_sources`."""

from typing import Any

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, file_list
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.runtime.fingerprint import fingerprint


@corpus_asset(stages.raw_sources)
def raw_sources(build: Build, keys: set[int]) -> Report:
    """Lists and checksums the input files, and cuts them into pieces that hash into the partitions."""
    build.run(stages.raw_sources, keys)
    rows: dict[int, list[dict[str, Any]]] = {key: [] for key in keys}
    for piece in build.raw.pieces_in(keys):
        rows[build.raw.partition(piece)] += [
            {"source": piece.source.name, "file": span.file.name, "from byte": span.start, "bytes": span.size}
            for span in piece.spans
        ]
    files = [file for source in build.inputs.sources for file in source.files]
    totals = {"files": len(files), "bytes": sum(file.size for file in files)}
    by_partition = {key: file_list(partition_rows, "bytes") for key, partition_rows in rows.items()}
    return Report(fingerprint(build.raw.contents), totals, by_partition)
