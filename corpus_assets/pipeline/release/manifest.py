"""Makes a release's manifest, with how it differs from the release that it continues."""

from collections import Counter

from corpus_assets.heldouts.changes import carried_heldouts, contaminated_heldouts, excluded_heldouts
from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_files import frozen_checksums
from corpus_assets.kernels.unicode import UNICODE_VERSION
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.binaries import PlannedOutput
from corpus_assets.pipeline.release.warnings import warnings_of
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import (
    Changes,
    CorpusStepEntry,
    Counts,
    Identity,
    InputEntry,
    Manifest,
    PilotEntry,
)
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.terminal_text import printable
from corpus_assets.stages.provenance.contamination import screen_entries
from corpus_assets.stages.provenance.languages import count_languages
from corpus_assets.stages.provenance.outputs import describe_output
from corpus_assets.version import __version__


def manifest_of(build: Build, outputs: list[PlannedOutput], identity: Identity, counts: Counts) -> Manifest:
    data, corpus, checksums = build.tokenized, build.corpus, build.raw.checksums
    edits, step_counts = Counter[str](), Counter[str]()
    for block in corpus.blocks:
        edits.update(block.text.info.edits)
        step_counts.update(block.text.info.counts)
    bytes_cut = {step.name: step.outcome.info.bytes_cut for step in build.deduplicated.steps}
    inputs = [
        InputEntry(
            source=corpus.source_names[rows.code],
            file=file.name,
            key=file.lasting_name,
            size=file.size,
            checksum=checksums.known(file),
            revision=file.revision,
            records=rows.count,
            index_checksum=checksums.known(file.index) if file.index else None,
        )
        for rows in corpus.records.files
        for file in [rows.file]
    ]
    index, screen_files = build.cleaner.signer.screen, build.inputs.screens
    screen_checksums = [list(map(checksums.known, files)) for _, files in screen_files]
    screens = screen_entries(data, index, screen_files, screen_checksums) if index else []
    settings = build.recipe.settings()
    manifest = Manifest(
        format_version=release.FORMAT_VERSION,
        built_with=f"corpus-assets {__version__}",
        unicode_version=UNICODE_VERSION,
        **identity.model_dump(),
        name=build.recipe.name,
        recipe_hash=fingerprint(settings),
        settings=settings,
        ingredients=build.inputs.ingredients | build.inputs.listed_ingredients,
        frozen_settings=build.continuation.settings,
        unit=build.recipe.unit,
        counts=counts,
        warnings=list(map(printable, build.cleaner.warnings + warnings_of(build, counts))),
        edits=dict(sorted(edits.items())),
        step_counts=dict(sorted(step_counts.items())),
        languages=count_languages(build.kept_columns),
        line_bytes_cut=bytes_cut.get("lines", 0),
        substring_bytes_cut=bytes_cut.get("substring", 0),
        classifiers=[entry for entry, _ in build.classifiers.released()],
        corpus_steps=[_step_entry(build, position) for position in range(len(build.recipe.corpus_steps))],
        max_documents={source.name: source.max_documents for source in build.recipe.sources if source.max_documents},
        carried=len(carried_heldouts(data.duplicates)),
        tokenizer=data.tokenizer.info if data.tokenizer else None,
        all_encoded_here=not any(block.pretokenized for block in corpus.blocks),
        largest_id=data.largest_id,
        framing=data.framing.describe(),
        loss_tokens=build.kept_columns.facts.loss_tokens(),
        screens=screens,
        mix=build.selection.info.mix,
        outputs=[
            describe_output(
                output.settings, output.phase, output.dtype, output.parts, output.order, output.fitted, data.masked
            )
            for output in outputs
        ],
        inputs=inputs,
        damaged_files=build.raw.damaged.entries(),
        contaminated_heldouts=contaminated_heldouts(data, build.heldouts),
        changes=None,
        pilot=_pilot_entry(build),
        frozen_files={},
    )
    for output, entry in zip(outputs, manifest.outputs, strict=True):
        manifest.warnings.extend(output.settings.warnings(entry, manifest))
    excluded = excluded_heldouts(data, build.heldouts)
    changes = _changes_since(build.continuation, manifest, excluded)
    frozen_files = frozen_checksums(build.continuation, manifest, excluded)
    return manifest.model_copy(update={"changes": changes, "frozen_files": frozen_files})


def _step_entry(build: Build, position: int) -> CorpusStepEntry:
    step, step_pass = build.recipe.corpus_steps[position], build.step_pass(position)
    return CorpusStepEntry(
        name=step.name,
        reason=step.reason,
        min_similarity=step_pass.min_similarity,
        decision=step_pass.lasting.key if step_pass.lasting and step_pass.lasting.is_made else None,
        **step_pass.outcome.info.model_dump(),
    )


def _pilot_entry(build: Build) -> PilotEntry | None:
    if not build.recipe.pilot:
        return None
    places = {}
    for source in build.inputs.sources:
        spans = [span for piece in build.raw.pieces if piece.code == source.code for span in piece.spans]
        if source.unseen or sum(span.size for span in spans) < sum(file.size for file in source.files):
            places[source.settings.name] = len(spans)
    return PilotEntry(share=build.recipe.pilot.share, places=places)


def _changes_since(continuation: Continuation, manifest: Manifest, excluded: int) -> Changes | None:
    if not continuation.previous:
        return None
    old = continuation.previous.manifest
    before, now = ({(entry.source, entry.key): entry for entry in side.inputs} for side in (old, manifest))
    return Changes(
        files_added=[now[key].file for key in now if key not in before],
        files_changed=[now[key].file for key in now if key in before and not now[key].same_content(before[key])],
        files_removed=[before[key].file for key in before if key not in now],
        settings=[
            key for key in old.settings | manifest.settings if old.settings.get(key) != manifest.settings.get(key)
        ],
        previous_train_tokens=old.counts.splits["train"].tokens,
        same_tokenizer=(old.tokenizer and old.tokenizer.sha256) == (manifest.tokenizer and manifest.tokenizer.sha256),
        same_unit=old.unit == manifest.unit,
        same_heldouts=bool(continuation.heldouts),
        heldouts_excluded=excluded,
    )
