"""The `sources` and `screen` sections: where records come from and how to read them."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from corpus_assets.settings import (
    Count,
    Fraction,
    Location,
    Locations,
    Section,
    Switch,
    Text,
    Texts,
    Whole,
    named,
)

SCREEN_NEEDS_TEXT = "a screen needs text, not token ids; a release has its heldouts' in provenance/heldouts.parquet"
InputFormat = Literal["parquet", "json", "csv", "tsv", "arrow", "text", "megatron", "flat"]
SourceName = Annotated[
    str, named(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "it names files, so use up to 64 ASCII letters, digits, _ and -")
]


class Group(Section):
    """What makes two documents of a source relatives from the start."""

    host: Text | None = None
    field: Text | None = None
    digest: Text | None = None
    folder: Whole | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of host, field, digest and folder")
        return self

    @property
    def column(self) -> str | None:
        return self.host or self.field or self.digest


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


class Source(Files):
    name: SourceName
    release: Text | None = None
    text: Text = "text"
    chat: Annotated[Chat | None, Switch] = None
    solution: Text | None = None
    derived_from: Text | None = None
    group: Group | None = None
    token_ids: Text | None = None
    eos_id: Annotated[Whole, Field(lt=2**31)] | None = None
    dtype: Literal["uint16", "int32", "uint32"] | None = None
    tokenizer: Location | None = None
    max_documents: Count | None = None
    max_unreadable: Fraction = 0.01
    terms: str | None = None

    @property
    def pretokenized(self) -> bool:
        return bool(self.token_ids or self.release or self.format in ("megatron", "flat"))

    @property
    def payload(self) -> str:
        """The field that holds the document."""
        return (self.token_ids or "input_ids") if self.pretokenized else self.text

    @property
    def fields(self) -> list[str]:
        """Every field that is read, the payload first."""
        mapped = [self.payload, self.solution, self.derived_from, self.group and self.group.column]
        return list(dict.fromkeys(name for name in mapped if name))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.files) == bool(self.release):
            raise ValueError("give either files (a glob or a list of them) or release (a release's folder)")
        if self.format == "flat" and (self.dtype is None or self.eos_id is None):
            raise ValueError("a flat file does not describe itself: give dtype and eos_id")
        text_keys, token_keys = ("text", "chat", "separator"), ("eos_id", "dtype", "tokenizer")
        for key in text_keys if self.pretokenized else token_keys:
            if getattr(self, key) != type(self).model_fields[key].default:
                kind = "text" if self.pretokenized else "token"
                raise ValueError(f"{key} applies to {kind} sources only; remove it")
        return self


class Screen(Files):
    files: Locations
    fields: Texts = ("text",)
    threshold: Annotated[Fraction, Field(gt=0)] = 0.6

    @model_validator(mode="after")
    def _holds_text(self) -> Self:
        if self.format in ("megatron", "flat") or any(name.endswith((".bin", ".idx")) for name in self.files):
            raise ValueError(SCREEN_NEEDS_TEXT)
        return self
