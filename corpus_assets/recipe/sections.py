"""The sections that decide what happens to documents: clean, dedup, families, tokenizer, budget and split."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Fraction, Location, Section, Switch, Text, Texts, Whole, named

ImportPath = Annotated[str, named(r"[A-Za-z_][\w.]*[:.][A-Za-z_]\w*", "write it as module:function")]
MAX_MISSED_PAIRS = 0.0009  # of the 0.1% that is promised, the rest is left to the signature prefilter


class Trash(Section):
    cutoff: Annotated[float, Field(gt=0)] = 0.25
    tokenizer: Location = "self"


class Custom(Section):
    filter: ImportPath | None = None
    map: ImportPath | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.filter) == bool(self.map):
            raise ValueError("give either filter or map")
        return self

    @property
    def target(self) -> tuple[str, str]:
        """The module and the function."""
        module, _, function = (self.filter or self.map or "").replace(":", ".").rpartition(".")
        return module, function

    @property
    def label(self) -> str:
        return f"custom_{self.target[1]}"


class Clean(Section):
    repair: bool = False
    normalize: Literal["NFC", "NFKC", "NFD", "NFKD"] | None = None
    line_ends: bool = False
    control_chars: bool = False
    remove_whitespace: bool = False
    min_chars: Count | None = None
    max_chars: Count | None = None
    keyboard_mash: bool = False
    trash: Annotated[Trash | None, Switch] = None
    custom: Annotated[tuple[Custom, ...], Field(max_length=100)] = ()

    @model_validator(mode="after")
    def _lengths(self) -> Self:
        if self.min_chars and self.max_chars and self.min_chars > self.max_chars:
            raise ValueError(f"min_chars ({self.min_chars}) is above max_chars ({self.max_chars})")
        return self


class Near(Section):
    shingle: Annotated[Count, Field(le=64)] = 5
    hashes: Annotated[Count, Field(le=1024)] = 64
    bands: Count | None = None
    threshold: Annotated[Fraction, Field(gt=0)] = 0.8

    def _missed(self, bands: int) -> float:
        return float((1 - self.threshold ** (self.hashes // bands)) ** bands)

    def _fewest_bands(self) -> int | None:
        divisors = (bands for bands in range(1, self.hashes + 1) if self.hashes % bands == 0)
        return next((bands for bands in divisors if self._missed(bands) <= MAX_MISSED_PAIRS), None)

    @property
    def band_count(self) -> int:
        return self.bands or self._fewest_bands() or self.hashes

    @model_validator(mode="after")
    def _finds_enough(self) -> Self:
        if self.hashes % self.band_count:
            raise ValueError(f"bands ({self.bands}) must divide hashes ({self.hashes})")
        if (missed := self._missed(self.band_count)) > MAX_MISSED_PAIRS:
            remedy = f"set bands to {fewest}" if (fewest := self._fewest_bands()) else "raise hashes"
            raise ValueError(
                f"{self.band_count} bands would miss {missed:.2%} of the pairs at threshold {self.threshold}, "
                f"and at most 0.1% may survive; {remedy}"
            )
        return self


class Substring(Section):
    min_bytes: Annotated[Count, Field(ge=8, le=1000)] = 75


class Dedup(Section):
    exact: bool = False
    near: Annotated[Near | None, Switch] = None
    substring: Annotated[Substring | None, Switch] = None


class Families(Section):
    link_min_chars: Whole = 200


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


class Budget(Section):
    tokens: Count
    sample: Texts | None = None
    shares: dict[str, Fraction] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sample and self.shares:
            raise ValueError("give sample or shares, not both")
        if self.shares is not None and abs(sum(self.shares.values()) - 1) > 1e-6:
            raise ValueError(f"shares add up to {sum(self.shares.values()):g}; they must add up to 1")
        return self


class Split(Section):
    seed: Whole | None = None
    validation: Whole = 0
    test: Whole = 0
    validation_small: Whole = 0

    @model_validator(mode="after")
    def _small_fits(self) -> Self:
        if self.validation_small > self.validation:
            raise ValueError(
                f"validation_small ({self.validation_small:,}) is a part of validation ({self.validation:,}); lower it"
            )
        return self
