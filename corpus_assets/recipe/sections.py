"""Defines the sections that decide which documents stay, and where: dedup, families, split and exclude."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)

from corpus_assets.settings import Count, Fraction, Section, Switch, Text, Whole, named, without_defaults
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.dedup.lines import Lines
from corpus_assets.steps.dedup.substring import Substring

_SORT_KEY = r" *[^\s,]+( +(asc|desc))? *"
# At most 0.1% of the similar pairs may survive. LSH may miss this share, and the signature prefilter the rest.
MAX_MISSED_PAIRS = 0.0009


class Near(Section):
    """Removes near duplicates: MinHash proposes candidates, and their exact Jaccard similarity decides."""

    shingle: Annotated[Count, Field(le=64)] = 5
    """The number of lexical tokens in a shingle."""
    hashes: Annotated[Count, Field(le=1024)] = 64
    """The number of hashes in a MinHash signature."""
    bands: Count | None = None
    """The number of LSH bands; by default the fewest that miss under 0.1% of the pairs at the threshold."""
    threshold: Annotated[Fraction, Field(gt=0)] = 0.8
    """The Jaccard similarity of shingles from which two documents are near duplicates."""

    def _missed(self, bands: int) -> float:
        """Return the chance that a pair at the threshold agrees in none of this many LSH bands."""
        return float((1 - self.threshold ** (self.hashes // bands)) ** bands)

    def _fewest_bands(self) -> int | None:
        """Return the fewest bands that divide `hashes` and miss few enough pairs, or None if no number does."""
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


class Dedup(Section):
    """Says which kinds of duplicates are removed."""

    exact: bool = False
    """Removes documents that have the text or `solution` of an earlier one, ignoring differences in whitespace."""
    near: Annotated[Near | None, Switch] = None
    """Removes documents that are very similar to an earlier one."""
    lines: Annotated[Lines | None, Switch] = None
    """Cuts lines or paragraphs that many documents repeat."""
    substring: Annotated[Substring | None, Switch] = None
    """Cuts long runs of repeated text."""
    prefer: (
        Annotated[str, named(f"(?i){_SORT_KEY}(,{_SORT_KEY})*", "write columns as in `quality desc, date`")] | None
    ) = None
    """The columns that decide which duplicate stays, as in `quality desc, date`, with nulls last."""
    keep_released: bool = False
    """In a refresh, a document of the previous release stays in the place of a new duplicate, whatever `prefer` says.
    With `append`, that spares the shards that hold it.
    """

    @model_serializer(mode="wrap")
    def _serialized(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return without_defaults(self, serialize(self), "keep_released")

    @property
    def cuts(self) -> list[CorpusStep]:
        """Return the corpus steps in use that cut repeated text out of documents, in their order."""
        return [step for step in (self.lines, self.substring) if step]

    @property
    def sort_keys(self) -> list[tuple[str, str]]:
        """Parse `prefer` into the (column, direction) pairs that Arrow sorts by."""
        keys = [key.split() for key in self.prefer.split(",")] if self.prefer else []
        return [(name, "descending" if "desc" in map(str.lower, rest) else "ascending") for name, *rest in keys]


class FamilySettings(Section):
    """Says how related documents are joined into families."""

    link_min_chars: Whole = 200
    """A shared text of fewer characters does not join two families."""


class Split(Section):
    """Sets the sizes of the heldouts, which are filled with whole families."""

    seed: Whole | None = None
    """Seeds the choice of families; by default the recipe's `seed`."""
    validation: Whole = 0
    """The size of validation, in tokens."""
    test: Whole = 0
    """The size of test, in tokens."""
    validation_small: Whole = 0
    """The size of a subset of validation for frequent evaluation, which `megatron` outputs write."""

    @model_validator(mode="after")
    def _small_fits(self) -> Self:
        if self.validation_small > self.validation:
            raise ValueError(
                f"validation_small ({self.validation_small:,}) is a part of validation ({self.validation:,}); lower it"
            )
        return self


def _list_or_path(entry: Any) -> PlainValidator:
    """Return a validator for a path or a list of `entry`. A plain union would report each mistake twice."""

    def validate(given: Any) -> Any:
        return (
            given
            if isinstance(given, str)
            else TypeAdapter(tuple[entry, ...], config=Section.model_config).validate_python(given)
        )

    return PlainValidator(validate)


# A PlainValidator's default serializer handles a union twice, and warns the second time.
_AS_GIVEN = PlainSerializer(lambda given: given)


class Exclude(Section):
    """Names what no file of a release may contain. Each key is a list, or a file with one entry on each line."""

    groups: Annotated[tuple[Text, ...] | Text, _list_or_path(Text), _AS_GIVEN] = ()
    """The groups to remove from every source, each as a host, a URL, a field's value or a folder."""
    uids: Annotated[tuple[Whole, ...] | Text, _list_or_path(Whole), _AS_GIVEN] = ()
    """The uids of the documents to remove."""
