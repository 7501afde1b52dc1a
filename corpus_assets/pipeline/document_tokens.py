"""Names each block's token ids by its text and its tokenizer, and makes those that are missing."""

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.context import Context
from corpus_assets.dedup.cut_text import FinalText
from corpus_assets.pipeline.partitions import require_partitions
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.tokens.characters import CharacterCounts, count_characters
from corpus_assets.tokens.token_ids import TokenIds, encode_block
from corpus_assets.tokens.vocabularies import StoredTokenizer


class DocumentTokens:
    """`entries` and `partitions` have an item for each of the corpus's blocks."""

    def __init__(
        self,
        context: Context,
        raw: RawSources,
        corpus: Corpus,
        texts: list[FinalText],
        tokenizer: StoredTokenizer | None,
    ) -> None:
        self._context, self._corpus = context, corpus
        self._inputs = [
            (text, None if block.pretokenized else tokenizer) for block, text in zip(corpus.blocks, texts, strict=True)
        ]
        self._counts_characters = context.recipe.unit == "characters"
        kind = CharacterCounts if self._counts_characters else TokenIds
        self.entries = [kind.of(context.store, *inputs) for inputs in self._inputs]
        self.partitions = [raw.partition(block.piece) for block in corpus.blocks]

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
