"""The recipe's `tokenizer` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Fraction, Location, Section, Text


class Normalizer(Section):
    force_lowercase: bool = False
    strip_accents: bool = False
    force_english_keyboard: bool = False
    whitespace_escape: bool = False


class TokenizerSettings(Section):
    train: Literal["bpe", "wordpiece"] | None = None
    vocab_size: Annotated[Count, Field(le=2_000_000)] = 32768
    reserved: Count = 1
    normalizer: Normalizer | None = None
    sample_bytes: Count = 200_000_000
    family_share: Annotated[Fraction, Field(gt=0)] = 0.5
    cls: bool = False
    sep: bool = True
    load: Location | None = None
    eos: Text | None = None
    bos: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.train) == bool(self.load):
            raise ValueError("give either train (bpe or wordpiece) or load (a path or a Hugging Face model id)")
        training = {"train", "vocab_size", "normalizer", "sample_bytes", "family_share"}
        allowed = {"bpe": training | {"reserved"}, "wordpiece": training | {"cls", "sep"}, None: {"load", "eos", "bos"}}
        if stray := sorted(set(self.model_dump(exclude_defaults=True)) - allowed[self.train]):
            kind = f"train: {self.train}" if self.train else "load"
            raise ValueError(f"{stray[0]} does not apply with {kind}; remove it")
        if self.train == "bpe" and self.vocab_size < 256 + self.reserved:
            raise ValueError(
                f"vocab_size ({self.vocab_size}) must hold 256 bytes and {self.reserved} reserved ids; "
                f"raise it to {256 + self.reserved} or more"
            )
        return self
