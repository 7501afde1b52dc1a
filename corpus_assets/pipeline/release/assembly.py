"""Adds the provenance, manifest and card to a staged release's output files, and verifies the release."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from corpus_assets.heldouts.heldout_table import GROUP_ROWS, write_heldouts
from corpus_assets.heldouts.last_gate import excluded_tables
from corpus_assets.heldouts.takedowns import SIGNATURES_TABLE
from corpus_assets.heldouts.uncut_table import write_uncut_heldouts
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.partitions import require_partitions
from corpus_assets.pipeline.release.binaries import PlannedOutput
from corpus_assets.pipeline.release.manifest import manifest_of
from corpus_assets.pipeline.release.staged_release import StagedRelease
from corpus_assets.pipeline.release.warnings import split_plan
from corpus_assets.release import layout as release
from corpus_assets.release.layout import checksum_lines, json_bytes
from corpus_assets.release.manifest import (
    Counts,
    Identity,
    Manifest,
)
from corpus_assets.release.tables import TOKENIZER_SAMPLE, write_table
from corpus_assets.release.verification import Verification
from corpus_assets.runtime.files import files_under, flush_to_disk, sha256_of
from corpus_assets.runtime.places import delete, stored, writing
from corpus_assets.runtime.runner import Task
from corpus_assets.stages.provenance.card import recipe_text, render_card
from corpus_assets.stages.provenance.column_table import write_columns
from corpus_assets.stages.provenance.contamination import write_contamination
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.stages.provenance.document_rows import write_text_checksums
from corpus_assets.stages.provenance.document_tables import write_documents, write_removed
from corpus_assets.stages.provenance.examples import example_pairs
from corpus_assets.stages.provenance.family_tables import write_families
from corpus_assets.stages.provenance.mix_tables import write_phases, write_strata
from corpus_assets.stages.provenance.outputs import write_order
from corpus_assets.stages.provenance.report import render_report
from corpus_assets.stages.verify.earlier_checks import EarlierChecks
from corpus_assets.stages.verify.verification import verify


def facts_of(build: Build) -> DocumentFacts:
    return build.kept_columns.facts


def assemble(
    build: Build, outputs: list[PlannedOutput], staging: StagedRelease, identity: Identity, counts: Counts
) -> Verification:
    """Complete the staged release, verify it, and return the results. Only a release that passes gets SHA256SUMS."""
    folder, checksums = staging.release, dict[str, str]()
    written = [
        (number % build.recipe.partitions, staging.checksums(part))
        for output in outputs
        for number, part in enumerate(output.parts)
    ]
    require_partitions(build.recipe, "token_binaries", (key for key, part_checksums in written if not part_checksums))
    for _, part_checksums in written:
        checksums |= part_checksums or {}
    delete(folder / leftover for leftover in set(files_under(folder)) - set(checksums))

    manifest = manifest_of(build, outputs, identity, counts)
    checksums |= _write_provenance(build, outputs, folder, manifest)
    with writing(folder) as draft:
        _write_inherited(build, draft)
        for output, entry in zip(outputs, manifest.outputs, strict=True):
            for parent in {(draft / part.file).parent for part in entry.parts}:
                parent.mkdir(parents=True, exist_ok=True)
            output.settings.write_own_manifest(draft, entry, manifest, checksums)
        (draft / release.SPLIT_PLAN).parent.mkdir(exist_ok=True)
        (draft / release.SPLIT_PLAN).write_bytes(json_bytes(split_plan(build)))
        (draft / release.MANIFEST).write_bytes(json_bytes(manifest.as_json()))
        (draft / "recipe.yaml").write_bytes(recipe_text(manifest.settings).encode())
        (draft / "README.md").write_bytes(render_card(folder, manifest, build.recipe).encode())
    _add_checksums(folder, checksums)

    earlier = _earlier_checks(build, outputs, staging) if build.recipe.appends else None
    verification = verify(build.context, folder, checksums, earlier=earlier)
    if verification.passed:
        if earlier:
            earlier.save()
        pairs = example_pairs(build.corpus, build.duplicates) if build.recipe.report.removed_text else []
        (folder / release.VERIFICATION).write_bytes(json_bytes(verification.as_json()))
        (folder / release.REPORT).write_bytes(render_report(manifest, verification, pairs).encode())
        _add_checksums(folder, checksums)
        (folder / release.CHECKSUMS).write_bytes(checksum_lines(checksums))
        flush_to_disk(folder / release.CHECKSUMS)
    return verification


def _earlier_checks(build: Build, outputs: list[PlannedOutput], staging: StagedRelease) -> EarlierChecks:
    unchanged = [part for output in outputs for part in output.parts if part.unchanged]
    linked = {name for part in unchanged for name in staging.checksums(part) or ()}
    return EarlierChecks(build.recipe.work_folder / "checked-parts.json", linked)


def _add_checksums(folder: Path, checksums: dict[str, str]) -> None:
    """Flush each file of the folder that `checksums` lacks to disk, and add its checksum."""
    for name in set(files_under(folder)) - set(checksums):
        flush_to_disk(folder / name)
        checksums[name] = sha256_of(folder / name)


def _write_provenance(build: Build, outputs: list[PlannedOutput], folder: Path, manifest: Manifest) -> dict[str, str]:
    """Write the provenance tables on the workers. Return the checksums of those that they uploaded."""
    data, heldouts, previous = build.tokenized, build.heldouts, build.continuation.previous
    common = (folder, facts_of(build))
    screen_files = [name for screen in manifest.screens for name in screen.files]
    tasks: list[Task] = [
        (write_heldouts, *common, heldouts),  # first, since it often takes as long as all the others
        (write_documents, *common),
        (write_removed, *common, build.cleaner.signer.screen, screen_files),
        (write_families, *common, previous and previous.folder),
        (write_columns, folder, build.kept_columns),
    ]
    if heldouts.table or data.survivors.steps:
        tasks.append((write_uncut_heldouts, *common, heldouts))
    if screen := build.cleaner.signer.screen:
        tasks.append((write_contamination, folder, data, screen, manifest.screens))
    if build.recipe.mixes:
        tasks += [(write_phases, *common), (write_strata, *common)]
    if build.recipe.text_outputs:
        tasks.append((write_text_checksums, *common))
    for output, described in zip(outputs, manifest.outputs, strict=True):
        if described.order:
            packed = output.row_order(build.context_of("token_binaries"))
            tasks.append((write_order, folder, described, output.order, packed, output.fitted))
    results = build.context.run("Writing provenance", _write_into, tasks)
    return {name: checksum for uploaded in results for name, checksum in uploaded.items()}


def _write_into(write: Callable[..., None], folder: Path, *arguments: Any) -> dict[str, str]:
    with writing(folder) as draft:
        write(draft, *arguments)
        # The driver would otherwise download each table to take its checksum.
        return {name: sha256_of(draft / name) for name in files_under(draft)} if stored(folder) else {}


def _write_inherited(build: Build, folder: Path) -> None:
    """Write what a refresh inherits besides the heldouts: decisions, takedowns, tokenizers and classifiers."""
    data = build.tokenized
    for position in range(len(build.recipe.corpus_steps)):
        if lasting := build.step_pass(position).lasting:
            lasting.copy_to(folder)
    if build.inputs.exclusions:
        write_table(folder, release.EXCLUDED, excluded_tables(data.survivors))
        write_table(folder, release.EXCLUDED_SIGNATURES, data.duplicates.tables(SIGNATURES_TABLE), GROUP_ROWS)
    if tokenizer := data.tokenizer:
        tokenizer.vocabulary().write(folder / "tokenizer")
        if tokenizer.info.sample:
            write_table(
                folder, release.TOKENIZER_SAMPLE, [{name: tokenizer.mapped(name) for name in TOKENIZER_SAMPLE.names}]
            )
    if trash := build.cleaner.trash_tokenizer:
        trash.vocabulary().write(folder / release.TRASH_TOKENIZER)
    for entry, model in build.classifiers.released():
        (folder / entry.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model, folder / entry.file)
