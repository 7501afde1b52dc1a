"""What one asset sees of a recipe's results. Each is opened from the store, under the fingerprint of what makes it.

Nothing is kept from one asset to the next. A result whose asset has not run is an error that names the asset; one whose
step the recipe skips, so that it has no asset, is made by the first stage that needs it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.cleaned_text import Cleaner
from corpus_assets.pipeline.continuity import Continuation, continue_from, previous_release
from corpus_assets.pipeline.document_tokens import DocumentTokens
from corpus_assets.pipeline.group_continuity import require_same_groups
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.token_space import TokenSpace, settle_token_space
from corpus_assets.runtime.store import Kind
from corpus_assets.stages.clean.reasons import reason_names
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import FinalText
from corpus_assets.stages.dedup.duplicates import Duplicates, find_duplicates
from corpus_assets.stages.dedup.exclusion import Takedown
from corpus_assets.stages.dedup.lines import cut_lines, texts_without_lines
from corpus_assets.stages.dedup.substring import cut_repeats, final_texts
from corpus_assets.stages.dedup.unchanged_files import UnchangedFiles
from corpus_assets.stages.families.families import Families, join_families
from corpus_assets.stages.provenance.column_table import KeptColumns
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.stages.repositories.joining import join_repositories, joined_texts
from corpus_assets.stages.split.selection import Selection, select
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer, train_tokenizer, trained_entry


class Build:
    """`left_to` names the recipe's other assets, whose work this one must not do."""

    def __init__(self, context: Context, inputs: Inputs, fresh: bool, left_to: frozenset[str] = frozenset()) -> None:
        self.context, self.recipe, self.inputs, self.fresh = context, context.recipe, inputs, fresh
        self.raw = RawSources(context, inputs)
        self._left_to = left_to

    def _result(self, asset: str, entry: Kind, make: Callable[[Kind], None]) -> Kind:
        if not entry.ready():
            if asset in self._left_to:
                raise CorpusError(
                    f"{self.recipe.name}/{asset} is missing or stale; materialize it, or build everything"
                )
            make(entry)
        return entry

    @cached_property
    def continuation(self) -> Continuation:
        return continue_from(None if self.fresh else previous_release(self.recipe), self.inputs)

    @cached_property
    def space(self) -> TokenSpace:
        return settle_token_space(self.context, self.inputs, self.continuation)

    @cached_property
    def cleaner(self) -> Cleaner:
        return Cleaner(self.context, self.inputs, self.raw, self.continuation, lambda: self.space)

    @cached_property
    def duplicates(self) -> Duplicates:
        corpus = self.cleaner.corpus
        _ = self.cleaner.warnings  # a backfill goes on after a failed check, so the sources are checked here too
        previous = self.continuation.previous
        inputs = (self.context, corpus, Takedown(self.inputs.exclusions, previous.folder if previous else None))

        def find(entry: Duplicates) -> None:
            require_same_groups(self.continuation, self.inputs, self.raw.checksums)
            unchanged = None
            if previous:
                reread = self.inputs.read_differently(previous.manifest)
                unchanged = UnchangedFiles.of(previous, corpus, self.raw.checksums.known, reread)
            find_duplicates(entry, *inputs, unchanged)

        return self._result("dedup_clusters", Duplicates.of(*inputs), find)

    @cached_property
    def cut_texts(self) -> list[FinalText]:
        """Each block's text, after any cuts by line and substring dedup."""
        context, corpus = self.context, self.cleaner.corpus
        if not self.recipe.dedup.cuts:
            return [block.text for block in corpus.blocks]
        inputs = (context, corpus, self.duplicates)
        between = texts_without_lines(*inputs)

        def cut(_: FinalText) -> None:
            cut_lines(*inputs)
            cut_repeats(*inputs, between)

        return [self._result("dedup_clusters", text, cut) for text in final_texts(*inputs, between)]

    @cached_property
    def texts(self) -> list[FinalText]:
        """Each block's text as it is released: after the cuts, and with the files of repositories joined."""
        if not (self.recipe.repositories or self.continuation.joined_sources):
            return self.cut_texts
        inputs = (self.context, self.cleaner.corpus, self.duplicates, self.cut_texts)
        return [
            self._result("dedup_clusters", text, lambda _: join_repositories(*inputs)) for text in joined_texts(*inputs)
        ]

    @cached_property
    def families(self) -> Families:
        entry, inputs = Families.of(self.context, self.duplicates), (self.context, self.cleaner.corpus, self.duplicates)
        return self._result("source_families", entry, lambda entry: join_families(entry, *inputs))

    @cached_property
    def tokenizer(self) -> StoredTokenizer | None:
        if self.space.tokenizer or not self.recipe.trains_tokenizer:
            return self.space.tokenizer
        inputs = (self.context, self.cleaner.corpus, self.duplicates, self.families, self.cut_texts)
        return self._result(
            "tokenizer", trained_entry(self.context, self.families), lambda entry: train_tokenizer(entry, *inputs)
        )

    @cached_property
    def tokens(self) -> DocumentTokens:
        return DocumentTokens(
            self.context, self.raw, self.cleaner.corpus, self.texts, self.tokenizer, self.space.markups
        )

    @cached_property
    def tokenized(self) -> Tokenized:
        ids, framing, previous = self.tokens.complete(), self.space.framing, self.continuation.previous
        # Without a tokenizer the dtype follows the ids, and must not shrink under frozen heldouts.
        earlier = (
            [previous.manifest.largest_id]
            if previous and self.continuation.heldouts and self.recipe.token_outputs
            else []
        )
        seen = [*earlier, *framing.after, *(tokens.info.largest_id for tokens in ids)]
        largest = self.tokenizer.info.largest_id if self.tokenizer else max(seen, default=0)
        return Tokenized(
            self.cleaner.corpus,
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
    def selection(self) -> Selection:
        inputs = (self.context, self.tokenized, self.continuation.same_split)
        return self._result("family_splits", Selection.of(*inputs), lambda entry: select(entry, *inputs))

    @cached_property
    def kept_columns(self) -> KeptColumns:
        facts = DocumentFacts(self.tokenized, self.selection, reason_names(self.recipe))
        return KeptColumns(facts, self.continuation.previous.folder if self.continuation.previous else None)
