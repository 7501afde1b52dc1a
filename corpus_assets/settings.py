"""This module has the base class of every settings model, and the value types that the models share."""

import difflib
import itertools
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError


class Section(BaseModel):
    """A frozen mapping from a recipe. An unknown key is an error that names the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict | cls):
            raise ValueError(f"this must be a mapping with keys from {', '.join(cls.model_fields)}")
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise mistake_at(str(key), f"unknown key; {suggestion(str(key), cls.model_fields, 'keys here')}")
        return given


def without_defaults(section: Section, dumped: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Leave these keys out of a serialized section where they have their defaults.

    A release's id is a fingerprint of whole sections. So a key that is added to one changes no id until it is used.
    """
    unused = [key for key in keys if getattr(section, key) == type(section).model_fields[key].default]
    return {key: value for key, value in dumped.items() if key not in unused}


def mistake_at(key: str, message: str) -> ValidationError:
    """Return an error for a validator to raise, which points at one `key` of the section being validated."""
    kind = PydanticCustomError("mistake", "{message}", {"message": message})
    return ValidationError.from_exception_data("recipe", [{"type": kind, "loc": (key,), "input": None}])


def first_mistake(section: str, error: ValidationError) -> str:
    """Describe the first mistake that validating `section` found, after its dotted key."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, [section, *first['loc']]))}: {first['msg'].removeprefix('Value error, ')}"


def suggestion(given: str, known: Iterable[str], noun: str) -> str:
    """Return a hint for an unknown name: the closest known name, or else a list of them all."""
    close = difflib.get_close_matches(given.lower(), names := list(known), 1)
    return f"did you mean {close[0]}?" if close else f"the {noun} are {', '.join(names) or 'none'}"


def identifiers(stems: Iterable[str]) -> list[str]:
    """Turn texts into distinct names that Dagster accepts: `rank`, and `rank_2` for a second one of that name."""
    names: list[str] = []
    for text in stems:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", text)
        candidates = (stem + (f"_{number}" if number > 1 else "") for number in itertools.count(1))
        names.append(next(name for name in candidates if name not in names))
    return names


def _whole_number(value: Any) -> int:
    try:
        number = Decimal(re.sub(r",(?=\d{3}(\D|$))", "", str(value)))
        if number == number.to_integral_value() and abs(number) < 2**63:
            return int(number)
    except ArithmeticError:
        pass
    raise ValueError(f"{str(value)[:40]!r} is not a whole number below 2^63; write it like 250_000 or 50e9")


def _fraction(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


def _count_or_share(value: Any) -> int | float:
    try:
        number = float(_fraction(value))
        is_share = isinstance(value, float) or str(value).endswith("%") or 0 < number < 1
        if is_share and 0 <= number <= 1:
            return number
    except (TypeError, ValueError):
        pass
    with suppress(ValueError):
        if (count := _whole_number(value)) >= 0:
            return count
    raise ValueError(f"{str(value)[:40]!r} is neither a count nor a share; write it like 10 or 0.1%")


def validated(kind: Any, value: Any) -> Any:
    """Validate a value as a field of this type in a `Section` would be."""
    return _adapter(kind).validate_python(value)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _switch(value: Any) -> Any:
    if isinstance(value, bool | str):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


def without_credentials(location: str) -> str:
    """Return the location, or raise ValueError if it is a URL with a password or a query."""
    if re.search(r"://[^/]*:[^/]*@|https?://[^/]*@|://.*\?[^/]*=", location):
        raise ValueError(
            "a URL may not hold a password or a query, since it is recorded in the release; "
            "give credentials in the environment or under storage_options"
        )
    return location


def named(pattern: str, rule: str) -> AfterValidator:
    """Return a validator that rejects a name unless it matches `pattern`, and gives `rule` as the reason."""

    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"{name[:80]!r} cannot be used: {rule}")
        return name

    return AfterValidator(check)


Whole = Annotated[int, BeforeValidator(_whole_number), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_whole_number), Field(gt=0)]
Fraction = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=1)]
CountOrShare = Annotated[int | float, BeforeValidator(_count_or_share)]  # a float is a share
Ratio = Annotated[float, BeforeValidator(_fraction), Field(allow_inf_nan=False)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed), Field(min_length=1)]
Location = Annotated[Text, AfterValidator(without_credentials)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(_listed), Field(min_length=1)]

# Lets `key: true` stand for a section with its defaults, and `key: false` for none.
Switch = BeforeValidator(_switch)
