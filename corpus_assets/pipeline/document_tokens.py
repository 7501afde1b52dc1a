"""Names each block's token ids by its text and its tokenizer, and makes those that are missing."""

from collections import defaultdict

from corpus_assets.pipeline.partitions import require_partitions
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.source_markups import SourceMarkups
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import FinalText
from corpus_assets.stages.tokenize.characters import CharacterCounts, count_characters
from corpus_assets.stages.tokenize.token_ids import Markups, TokenIds, encode_block
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer


class DocumentTokens:
    """`entries` and `partitions` have an item for each of the corpus's blocks."""

    def __init__(
        self,
        context: Context,
        raw: RawSources,
        corpus: Corpus,
        texts: list[FinalText],
        tokenizer: StoredTokenizer | None,
        markups: SourceMarkups,
    ) -> None:
        self._context, self._corpus = context, corpus
        self._inputs = [
            (text, None, ()) if block.pretokenized else (text, tokenizer, self._markups_of(block, markups))
            for block, text in zip(corpus.blocks, texts, strict=True)
        ]
        self._counts_characters = context.recipe.unit == "characters"
        kind = CharacterCounts if self._counts_characters else TokenIds
        self.entries = [kind.of(context.store, *inputs) for inputs in self._inputs]
        self.partitions = [raw.partition(block.piece) for block in corpus.blocks]

    def _sources_of(self, block: Block) -> list[str]:
        return [block.piece.source.name] if block.piece else self._corpus.source_names

    def _markups_of(self, block: Block, markups: SourceMarkups) -> Markups:
        own = tuple(map((markups.inputs if block.piece else markups.heldouts).get, self._sources_of(block)))
        return own if any(own) else ()

    def markers(self) -> dict[str, list[int]]:
        """By source, the ids that were put inside its documents. Every block must be encoded."""
        found = defaultdict[str, set[int]](set)
        for block, entry in zip(self._corpus.blocks, self.entries, strict=True):
            for name, ids in zip(self._sources_of(block), entry.info.markers, strict=False):
                found[name].update(ids)
        return {name: sorted(ids) for name, ids in sorted(found.items()) if ids}

    def _missing(self) -> list[int]:
        return [number for number, entry in enumerate(self.entries) if not entry.ready()]

    def encode(self, keys: set[int]) -> list[int]:
        """Encodes the blocks of these partitions, the largest first, and gives the numbers of those that were due."""
        due = [number for number in self._missing() if self.partitions[number] in keys]
        due.sort(key=lambda number: -self._corpus.blocks[number].text.info.bytes)
        size = self._context.sizes.batch_bytes
        if self._counts_characters:
            tasks = [(self.entries[n], self._inputs[n][0], size) for n in due]
            self._context.run("Counting characters", count_characters, tasks)
        else:
            self._context.run("Tokenizing", encode_block, [(self.entries[n], *self._inputs[n], size) for n in due])
        return due

    def complete(self) -> list[TokenIds]:
        """The entries. Raises, naming the partitions, unless every block is encoded."""
        require_partitions(self._context.recipe, "document_tokens", (self.partitions[n] for n in self._missing()))
        return self.entries
