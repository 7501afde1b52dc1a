"""Runs one stage of a recipe for an asset, and opens the results of the stages before that one.

Nothing is kept from one asset to the next, and reading a property never runs a stage. A result whose asset has not run
is an error that names the asset. Only tokenizers that are inputs, a loaded one and that of `clean.trash`, are fetched
or trained on first use, since results are named by their content.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.continuity import Continuation, continue_from, previous_release
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.joined_heldouts import RestoringPass
from corpus_assets.heldouts.last_gate import LastGate
from corpus_assets.heldouts.named_documents import Takedown
from corpus_assets.pipeline.classifiers import Classifiers
from corpus_assets.pipeline.cleaned_text import Cleaner
from corpus_assets.pipeline.document_tokens import DocumentTokens
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.stage import Stage, step_stage_names
from corpus_assets.pipeline.token_space import TokenSpace, settle_token_space
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import read_checksums
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason, built_in_reason_names
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.lasting import has_lasting_decision
from corpus_assets.stages.corpus_steps.step_pass import StepPass
from corpus_assets.stages.corpus_steps.survivors import Pass, Survivors
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.provenance.column_table import KeptColumns
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.stages.repositories.joining import JoiningPass
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.counting_pass import CountingPass
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer

Result = TypeVar("Result", bound=Entry | Pass | Block)


class Build:
    """Opens the results of a recipe's stages. `stages` holds those by name, each after those that it reads."""

    def __init__(self, context: Context, inputs: Inputs, stages: dict[str, Stage], fresh: bool) -> None:
        self.context, self.recipe, self.inputs, self.fresh = context, context.recipe, inputs, fresh
        self.raw = RawSources(context, inputs)
        self._stages = stages
        self._contexts: dict[str, Context] = {}
        self._step_passes: dict[int, StepPass] = {}

    def run(self, stage: Stage, partitions: set[int]) -> Any:
        """Run a stage and return what it returns. First run those that it reads and that have no asset."""
        for read in stage.reads(self.recipe):
            if isinstance(read, Stage) and not read.used(self.recipe):
                self.run(read, set())
        return stage.function(self.context_of(stage.name), self, partitions)

    def context_of(self, name: str) -> Context:
        """Return the context in which the stage of this name runs and names its results."""
        if name not in self._contexts:
            self._contexts[name] = self._stages[name].context(self.context)
        return self._contexts[name]

    @cached_property
    def lineage(self) -> str:
        """Fingerprint the code and the settings of every stage."""
        return self._stages["verification_report"].lineage(self.recipe)

    def _finished(self, asset: str, entry: Result) -> Result:
        if not entry.ready():
            raise CorpusError(f"{self.recipe.name}/{asset} is missing or stale; materialize it, or build everything")
        return entry

    @cached_property
    def continuation(self) -> Continuation:
        return continue_from(
            None if self.fresh else previous_release(self.recipe), self.recipe, self.inputs.ingredients
        )

    @cached_property
    def space(self) -> TokenSpace:
        return settle_token_space(self.context, self.inputs, self.continuation)

    @cached_property
    def classifiers(self) -> Classifiers:
        context = self.context_of("cleaned_text")
        return Classifiers(
            context, self.inputs, self.raw.checksums, self.decided_release, lambda source: self.cleaner.chat_of(source)
        )

    @cached_property
    def cleaner(self) -> Cleaner:
        context, near = self.context_of("cleaned_text"), self.continuation.near(self.recipe)
        return Cleaner(context, self.inputs, self.raw, self.continuation, near, lambda: self.space, self.classifiers)

    @cached_property
    def cleaned(self) -> Corpus:
        _ = self.cleaner.warnings  # A backfill goes on after a failed check, so the sources are checked here too.
        return self.cleaner.corpus

    @property
    def recalls_records(self) -> bool:
        """Tell whether dedup may need records that have no document number after cleaning."""
        return self.cleaned.is_thinned and bool(self.heldouts.count or self.takedown.named)

    @cached_property
    def corpus(self) -> Corpus:
        """Return the corpus as dedup and all later stages number it."""
        if not self.recalls_records:
            return self.cleaned
        blocks = self.cleaner.recalled_blocks(self.duplicates.recalled)
        return self.cleaned.with_blocks({n: self._finished("dedup_clusters", block) for n, block in blocks.items()})

    @cached_property
    def heldouts(self) -> FrozenHeldouts:
        return self.cleaner.heldouts

    @cached_property
    def takedown(self) -> Takedown:
        pilot, named = self.recipe.pilot, self.inputs.exclusions
        # A pilot continues from nothing, and may not draw an original whose copies it draws.
        previous = previous_release(pilot.full) if pilot and named else self.continuation.previous
        return Takedown(named, previous, lambda piece: self.cleaner.reading(piece))

    @cached_property
    def duplicates_entry(self) -> Duplicates:
        store = self.context_of("dedup_clusters").store
        uncut = self.heldouts.uncut and self.heldouts.uncut.identity()
        released = self.preferred_release and read_checksums(self.preferred_release.folder)
        return store.entry(Duplicates, self.cleaned.key, self.cleaned.near, uncut, self.takedown.identity(), released)

    @cached_property
    def preferred_release(self) -> ReleaseFolder | None:
        """Return the previous release, if its documents are to outlast new duplicates."""
        return self.continuation.previous if self.recipe.dedup.keep_released else None

    @cached_property
    def duplicates(self) -> Duplicates:
        return self._finished("dedup_clusters", self.duplicates_entry)

    @cached_property
    def dedup_passes(self) -> list[Pass]:
        """Return the passes that follow exact and near dedup: the cuts, and the joining of repositories."""
        context, survivors = self.context_of("dedup_clusters"), Survivors.of(self.corpus, self.duplicates)
        passes: list[Pass] = []
        for step in self.recipe.dedup.cuts:
            passes.append(StepPass(context, step, built_in_reason_names().index(step.reason), survivors))
            survivors = passes[-1].after
        if (
            self.recipe.repositories and passes
        ):  # before its files are joined, a match costs a repository only that file
            passes.append(self._gate(context, survivors))
            survivors = passes[-1].after
        if self.recipe.repositories:
            passes.append(JoiningPass(context, survivors))
            survivors = passes[-1].after
        return [*passes, RestoringPass(context, self.heldouts, survivors)]

    @cached_property
    def deduplicated(self) -> Survivors:
        return [self._finished("dedup_clusters", result) for result in self.dedup_passes][-1].after

    def step_pass(self, position: int) -> StepPass:
        """Return the pass of the corpus step at this position in the recipe. Those before it must have run."""
        if position not in self._step_passes:
            name, step = step_stage_names(self.recipe)[position], self.recipe.located_corpus_steps[position]
            if position == self.recipe.corpus_steps_before_tokenizing:
                before = self._finished(name, self.counting_pass).after
            else:
                before = self.after_steps(position)
            reason = Reason.CORPUS_STEP - position
            self._step_passes[position] = StepPass(self.context_of(name), step, reason, before, self.decided_release)
        return self._step_passes[position]

    @cached_property
    def decided_release(self) -> ReleaseFolder | None:
        """Return the release whose classifiers and lasting decisions hold. A pilot takes those of the full build."""
        pilot, steps = self.recipe.pilot, self.recipe.located_corpus_steps
        if pilot and not self.fresh and (self.inputs.classifiers or any(map(has_lasting_decision, steps))):
            return previous_release(pilot.full)
        return self.continuation.previous

    def after_steps(self, count: int) -> Survivors:
        """Return the corpus as the recipe's first `count` corpus steps leave it."""
        if not count:
            return self.deduplicated
        return self._finished(step_stage_names(self.recipe)[count - 1], self.step_pass(count - 1)).after

    def _gate(self, context: Context, before: Survivors) -> LastGate:
        return LastGate(context, before, self.heldouts, self.cleaner.signer, bool(self.inputs.exclusions))

    @cached_property
    def last_gate(self) -> LastGate:
        return self._gate(
            self.context_of("protected_text"), self.after_steps(self.recipe.corpus_steps_before_tokenizing)
        )

    @cached_property
    def edited(self) -> Survivors:
        """Return the corpus with its text as it is tokenized and released."""
        return self._finished("protected_text", self.last_gate).after

    @cached_property
    def counting_pass(self) -> CountingPass:
        store = self.context_of("document_tokens").store
        return CountingPass(store, self.edited, self.tokens.complete(), len(self.space.framing))

    @cached_property
    def families_entry(self) -> Families:
        return self.context_of("source_families").store.entry(Families, self.edited.verdicts.key)

    @cached_property
    def families(self) -> Families:
        return self._finished("source_families", self.families_entry)

    @cached_property
    def trained_tokenizer_entry(self) -> StoredTokenizer | None:
        """Return where the trained tokenizer lies, or None if this build trains none."""
        if self.space.tokenizer or not self.recipe.trains_tokenizer:
            return None
        return self.context_of("tokenizer").store.entry(StoredTokenizer, self.families.key)

    @cached_property
    def tokenizer(self) -> StoredTokenizer | None:
        trained = self.trained_tokenizer_entry
        return self._finished("tokenizer", trained) if trained else self.space.tokenizer

    @cached_property
    def tokens(self) -> DocumentTokens:
        context = self.context_of("document_tokens")
        return DocumentTokens(context, self.raw, self.corpus, self.edited.texts, self.tokenizer, self.space.markups)

    @cached_property
    def tokenized(self) -> Tokenized:
        ids, framing, previous = self.tokens.complete(), self.space.framing, self.continuation.previous
        seen = [*framing.after, *(tokens.info.largest_id for tokens in ids)]
        # Without a tokenizer the dtype follows the ids, and must not shrink under frozen heldouts.
        if previous and self.continuation.heldouts and self.recipe.token_outputs:
            seen.append(previous.manifest.largest_id)
        largest = self.tokenizer.info.largest_id if self.tokenizer else max(seen, default=0)
        steps, framing = len(self.recipe.corpus_steps), replace(framing, markers=self.tokens.markers())
        survivors = self.after_steps(steps) if steps > self.recipe.corpus_steps_before_tokenizing else self.edited
        return Tokenized(survivors, self.families, ids, self.tokenizer, framing, largest)

    @cached_property
    def selection_entry(self) -> Selection:
        tokenized = self.tokenized
        return self.context_of("family_splits").store.entry(
            Selection,
            tokenized.families.key,
            tokenized.survivors.verdicts.key,
            [tokens.key for tokens in tokenized.tokens],
            tokenized.tokenizer and tokenized.tokenizer.info.sample,
            tokenized.framing.describe(),
            self.continuation.same_split,
        )

    @cached_property
    def selection(self) -> Selection:
        return self._finished("family_splits", self.selection_entry)

    @cached_property
    def kept_columns(self) -> KeptColumns:
        facts = DocumentFacts(self.tokenized, self.selection, self.recipe)
        return KeptColumns(facts, self.continuation.previous.folder if self.continuation.previous else None)
