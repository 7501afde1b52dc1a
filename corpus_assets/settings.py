"""Value types that the recipe's sections share."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)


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


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _switch(value: Any) -> Any:
    if isinstance(value, bool | str):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


def _no_credentials(location: str) -> str:
    if re.search(r"://[^/]*:[^/]*@|https?://[^/]*@|://.*\?[^/]*=", location):
        raise ValueError(
            "a URL may not hold a password or a query, since it is recorded in the release; "
            "give credentials in the environment or under storage_options"
        )
    return location


def named(pattern: str, rule: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"{name[:80]!r} cannot be used: {rule}")
        return name

    return AfterValidator(check)


Whole = Annotated[int, BeforeValidator(_whole_number), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_whole_number), Field(gt=0)]
Fraction = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed), Field(min_length=1)]
Location = Annotated[Text, AfterValidator(_no_credentials)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(_listed), Field(min_length=1)]

# Lets `key: true` stand for a section with its defaults, and `key: false` for none.
Switch = BeforeValidator(_switch)
