"""Defines the settings that sources and screens share: which files to read, and how. Readers add their own keys."""

import codecs
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from corpus_assets.readers.file_list import FileList, ListOrGlobs
from corpus_assets.readers.protocol import Reader
from corpus_assets.readers.registry import format_named, is_document_format, reader_for, readers
from corpus_assets.settings import Count, Locations, Section, Text, Texts, mistake_at, suggestion

WHOLE_FILES = "file"  # the separator that makes each file one document


class Files(Section):
    """Names a set of files and how to parse them. Readers' keys are extra fields, omitted at their defaults."""

    model_config = ConfigDict(extra="allow")

    files: Annotated[Locations | FileList, ListOrGlobs] = ()
    """Paths, folders, globs or URLs, or a file that lists them; a file that matches twice is read once."""
    format: Annotated[str, AfterValidator(format_named)] | None = None
    """The input format; by default it is detected from the suffix, and then from the content."""
    # Declared here, and not only by the text reader, since it also decides how a folder is read.
    separator: Text | None = None
    """What divides a text file into documents: `line`, `blank_line`, `file`, or any literal string."""
    encoding: Text = "utf-8"
    """The encoding of JSON, CSV and text files."""
    # The cap keeps a document under 2^29 tokens, past which Megatron's 32-bit byte offsets overflow.
    max_record_bytes: Annotated[Count, Field(le=500_000_000)] = 128_000_000
    """A larger record is listed as `unreadable`."""
    members: Texts | None = None
    """Globs that choose the members of archives, in which `*` also matches `/`."""
    max_expansion: Count = 200
    """A file may unpack to this many times its size, or to 500 MB if that is more."""
    storage_options: dict[str, Any] = Field(default={}, exclude=True, repr=False)
    """Options for fsspec, such as credentials, which are recorded nowhere."""

    @property
    def whole_files(self) -> bool:
        return self.separator == WHOLE_FILES or is_document_format(self.format)

    @property
    def token_format(self) -> bool:
        return bool(self.format and readers()[self.format].holds_tokens)

    def reader(self, format: str) -> Reader:
        return reader_for(format, dict(self))

    def token_keys(self) -> list[str]:
        """List the keys in these settings that only the readers of token files accept."""
        if not self.model_extra:
            return []
        of_text = _keys_of(reader for reader in readers().values() if not reader.holds_tokens)
        return [key for key in self.model_extra if key not in of_text]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            raise ValueError(f"this must be a mapping with keys from {', '.join(cls.model_fields)}")
        checked = {key: value for key, value in given.items() if key in cls.model_fields}
        for key in (key for key in given if key not in cls.model_fields):
            if key not in (known := _keys_of(readers().values())):
                choice = suggestion(str(key), cls.model_fields | known, "keys here")
                raise mistake_at(str(key), f"unknown key; {choice}")
            if given[key] is not None and (value := _validated(key, known[key], given[key])) != known[key].default:
                checked[key] = value
        return checked

    @model_validator(mode="after")
    def _suits_its_format(self) -> Self:
        if self.format:
            try:
                self.reader(self.format)
            except ValidationError as error:
                missing = [str(item["loc"][0]) for item in error.errors() if item["type"] == "missing"]
                cause = f"give {' and '.join(missing)}" if missing else error.errors()[0]["msg"]
                raise ValueError(f"format {self.format}: {cause.removeprefix('Value error, ')}") from None
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; common ones are utf-8, utf-16 and cp1252") from None
        return codecs.lookup(name).name.removesuffix("-sig")


def _keys_of(chosen: Iterable[type[Reader]]) -> dict[str, FieldInfo]:
    return {key: field for reader in chosen for key, field in reader.model_fields.items()}


def _validated(key: str, field: FieldInfo, value: Any) -> Any:
    adapter = TypeAdapter[Any](field.rebuild_annotation(), config=ConfigDict(coerce_numbers_to_str=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise mistake_at(key, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
