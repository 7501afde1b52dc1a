"""Names each block's token ids by its text and its tokenizer, and makes those that are missing."""

from collections import defaultdict
from collections.abc import Mapping

from corpus_assets.pipeline.partitions import HELDOUT_PARTITION, require_partitions
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.source_markups import SourceMarkups
from corpus_assets.runtime.store import Entry, Store, fetch_records
from corpus_assets.stages.clean.blocks import Block, InputBlock
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.context import Context
from corpus_assets.stages.tokenize.characters import CharacterCounts, count_characters
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.stages.tokenize.token_ids import Markups, TokenIds, encode_block
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer

_Encoding = tuple[Entry, StoredTokenizer | None, Markups, Entry]  # the arguments of `TokenIds.of`


def _encoding(block: Block, text: Entry, tokenizer: StoredTokenizer | None, markups: Markups) -> _Encoding:
    if block.pretokenized:
        return text, None, (), block.text
    return text, tokenizer, markups if any(markups) else (), block.text


def encode_cleaned(
    store: Store, tokenizer: StoredTokenizer, markups: Mapping[str, Markup], batch_bytes: int, block: InputBlock
) -> None:
    """Encode a block as it was cleaned, into the entry in which `DocumentTokens` will look for it."""
    if block.count:
        encoding = _encoding(block, block.text, tokenizer, (markups.get(block.piece.source.name),))
        if not (entry := TokenIds.of(store, *encoding)).ready():
            encode_block(entry, *encoding, batch_bytes)


class DocumentTokens:
    """Encodes blocks. `entries` and `partitions` have an item for each of the corpus's blocks."""

    def __init__(
        self,
        context: Context,
        raw: RawSources,
        corpus: Corpus,
        texts: list[Entry],
        tokenizer: StoredTokenizer | None,
        markups: SourceMarkups,
    ) -> None:
        self._context, self._corpus = context, corpus
        # The finished blocks come first. Each has documents of any source, with the markers that it was released with.
        finished, inputs = len(corpus.blocks) - len(corpus.inputs), corpus.inputs.values()
        self._sources = [corpus.source_names] * finished + [[block.piece.source.name] for block in inputs]
        self.partitions = [HELDOUT_PARTITION] * finished + [raw.partition(block.piece) for block in inputs]
        self._inputs: list[_Encoding] = []
        for number, (block, text) in enumerate(zip(corpus.blocks, texts, strict=True)):
            used = tuple(map((markups.heldouts if number < finished else markups.inputs).get, self._sources[number]))
            self._inputs.append(_encoding(block, text, tokenizer, used))
        self._counts_characters = context.recipe.unit == "characters"
        kind = CharacterCounts if self._counts_characters else TokenIds
        self.entries = [kind.of(context.store, *arguments) for arguments in self._inputs]

    def markers(self) -> dict[str, list[int]]:
        """Return the ids that were put inside each source's documents. Every block must be encoded."""
        found = defaultdict[str, set[int]](set)
        for sources, entry in zip(self._sources, self.entries, strict=True):
            for name, ids in zip(sources, entry.info.markers, strict=False):
                found[name].update(ids)
        return {name: sorted(ids) for name, ids in sorted(found.items()) if ids}

    def _missing(self) -> list[int]:
        return [number for number, entry in enumerate(self.entries) if not entry.ready()]

    def encode(self, keys: set[int]) -> list[int]:
        """Encode the blocks of these partitions, the largest first. Return the numbers of those that needed work."""
        due = [number for number in self._missing() if self.partitions[number] in keys]
        due.sort(key=lambda number: -self._corpus.blocks[number].text.info.bytes)
        size = self._context.sizes.batch_bytes
        if self._counts_characters:
            tasks = [(self.entries[n], self._inputs[n][0], size) for n in due]
            self._context.run("Counting characters", count_characters, tasks)
        else:
            read = [self._corpus.blocks[number].text.info.bytes for number in due]
            encodings = [(self.entries[n], *self._inputs[n], size) for n in due]
            self._context.run("Tokenizing", encode_block, encodings, read)
        return due

    def complete(self) -> list[TokenIds]:
        """Return the entries. Raise, naming the partitions, unless every block is encoded."""
        require_partitions(self._context.recipe, "document_tokens", (self.partitions[n] for n in self._missing()))
        fetch_records(self.entries)
        return self.entries
