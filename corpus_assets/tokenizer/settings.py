"""These models define the recipe's `tokenizer` section."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Fraction, Location, Section, Text

EOS = "<|endoftext|>"


class Normalizer(Section):
    force_lowercase: bool = False
    strip_accents: bool = False
    force_english_keyboard: bool = False
    whitespace_escape: bool = False


class TokenizerSettings(Section):
    train: Literal["bpe", "wordpiece"] | None = None
    vocab_size: Annotated[Count, Field(le=2_000_000)] = 32768
    reserved: Count = 1
    special_tokens: Annotated[tuple[Text, ...], Field(max_length=10_000)] = ()
    split_digits: bool = False
    normalizer: Normalizer | None = None
    sample_bytes: Count = 200_000_000
    family_share: Annotated[Fraction, Field(gt=0)] = 0.5
    cls: bool = False
    sep: bool = True
    load: Location | None = None
    eos: Text | None = None
    bos: Text | None = None

    def control_tokens(self) -> list[str]:
        """Return a trained BPE's control tokens by id: the EOS, `special_tokens`, and fillers up to `reserved`."""
        named = [EOS, *(token for token in self.special_tokens if token != EOS)]
        return named + [f"<|reserved_{id}|>" for id in range(len(named), self.reserved)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.train) == bool(self.load):
            raise ValueError("give either train (bpe or wordpiece) or load (a path or a Hugging Face model id)")
        training = {"train", "vocab_size", "normalizer", "sample_bytes", "family_share"}
        allowed = {
            "bpe": training | {"reserved", "special_tokens", "split_digits"},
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
