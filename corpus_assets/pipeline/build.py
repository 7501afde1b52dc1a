"""One asset's view of a recipe: it runs a stage, and opens the results of the stages before that one.

Nothing is kept from one asset to the next, and reading a property never runs a stage. A result whose asset has not run
is an error that names the asset.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.continuity import Continuation, continue_from, previous_release
from corpus_assets.heldouts.takedowns import Takedown
from corpus_assets.pipeline.cleaned_text import Cleaner
from corpus_assets.pipeline.document_tokens import DocumentTokens
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.stage import Stage
from corpus_assets.pipeline.token_space import TokenSpace, settle_token_space
from corpus_assets.runtime.store import Kind
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import reason_names
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import FinalText
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.dedup.lines import texts_without_lines
from corpus_assets.stages.dedup.substring import final_texts
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.provenance.column_table import KeptColumns
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.stages.repositories.joining import joined_texts
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer


class Build:
    """`stages` holds the recipe's stages by name, each after those that it reads."""

    def __init__(self, context: Context, inputs: Inputs, stages: dict[str, Stage], fresh: bool) -> None:
        self.context, self.recipe, self.inputs, self.fresh = context, context.recipe, inputs, fresh
        self.raw = RawSources(context, inputs)
        self._stages = stages
        self._contexts: dict[str, Context] = {}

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

    def _finished(self, asset: str, entry: Kind) -> Kind:
        if not entry.ready():
            raise CorpusError(f"{self.recipe.name}/{asset} is missing or stale; materialize it, or build everything")
        return entry

    @cached_property
    def continuation(self) -> Continuation:
        return continue_from(None if self.fresh else previous_release(self.recipe), self.inputs)

    @cached_property
    def space(self) -> TokenSpace:
        return settle_token_space(self.context, self.inputs, self.continuation)

    @cached_property
    def cleaner(self) -> Cleaner:
        context, near = self.context_of("cleaned_text"), self.continuation.near(self.recipe)
        return Cleaner(context, self.inputs, self.raw, self.continuation, near, lambda: self.space)

    @cached_property
    def corpus(self) -> Corpus:
        _ = self.cleaner.warnings  # A backfill goes on after a failed check, so the sources are checked here too.
        return self.cleaner.corpus

    @cached_property
    def takedown(self) -> Takedown:
        previous = self.continuation.previous
        return Takedown(self.inputs.exclusions, previous.folder if previous else None)

    @cached_property
    def duplicates_entry(self) -> Duplicates:
        store = self.context_of("dedup_clusters").store
        return store.entry(Duplicates, self.corpus.key, self.corpus.near, self.takedown.identity())

    @cached_property
    def duplicates(self) -> Duplicates:
        return self._finished("dedup_clusters", self.duplicates_entry)

    @cached_property
    def cut_texts(self) -> list[FinalText]:
        """Return each block's text after the cuts of line and substring dedup."""
        if not self.recipe.dedup.cuts:
            return [block.text for block in self.corpus.blocks]
        inputs = (self.context_of("dedup_clusters"), self.corpus, self.duplicates)
        return [self._finished("dedup_clusters", text) for text in final_texts(*inputs, texts_without_lines(*inputs))]

    @cached_property
    def texts(self) -> list[FinalText]:
        """Return each block's text as it is released: after the cuts, and with the files of repositories joined."""
        if not (self.recipe.repositories or self.continuation.joined_sources):
            return self.cut_texts
        joined = joined_texts(self.context_of("dedup_clusters"), self.corpus, self.duplicates, self.cut_texts)
        return [self._finished("dedup_clusters", text) for text in joined]

    @cached_property
    def families_entry(self) -> Families:
        return self.context_of("source_families").store.entry(Families, self.duplicates.key)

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
        return DocumentTokens(context, self.raw, self.corpus, self.texts, self.tokenizer, self.space.markups)

    @cached_property
    def tokenized(self) -> Tokenized:
        ids, framing, previous = self.tokens.complete(), self.space.framing, self.continuation.previous
        seen = [*framing.after, *(tokens.info.largest_id for tokens in ids)]
        # Without a tokenizer the dtype follows the ids, and must not shrink under frozen heldouts.
        if previous and self.continuation.heldouts and self.recipe.token_outputs:
            seen.append(previous.manifest.largest_id)
        largest = self.tokenizer.info.largest_id if self.tokenizer else max(seen, default=0)
        return Tokenized(
            self.corpus,
            self.duplicates,
            self.families,
            self.cut_texts,
            self.texts,
            ids,
            self.tokenizer,
            replace(framing, markers=self.tokens.markers()),
            largest,
            self.continuation.encodes_heldouts_anew,
        )

    @cached_property
    def selection_entry(self) -> Selection:
        tokenized = self.tokenized
        return self.context_of("family_splits").store.entry(
            Selection,
            tokenized.families.key,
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
        facts = DocumentFacts(self.tokenized, self.selection, reason_names(self.recipe))
        return KeptColumns(facts, self.continuation.previous.folder if self.continuation.previous else None)
