"""`Info` is the base of the small typed records that the store and a release hold."""

from pydantic import BaseModel, ConfigDict


class Info(BaseModel):
    """An immutable record that is saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
