"""These models define the recipe's `tokenizer` section."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Fraction, Location, Section, Text

EOS = "<|endoftext|>"


class Normalizer(Section):
    """Normalizes text as cramming does: NFKC, single spaces, and `"` for doubled backticks and apostrophes."""

    force_lowercase: bool = False
    """Turns text into lower case."""
    strip_accents: bool = False
    """Removes accents, after NFD in the place of NFKC."""
    force_english_keyboard: bool = False
    """Deletes characters outside ASCII."""
    whitespace_escape: bool = False
    """Replaces each space by U+4E00."""


class TokenizerSettings(Section):
    """Trains a tokenizer on the corpus, or loads one. Give either `train` or `load`."""

    train: Literal["bpe", "wordpiece"] | None = None
    """Trains a byte-level BPE with cl100k's split pattern, or a WordPiece model."""
    vocab_size: Annotated[Count, Field(le=2_000_000)] = 32768
    """With `train`, the exact size of the vocabulary, special tokens included."""
    reserved: Count = 1
    """With `bpe`, the number of control ids, of which id 0 is `<|endoftext|>`; it grows to fit `special_tokens`."""
    special_tokens: Annotated[tuple[Text, ...], Field(max_length=10_000)] = ()
    """With `bpe`, names the reserved ids from 1 on; with `load`, makes these existing tokens control tokens."""
    split_digits: bool = False
    """With `bpe`, makes each digit a token, by Qwen 2's split pattern."""
    keep_marks: bool = False
    """With `bpe`, keeps combining marks with their letters, by o200k's pattern; with `split_digits`, by Qwen 3.5's."""
    normalizer: Normalizer | None = None
    """With `train`, normalizes text before it is encoded; WordPiece always has a normalizer."""
    sample_bytes: Count = 200_000_000
    """With `train`, the most text to train on, which bounds the memory that training takes."""
    family_share: Annotated[Fraction, Field(gt=0)] = 0.5
    """With `train`, the share of the families that the training sample may come from."""
    follow_mix: bool | None = None
    """With `train`, whether the sample has the mix of `budget` or `phases`. By default it has, unless the budget has no
    keys but `tokens`, `sample` and a share for every source.
    """
    cls: bool = False
    """With `wordpiece`, puts `<cls>` before each document."""
    sep: bool = True
    """With `wordpiece`, puts `<sep>` after each document as its EOS."""
    load: Location | None = None
    """A `tokenizer.json`, its folder, or a Hub id with an optional `@revision`."""
    eos: Text | None = None
    """With `load`, the token after each document; by default the tokenizer's own EOS."""
    bos: Text | None = None
    """With `load`, a token before each document; by default there is none."""

    def control_tokens(self) -> list[str]:
        """Return a trained BPE's control tokens by id: the EOS, `special_tokens`, and fillers up to `reserved`."""
        named = [EOS, *(token for token in self.special_tokens if token != EOS)]
        return named + [f"<|reserved_{id}|>" for id in range(len(named), self.reserved)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.train) == bool(self.load):
            raise ValueError("give either train (bpe or wordpiece) or load (a path or a Hugging Face model id)")
        training = {"train", "vocab_size", "normalizer", "sample_bytes", "family_share", "follow_mix"}
        allowed = {
            "bpe": training | {"reserved", "special_tokens", "split_digits", "keep_marks"},
            "wordpiece": training | {"cls", "sep"},
            None: {"load", "eos", "bos", "special_tokens"},
        }
        if stray := sorted(set(self.model_dump(exclude_defaults=True)) - allowed[self.train]):
            kind = f"train: {self.train}" if self.train else "load"
            raise ValueError(f"{stray[0]} does not apply with {kind}; remove it")
        if self.train != "bpe":
            return self
        named = 1 + sum(token != EOS for token in self.special_tokens)
        if "reserved" in self.model_fields_set and self.reserved < named:
            raise ValueError(f"reserved ({self.reserved}) must hold the EOS and special_tokens; raise it to {named}")
        if self.vocab_size < 256 + (reserved := max(self.reserved, named)):
            raise ValueError(
                f"vocab_size ({self.vocab_size}) must hold 256 bytes and {reserved} reserved ids; "
                f"raise it to {256 + reserved} or more"
            )
        if twice := [token for token, count in Counter(self.control_tokens()).items() if count > 1]:
            raise ValueError(f"special_tokens: {twice[0]!r} names two ids; remove one")
        return self
