"""The keys that sources and screens share: which files to read, and how."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from corpus_assets.settings import Count, Locations, Section, Text

InputFormat = Literal["parquet", "json", "csv", "tsv", "arrow", "text", "megatron", "flat"]


class Chat(Section):
    template: Text = "{role}: {content}"
    join: str = "\n"
    role: Text = "role"
    content: Text = "content"

    @field_validator("template")
    @classmethod
    def _shows_content(cls, template: str) -> str:
        if "{content}" not in template:
            raise ValueError("the template must contain {content}")
        return template


class Files(Section):
    """A set of files and how to parse them."""

    files: Locations = ()
    format: InputFormat | None = None
    separator: Text | None = None
    encoding: Text = "utf-8"
    delimiter: Annotated[str, Field(min_length=1, max_length=1, pattern=r"^[\x01-\x7f]$")] | None = None
    quoted: bool | None = None
    # The cap keeps a document under 2^29 tokens, past which Megatron's 32-bit byte offsets overflow.
    max_record_bytes: Annotated[Count, Field(le=500_000_000)] = 128_000_000
    storage_options: dict[str, Any] = Field(default={}, exclude=True, repr=False)

    @field_validator("format", mode="before")
    @classmethod
    def _format_alias(cls, name: Any) -> Any:
        return "json" if name in ("jsonl", "ndjson") else name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; common ones are utf-8, utf-16 and cp1252") from None
        return codecs.lookup(name).name.removesuffix("-sig")
