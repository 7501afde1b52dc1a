"""What the steps up to tokenizing hand on to those that split, write and describe."""

from dataclasses import dataclass

from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.dedup.cut_text import FinalText
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.tokenize.token_ids import TokenIds
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.vocabulary import Framing


@dataclass(frozen=True)
class Tokenized:
    """A corpus with everything that the steps before the split have found."""

    corpus: Corpus
    duplicates: Duplicates
    families: Families
    cut_texts: list[FinalText]  # per block, after any cuts
    texts: list[FinalText]  # the same, with the files of repositories joined
    tokens: list[TokenIds]  # per block
    tokenizer: StoredTokenizer | None
    framing: Framing
    largest_id: int
    heldouts_encoded_anew: bool = False  # whether the frozen heldouts were released with another tokenizer
