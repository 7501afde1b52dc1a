"""Checks the small manifests that lie beside Megatron and flat files against the release's."""

import json
from pathlib import Path

from corpus_assets.release.layout import OWN_MANIFESTS, Json, own_manifest, parts_in
from corpus_assets.verify.checks import Findings


def check_own_manifests(folder: Path, manifest: Json, checksums: dict[str, str]) -> Findings:
    findings = Findings()
    for output in manifest["outputs"]:
        if output["format"] in OWN_MANIFESTS:
            file = own_manifest(output)
            with findings.reading("structure", file):
                described = json.loads((folder / file).read_bytes())
                agrees = described["dtype"] == output["dtype"] and _lists_the_parts(described, output, checksums)
                findings.expect(agrees, "structure", file, "it does not describe the token files beside it")
    return findings


def _lists_the_parts(described: Json, output: Json, checksums: dict[str, str]) -> bool:
    if output["format"] == "flat":
        return [split["tokens"] for split in described["splits"].values()] == [
            part["tokens"] for part in output["parts"]
        ]
    train = parts_in(output, "train")
    stated = [(shard["prefix"], shard["tokens"], shard["sha256"]) for shard in described["shards"]]
    return stated == [(Path(part["file"]).stem, part["tokens"], checksums.get(part["file"])) for part in train]
