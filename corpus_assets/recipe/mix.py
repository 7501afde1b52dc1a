"""Defines the sections that say what train holds: `budget` and `phases`, their shares, and a source's `repeat`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from corpus_assets.recipe.where.conditions import Where, parse_expression
from corpus_assets.settings import Count, Fraction, Ratio, Section, Text, Texts, named

MAX_PHASES = 16
MAX_REPEAT = 1000
MAX_STRATA = 10_000
SOURCE = "source"
NO_VALUE = "null"  # the stratum of the documents that lack a value
ROUNDING = 1e-6  # by which shares may miss 1


def _share(given: Any) -> "float | NestedShare":
    """Validate a number or a mapping. A plain union would report each mistake twice."""
    return TypeAdapter(NestedShare if isinstance(given, dict) else Fraction).validate_python(given)


def _spell_share(share: "float | NestedShare") -> Any:
    return share.model_dump(mode="json", exclude_defaults=True) if isinstance(share, NestedShare) else share


def _stratum_names(given: Any) -> Any:
    """Spell the keys that YAML reads as numbers, booleans or null as a column's values are spelled."""
    if not isinstance(given, dict):
        return given
    return {key if isinstance(key, str) else json.dumps(key).removesuffix(".0"): share for key, share in given.items()}


Share = Annotated[Any, PlainValidator(_share), PlainSerializer(_spell_share)]


class Division(Section):
    """Divides documents into strata by a column, and gives each stratum its share of the tokens."""

    by: Text = SOURCE
    """The column or input field whose values are the strata; documents without a value are the stratum `null`."""
    shares: Annotated[dict[str, Share] | None, BeforeValidator(_stratum_names)] = None
    """The shares of some or all strata, as in `{de: 0.3}`; the others divide the rest. A stratum is divided further by
    a mapping with the keys `share`, `by`, `shares` and `alpha`.
    """
    alpha: Fraction | None = None
    """Makes the shares that are not given proportional to the strata's tokens to this power, so 0 makes them equal."""

    @property
    def given_shares(self) -> dict[str, float]:
        shares = {name: getattr(share, "share", share) for name, share in (self.shares or {}).items()}
        return {name: share for name, share in shares.items() if share is not None}

    @property
    def nested(self) -> dict[str, "NestedShare"]:
        return {name: share for name, share in (self.shares or {}).items() if isinstance(share, NestedShare)}

    def divisions(self) -> Iterator["Division"]:
        """Yield this division and all that are nested in it."""
        yield self
        for inner in self.nested.values():
            yield from inner.divisions()

    @model_validator(mode="after")
    def _at_most_the_whole(self) -> Self:
        if (total := sum(self.given_shares.values())) > 1 + ROUNDING:
            raise ValueError(f"shares add up to {total:g}; they must add up to 1, or to less for the other strata")
        return self


class NestedShare(Division):
    """Gives a stratum its share, and divides it further."""

    share: Fraction | None = None
    """The stratum's share; by default it takes part in the rest."""


class Mix(Division):
    """Holds the keys that `budget` and a phase have in common."""

    tokens: Count | None = None
    where: Where | None = None
    """A SQL condition for the documents that may be drawn. It also sees `source`, `tokens` and `cluster_size`."""
    max_repeat: Annotated[Count, Field(le=100)] = 1
    """How often a document may be drawn, counting its draws in all phases that allow no more than this one."""

    @property
    def takes_all(self) -> bool:
        """Tell whether it draws each document that it admits, since nothing limits it."""
        return self.tokens is None and not self.shares and self.alpha is None

    @property
    def key(self) -> str:
        """Return how messages name this section."""
        return "budget"

    def require_known_sources(self, names: list[str]) -> None:
        """Raise ValueError if it names a source that is not among `names`, or leaves a share to none."""
        for division in self.divisions():
            for name in [*(getattr(division, "sample", None) or ()), *(division.shares or ())]:
                if division.by == SOURCE and name not in names:
                    raise ValueError(f"{self.key}: no source is named {name!r}; the sources are {', '.join(names)}")
            total = sum(division.given_shares.values())
            if division.by == SOURCE and set(division.given_shares) == set(names) and total < 1 - ROUNDING:
                raise ValueError(f"{self.key}: shares add up to {total:g}; they must add up to 1")


class Budget(Mix):
    """Sets the corpus's exact size and mix. Documents that are not drawn are removed as `over_budget`."""

    tokens: Count | None = None
    """The size of train, validation and test together, in characters if the recipe has no tokens; by default the most
    that the shares allow.
    """
    sample: Texts | None = None
    """Instead of a mix, the sources to sample, while the others are kept whole."""

    def samples_sources(self, names: list[str]) -> bool:
        """Tell whether it only samples each of the sources `names` once, to a size and perhaps to a share for each."""
        keys = set(self.model_dump(exclude_defaults=True))
        complete = not self.shares or (set(self.shares) == set(names) and not self.nested)
        return "tokens" in keys and keys <= {"tokens", "sample", "shares"} and complete

    @model_validator(mode="after")
    def _sample_stands_alone(self) -> Self:
        if self.sample and (others := sorted(set(self.model_dump(exclude_defaults=True)) - {"tokens", "sample"})):
            raise ValueError(f"give sample or {others[0]}, not both")
        if self.sample and not self.tokens:
            raise ValueError("sample needs tokens, the size to sample to")
        return self


class Phase(Mix):
    """Sets the size and mix of one phase of training. Its files lie in `phases/<name>/`."""

    name: Annotated[str, named(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "it names a folder, so use letters, digits, _ and -")]
    """Names the phase and its folder."""
    tokens: Count | None = None
    """The phase's size; by default each document that it admits once, or with shares the most that they allow."""

    @property
    def key(self) -> str:
        return f"phase {self.name}"


def _repeat(given: Any) -> float | str:
    """Validate a number, which may be typed as text such as `1e1` or `150%`, or else a SQL expression."""
    try:
        float(str(given).removesuffix("%"))
    except ValueError:
        if isinstance(given, str):
            parse_expression(given)
            return given
    return TypeAdapter(Annotated[Ratio, Field(gt=0, le=MAX_REPEAT)]).validate_python(given)


Repeat = Annotated[float | str, PlainValidator(_repeat), PlainSerializer(lambda given: given)]
