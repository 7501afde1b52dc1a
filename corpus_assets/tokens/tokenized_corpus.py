"""What the steps up to tokenizing hand on to those that split, write and describe."""

from dataclasses import dataclass

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.runtime.store import Entry
from corpus_assets.tokenizer.vocabulary import Framing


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
