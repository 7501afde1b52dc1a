"""What the steps up to tokenizing hand on to those that split, write and describe."""

from dataclasses import dataclass

from corpus_assets.stages.corpus import Corpus
from corpus_assets.store.cache import Entry
from corpus_assets.tokenizing.vocabulary import Framing


@dataclass(frozen=True)
class Tokenized:
    """A corpus with everything that the steps before the split have found."""

    corpus: Corpus
    fates: Entry
    families: Entry
    texts: list[Entry]  # per block, after any cuts
    tokens: list[Entry]  # per block
    tokenizer: Entry | None
    framing: Framing
    largest_id: int
