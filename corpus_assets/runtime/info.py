"""The base of the small typed records that the store and a release hold."""

from pydantic import BaseModel, ConfigDict


class Info(BaseModel):
    """Frozen facts that are saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
