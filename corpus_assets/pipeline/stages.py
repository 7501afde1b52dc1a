"""The stages of a build, each declared once: what it reads, its settings, its version and its function.

Dagster's dependencies and code versions, the names of results in the work folder, and a release's id all derive from
these declarations.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from corpus_assets.heldouts.continuity import announce
from corpus_assets.heldouts.finished_rows import finished_rows
from corpus_assets.heldouts.group_continuity import require_same_groups
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.classifiers import TRAINING_VERSION
from corpus_assets.pipeline.dedup_clusters import deduplicate
from corpus_assets.pipeline.document_tokens import encode_cleaned
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.partitions import HELDOUT_PARTITION
from corpus_assets.pipeline.preflight.checks import check_before_cleaning
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.release.ownership import claim_folders
from corpus_assets.pipeline.stage import ExampleFiles, Outside, Read, Stage, step_stage_names
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections import Dedup, Exclude
from corpus_assets.recipe.sources import READING_KEYS
from corpus_assets.recipe.where.conditions import WHERE_VERSION
from corpus_assets.stages.classifiers.declared import Classifier, classifiers_of
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Pass
from corpus_assets.stages.families.families import join_families
from corpus_assets.stages.families.released_ties import released_ties
from corpus_assets.stages.split.selection import select
from corpus_assets.stages.tokenize.mixed_sample import MixInputs
from corpus_assets.stages.tokenize.vocabularies import train_tokenizer
from corpus_assets.steps.registry import spell_step

_TEXT_PER_INPUT_BYTE = 3  # in compressed files


def stage(**declaration: Any) -> Callable[[Callable[..., Any]], Stage]:
    """Declare a stage with the fields of `Stage`. It takes its name from its function."""
    return lambda function: Stage(function.__name__, function, **declaration)


def _listing_settings(recipe: Recipe) -> list[str]:
    keys = ["sources.name", "sources.files", "sources.release", "sources.max_documents"]
    # A key changes every release's id, so this one is declared only where it is used.
    return [*keys, "sources.max_damaged_files"] if any(source.max_damaged_files for source in recipe.sources) else keys


@stage(version=1, reads=lambda _: [Outside.SOURCES], settings=_listing_settings, partitioned=True)
def raw_sources(context: Context, build: Build, partitions: set[int]) -> None:
    """List and checksum the input files."""
    claim_folders(build.recipe, context.observer)
    OutputFolder.of(build.recipe).require_movable_link()
    announce(build.continuation, build.recipe, context.observer)
    build.inputs.list_sources()
    if 0 in partitions:  # once in a backfill
        build.raw.damaged.try_again()
    build.raw.checksum(partitions)
    require_same_groups(build.continuation, build.recipe, build.inputs.sources, build.raw.checksums)


def classifier_stages(recipe: Recipe) -> list[Stage]:
    """Declare a stage for each classifier that the recipe trains. It reads those that its sample passes through."""
    stages: dict[str, Stage] = {}
    classifiers = classifiers_of(recipe)
    for number, classifier in enumerate(classifiers):
        earlier = [
            stages[other.name] for other in classifiers[:number] if other.positions.keys() & classifier.positions
        ]
        reads: list[Read] = [raw_sources, *earlier, Outside.SCREENS, ExampleFiles(classifier.name)]
        reads += [Outside.TOKENIZER] if recipe.uses_chat_template else []
        stages[classifier.name] = _classifier_stage(classifier, reads)
    return list(stages.values())


def _classifier_stage(classifier: Classifier, reads: list[Read]) -> Stage:
    def run(context: Context, build: Build, partitions: set[int]) -> None:
        build.cleaner.prepare()
        build.classifiers.complete(classifier, build.cleaner.signer.screen)

    keys = [*(f"sources.{key}" for key in READING_KEYS), "sources.steps", "steps", "screen", "seed"]
    return Stage(classifier.asset, run, TRAINING_VERSION, lambda _: reads, settings=lambda _: keys, by_content=True)


def _cleaning_reads(recipe: Recipe) -> list[Read]:
    """Return what cleaning reads. A tokenizer decides which ids are valid, how chats read, and what `trash` counts."""
    reads: list[Read] = [raw_sources, *classifier_stages(recipe), Outside.SCREENS]
    has_token_source = any(source.pretokenized for source in recipe.sources)
    if recipe.clean.needs_own_tokenizer or recipe.uses_chat_template or has_token_source:
        return [*reads, Outside.TOKENIZER]
    return reads


def _cleaning_settings(recipe: Recipe) -> list[str]:
    keys = [f"sources.{key}" for key in (*READING_KEYS, "steps", "where")]
    keys += ["steps", "clean", "where", "screen", "dedup.near", "tokenizer.special_tokens"]
    return [*keys, "tokenizer", "seed"] if recipe.clean.needs_own_tokenizer else keys


@stage(
    version=2,
    reads=_cleaning_reads,
    settings=_cleaning_settings,
    code=lambda recipe: [
        [source.model_extra, source.chat and source.chat.version, [step.version for step in recipe.steps_for(source)]]
        + ([WHERE_VERSION] if source.where or recipe.where else [])
        for source in recipe.sources
    ],
    partitioned=True,
)
def cleaned_text(context: Context, build: Build, partitions: set[int]) -> list[InputBlock]:
    """Read, clean, screen and sign the pieces of these partitions. Return the blocks that needed work."""
    pieces = build.raw.pieces_in(partitions)
    blocks = build.cleaner.blocks_of(pieces)
    saves_space = check_before_cleaning(build, pieces)
    with_heldouts, encode = HELDOUT_PARTITION in partitions, _encoding_at_once(build, blocks)
    due = build.cleaner.clean(blocks, with_heldouts, build.raw.suspect, saves_space, encode)
    while build.raw.leave_out_damaged():
        build.raw.checksum(partitions)  # `max_documents` now reaches further
        del build.cleaner  # its tokenizer for `trash` was trained on the pieces as they were
        blocks = build.cleaner.blocks_of(build.raw.pieces_in(partitions))
        due += build.cleaner.clean(blocks, with_heldouts, build.raw.suspect, saves_space, encode)
    return due


def _encoding_at_once(build: Build, blocks: list[InputBlock]) -> Callable[[InputBlock], None] | None:
    """Return what encodes a block as soon as it is cleaned, if `document_tokens` would have to read it from the disk.

    That needs a tokenizer that is given, and a text that no later stage changes.
    """
    tokenizer, context = build.space.tokenizer, build.context_of("document_tokens")
    size = _TEXT_PER_INPUT_BYTE * sum(block.piece.size for block in blocks if not block.ready())
    if not tokenizer or _changes_text(build.recipe) or size <= context.sizes.page_cache_bytes:
        return None
    return partial(
        encode_cleaned, context.store.detached(), tokenizer, build.space.markups.inputs, context.sizes.batch_bytes
    )


@stage(
    version=3,
    reads=lambda _: [cleaned_text, Outside.EXCLUSIONS],
    settings=lambda _: ["dedup", "families", "exclude"],
    code=lambda recipe: [step.version for step in recipe.dedup.cuts],
    used=lambda recipe: recipe.dedup != Dedup() or recipe.exclude != Exclude() or recipe.repositories,
)
def dedup_clusters(context: Context, build: Build, partitions: set[int]) -> None:
    """Find the duplicates, cut repeated lines and substrings, and join the files of repositories."""
    corpus, duplicates, previous = build.cleaned, build.duplicates_entry, build.continuation.previous
    if not duplicates.ready():
        require_same_groups(build.continuation, build.recipe, build.inputs.sources, build.raw.checksums)
        unchanged = None
        if previous:
            reread = build.inputs.read_differently(previous.manifest)
            unchanged = UnchangedFiles.of(previous, corpus.records, build.raw.checksums.known, reread)
        recall = build.cleaner.recall if build.recalls_records else None
        deduplicate(
            duplicates, context, corpus, build.heldouts, build.takedown, unchanged, recall, build.preferred_release
        )
    elif build.recalls_records:
        build.cleaner.recall(duplicates.recalled)
    _complete(build.dedup_passes)


def _complete(passes: Iterable[Pass]) -> None:
    for due in passes:
        if not due.ready():
            due.run()


def step_stages(recipe: Recipe) -> list[Stage]:
    """Declare a stage for each corpus step. Those up to the last that edits text run before tokenizing."""
    stages: list[Stage] = []
    for position, name in enumerate(step_stage_names(recipe)):
        reads = [stages[-1] if stages else dedup_clusters, cleaned_text]
        if position >= recipe.corpus_steps_before_tokenizing:
            reads.append(document_tokens)
        stages.append(_step_stage(name, position, reads))
    return stages


def _step_stage(name: str, position: int, reads: list[Stage]) -> Stage:
    def run(context: Context, build: Build, partitions: set[int]) -> None:
        if position == build.recipe.corpus_steps_before_tokenizing:
            _complete([build.counting_pass])
        _complete([build.step_pass(position)])

    def code(recipe: Recipe) -> list[Any]:
        return [spell_step(recipe.corpus_steps[position]), recipe.corpus_steps[position].version]

    return Stage(name, run, version=1, reads=lambda _: reads, settings=lambda _: [], code=code)


def _changes_text(recipe: Recipe) -> bool:
    """Tell whether the recipe cuts, joins or edits text."""
    joins = any(source.join or source.repositories for source in recipe.sources)
    return bool(joins or recipe.dedup.cuts or recipe.corpus_steps_before_tokenizing)


def _last_edit(recipe: Recipe) -> list[Stage]:
    """Return the stage of the last corpus step that edits text, if there is one."""
    return step_stages(recipe)[: recipe.corpus_steps_before_tokenizing][-1:]


@stage(
    version=1,
    reads=lambda recipe: [dedup_clusters, *_last_edit(recipe)],
    settings=lambda _: [],
    used=lambda recipe: _changes_text(recipe) and (recipe.split or recipe.exclude != Exclude()),
)
def protected_text(context: Context, build: Build, partitions: set[int]) -> None:
    """Remove what a cut, join or edit has turned into the text of a takedown or of a frozen heldout."""
    _complete([build.last_gate])


def _needs_families(recipe: Recipe) -> bool:
    return bool(recipe.split or recipe.trains_tokenizer)


@stage(
    version=2,
    reads=lambda _: [protected_text, dedup_clusters, cleaned_text],
    settings=lambda _: ["families"],
    code=_needs_families,
    used=_needs_families,
)
def source_families(context: Context, build: Build, partitions: set[int]) -> None:
    """Join groups into families of related documents."""
    if not build.families_entry.ready():
        ties = released_ties(context, build.edited, build.cleaner.signer) if _needs_families(build.recipe) else None
        join_families(build.families_entry, context, build.corpus, build.duplicates, build.heldouts.family, ties)


def _has_later_steps(recipe: Recipe) -> bool:
    return len(recipe.corpus_steps) > recipe.corpus_steps_before_tokenizing


def _tokenizer_settings(recipe: Recipe) -> list[str]:
    if recipe.tokenizer_mixes:
        return ["tokenizer", "seed", "budget", "phases"]
    return ["tokenizer", "seed"] if recipe.trains_tokenizer else ["tokenizer"]


@stage(
    version=1,
    reads=lambda recipe: [source_families, cleaned_text] if recipe.trains_tokenizer else [Outside.TOKENIZER],
    settings=_tokenizer_settings,
    code=lambda recipe: [WHERE_VERSION, _has_later_steps(recipe)] if recipe.tokenizer_mixes else None,
    used=lambda recipe: recipe.tokenizer,
)
def tokenizer(context: Context, build: Build, partitions: set[int]) -> None:
    """Train the tokenizer, unless the recipe loads one or the previous release has it."""
    if (entry := build.trained_tokenizer_entry) and not entry.ready():
        mix = MixInputs(build.cleaner.context.store, _has_later_steps(build.recipe))
        train_tokenizer(entry, context, build.edited, build.families, mix if build.recipe.tokenizer_mixes else None)


@stage(
    version=1,
    reads=lambda _: [cleaned_text, dedup_clusters, protected_text, tokenizer],
    settings=lambda recipe: ["seed"] if recipe.markup() else [],
    code=lambda recipe: [recipe.markup(), recipe.unit],
    partitioned=True,
)
def document_tokens(context: Context, build: Build, partitions: set[int]) -> list[int]:
    """Encode the blocks of these partitions. Return the numbers of those that needed work."""
    return build.tokens.encode(partitions)


@stage(
    version=2,
    reads=lambda recipe: [source_families, document_tokens, *step_stages(recipe)],
    settings=lambda _: ["budget", "phases", "split", "seed", "sources.repeat", "corpus_steps"],
    code=lambda recipe: WHERE_VERSION if recipe.selects else None,
    used=lambda recipe: recipe.split or recipe.selects,
)
def family_splits(context: Context, build: Build, partitions: set[int]) -> None:
    """Plan the budget or the phases, and give each family to a split."""
    if not build.selection_entry.ready():
        data, continuation, markups = build.tokenized, build.continuation, build.space.markups
        finished = finished_rows(build.heldouts, data, continuation.encodes_heldouts_anew, markups.heldouts)
        fields = build.cleaner.context.store
        select(build.selection_entry, context, data, finished, continuation.same_split, markups.inputs, fields)


@stage(
    version=1,
    reads=lambda _: [family_splits, document_tokens],
    settings=lambda _: ["name", "outputs", "seed"],
    code=lambda recipe: [output.version for output in recipe.outputs],
    partitioned=True,
)
def token_binaries(context: Context, build: Build, partitions: set[int]) -> Candidate:
    """Write these partitions' files of each output. Return the release that they are staged for."""
    candidate = Candidate(build)
    if not candidate.exists():
        candidate.write(partitions)
    return candidate


@stage(
    version=3,
    reads=lambda _: [token_binaries, tokenizer, *Outside],  # the manifest and the id record every input
    settings=lambda recipe: list(recipe.settings()),
)
def verification_report(context: Context, build: Build, partitions: set[int]) -> Candidate:
    """Complete and verify the release, unless it exists. Return it."""
    candidate = Candidate(build)
    if candidate.exists():
        context.observer.inform(f"Nothing has changed since release {candidate.id}")
    candidate.verified()
    return candidate


def stages_of(recipe: Recipe) -> dict[str, Stage]:
    """Return every stage by its name, each after those that it reads."""
    return {stage.name: stage for stage in [*verification_report.upstream(recipe), verification_report]}


def inputs_stamp(inputs: Inputs) -> str:
    """Return a fingerprint that changes with any setting or code of a stage, and whenever an input file is touched."""
    return inputs.stamp(verification_report.lineage(inputs.recipe))
