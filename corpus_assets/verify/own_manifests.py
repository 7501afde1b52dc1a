"""Checks the small manifests that lie beside Megatron and flat files against the release's."""

import json
from pathlib import Path

from corpus_assets.release.folder import own_manifest
from corpus_assets.release.layout import OWN_MANIFESTS, Json
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
)
from corpus_assets.release.verification import Findings


def check_own_manifests(folder: Path, manifest: Manifest, checksums: dict[str, str]) -> Findings:
    findings = Findings()
    for output in manifest.outputs:
        if output.format in OWN_MANIFESTS:
            file = own_manifest(output)
            with findings.reading("structure", file):
                described = json.loads((folder / file).read_bytes())
                agrees = described["dtype"] == output.dtype and _lists_the_parts(described, output, checksums)
                findings.expect(agrees, "structure", file, "it does not describe the token files beside it")
    return findings


def _lists_the_parts(described: Json, output: OutputEntry, checksums: dict[str, str]) -> bool:
    if output.format == "flat":
        return [split["tokens"] for split in described["splits"].values()] == [part.tokens for part in output.parts]
    train = output.parts_in("train")
    stated = [(shard["prefix"], shard["tokens"], shard["sha256"]) for shard in described["shards"]]
    return stated == [(Path(part.file).stem, part.tokens, checksums.get(part.file)) for part in train]
