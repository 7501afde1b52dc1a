"""Completes a staged release around its token files, and verifies it."""

import json
import shutil
from pathlib import Path

from corpus_assets import __version__
from corpus_assets.execution.runner import Task, call
from corpus_assets.formats import release
from corpus_assets.formats.provenance import TOKENIZER_SAMPLE, write_table
from corpus_assets.formats.release import Json, checksum_lines, json_bytes
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.continuity import changes_since, frozen_files
from corpus_assets.pipeline.releasing.binaries import PlannedOutput
from corpus_assets.pipeline.releasing.staging import Staging
from corpus_assets.stages.describe.card import recipe_text, render_card
from corpus_assets.stages.describe.documents import write_documents, write_removed
from corpus_assets.stages.describe.kinship import write_families, write_heldouts
from corpus_assets.stages.describe.outputs import describe_output, write_order, write_own_manifest
from corpus_assets.stages.describe.report import render_report
from corpus_assets.stages.describe.statistics import example_pairs
from corpus_assets.stages.reasons import Reason, reason_names
from corpus_assets.stages.verify.verification import verify
from corpus_assets.stages.write.packing import packed_entry
from corpus_assets.store.files import files_under, flush_to_disk, sha256_of
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.tokenizing.vocabulary import Vocabulary

_EXPECTED_LOSSES = ("over_budget",)


def split_plan(build: Build) -> Json:
    """Quotas against results. Frozen heldouts keep the plan that chose them."""
    previous, split = build.continuation.previous, build.recipe.split
    if previous and build.continuation.same_split:
        return dict(json.loads((previous.folder / release.SPLIT_PLAN).read_bytes()))
    return {"seed": split and build.recipe.split_seed, "quotas": build.selection.info["plan"] or []}


def warnings_of(build: Build, counts: Json) -> list[str]:
    found = []
    for source in counts["sources"]:
        lost = {reason: count for reason, count in source["removed"].items() if reason not in _EXPECTED_LOSSES}
        if 2 * sum(lost.values()) > source["records"]:
            causes = ", ".join(f"{count:,} {reason}" for reason, count in lost.items())
            found.append(f"source {source['name']} lost most of its {source['records']:,} records: {causes}")
    found += [
        f"{row['split']} has {row['tokens']:,} of the {row['quota']:,} tokens wanted from {row['source']}: "
        f"{row['shortfall']}"
        for row in split_plan(build)["quotas"]
        if "shortfall" in row
    ]
    if build.previous and not build.continuation.same_split and len(counts["splits"]) > 1:
        found.append("the corpus was re-split, so models trained on earlier releases may have seen the new heldouts")
    if build.previous and not build.recipe.split and len(build.previous.manifest["counts"]["splits"]) > 1:
        found.append(f"the recipe has no split, so the heldouts of release {build.previous.id} are now in train")
    recipe = build.recipe
    tokens = [source.name for source in recipe.sources if source.pretokenized]
    if 0 < len(tokens) < len(recipe.sources) and (recipe.screen or recipe.dedup.exact or recipe.dedup.near):
        found.append(f"{', '.join(tokens)} came as tokens, which are not screened or compared with text sources")
    return found


def assemble(build: Build, outputs: list[PlannedOutput], staging: Staging, identity: Json, counts: Json) -> Json:
    """Returns the verification's results. Only a release that passes gets its SHA256SUMS."""
    folder, checksums = staging.release, dict[str, str]()
    written = [
        (j % build.recipe.partitions, staging.checksums(part)) for one in outputs for j, part in enumerate(one.parts)
    ]
    build.require("token_binaries", (key for key, own in written if not own))
    for _, own in written:
        checksums |= own or {}
    for leftover in set(files_under(folder)) - set(checksums):
        (folder / leftover).unlink()

    manifest = _manifest(build, outputs, identity, counts)
    _write_provenance(build, outputs, folder, manifest)
    for output in manifest["outputs"]:
        write_own_manifest(folder, output, manifest, checksums)
    (folder / release.MANIFEST).write_bytes(json_bytes(manifest))
    (folder / "recipe.yaml").write_bytes(recipe_text(manifest["settings"]).encode())
    (folder / "README.md").write_bytes(render_card(folder, manifest, build.recipe).encode())
    _add_checksums(folder, checksums)

    verification = verify(build.context, folder, checksums)
    if verification["passed"]:
        pairs = example_pairs(build.corpus, build.fates) if build.recipe.report.removed_text else []
        (folder / release.VERIFICATION).write_bytes(json_bytes(verification))
        (folder / release.REPORT).write_bytes(render_report(manifest, verification, pairs).encode())
        _add_checksums(folder, checksums)
        (folder / release.CHECKSUMS).write_bytes(checksum_lines(checksums))
        flush_to_disk(folder / release.CHECKSUMS)
    return verification


def _add_checksums(folder: Path, checksums: dict[str, str]) -> None:
    for name in set(files_under(folder)) - set(checksums):
        flush_to_disk(folder / name)
        checksums[name] = sha256_of(folder / name)


def _manifest(build: Build, outputs: list[PlannedOutput], identity: Json, counts: Json) -> Json:
    data, corpus, checksums = build.tokenized, build.corpus, build.checksums
    edits: dict[str, int] = {}
    for block in corpus.blocks:
        for name, count in block.text.info.get("edits", {}).items():
            edits[name] = edits.get(name, 0) + count
    inputs = [
        {"source": corpus.source_names[rows.code], "file": file.name, "key": file.lasting_name, "size": file.size}
        | {"checksum": checksums.known(file), "revision": file.revision, "records": rows.count}
        | ({"index_checksum": checksums.known(file.index)} if file.index else {})
        for rows in corpus.files
        for file in [rows.file]
    ]
    screens = [
        summary | {"files": [file.name for file in files], "checksums": list(map(checksums.known, files))}
        for summary, (_, files) in zip(
            build.marker.screen.info["screens"] if build.marker.screen else [], build.inputs.screens, strict=True
        )
    ]
    kept_frozen = data.fates.mapped("reason")[: corpus.frozen] == Reason.KEPT
    settings = build.recipe.settings()
    manifest = {"format_version": release.FORMAT_VERSION, "built_with": f"corpus-assets {__version__}"} | identity
    manifest |= {
        "name": build.recipe.name,
        "recipe_hash": fingerprint(settings),
        "settings": settings,
        "ingredients": build.inputs.ingredients,
        "frozen_settings": build.continuation.settings,
        "counts": counts,
        "warnings": build.source_warnings + warnings_of(build, counts),
        "edits": dict(sorted(edits.items())),
        "substring_bytes_cut": sum(text.info.get("cut", {}).get("bytes", 0) for text in data.texts),
        "max_documents": {source.name: source.max_documents for source in build.recipe.sources if source.max_documents},
        "carried": int((kept_frozen & (data.fates.load("record") < 0)).sum()),
        "tokenizer": data.tokenizer and data.tokenizer.info,
        "all_encoded_here": not any(block.pretokenized for block in corpus.blocks),
        "largest_id": data.largest_id,
        "framing": data.framing.describe(),
        "screens": screens,
        "outputs": [describe_output(one.settings, one.dtype, one.parts, one.order) for one in outputs],
        "inputs": inputs,
    }
    continuation = build.continuation
    return manifest | {
        "changes": changes_since(continuation, manifest),
        "frozen_files": frozen_files(continuation, manifest),
    }


def _write_provenance(build: Build, outputs: list[PlannedOutput], folder: Path, manifest: Json) -> None:
    data, heldouts = build.tokenized, build.continuation.heldouts
    common = (folder, data, build.selection, reason_names(build.recipe))
    screen_files = [name for screen in manifest["screens"] for name in screen["files"]]
    (folder / "provenance").mkdir(exist_ok=True)
    tasks: list[Task] = [
        (write_documents, *common, heldouts),
        (shutil.copyfile, heldouts, folder / release.HELDOUTS) if heldouts else (write_heldouts, *common),
        (write_removed, *common, build.marker.screen, screen_files),
        (write_families, *common, heldouts),
    ]
    for output, described in zip(outputs, manifest["outputs"], strict=True):
        if "order" in described:
            packed = output.settings.pack and packed_entry(build.context, output.order, output.settings.pack)
            tasks.append((write_order, folder, described, output.order, packed))
    build.context.run("Writing provenance", call, tasks)
    (folder / release.SPLIT_PLAN).write_bytes(json_bytes(split_plan(build)))
    if tokenizer := data.tokenizer:
        Vocabulary.read(tokenizer.path).write(folder / "tokenizer")
        if tokenizer.has("uid"):
            write_table(
                folder, release.TOKENIZER_SAMPLE, [{name: tokenizer.load(name) for name in TOKENIZER_SAMPLE.names}]
            )
    if trash := build.rules.trash_tokenizer:
        Vocabulary.read(trash.path).write(folder / release.TRASH_TOKENIZER)
