"""Defines the `sources` and `screen` sections, which say where records come from and how to read them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from corpus_assets.readers.chat import Chat, chat_settings
from corpus_assets.readers.settings import Files
from corpus_assets.recipe.mix import Repeat
from corpus_assets.recipe.where.conditions import Where
from corpus_assets.settings import (
    Count,
    CountOrShare,
    Fraction,
    Location,
    Locations,
    Section,
    Switch,
    Text,
    Texts,
    Whole,
    named,
    without_defaults,
)
from corpus_assets.steps.protocol import RESERVED_COLUMNS
from corpus_assets.steps.registry import Steps

SCREEN_NEEDS_TEXT = (
    "a screen needs text, not token ids; to screen against a release's heldouts, use its provenance/heldouts.parquet"
)
SourceName = Annotated[
    str, named(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "it names files, so use up to 64 ASCII letters, digits, _ and -")
]


# These keys do not change how a record is read: they pick a source's files, or act on its documents afterwards.
_NOT_READING = {"files", "release", "terms", "max_documents", "max_unreadable", "tokenizer", "steps", "where", "repeat"}
_NOT_READING |= {"max_damaged_files"}
AssetName = Annotated[str, named(r"[A-Za-z0-9_-]+", "an asset key has letters, digits, _ and -")]


def _key_parts(key: Any) -> Any:
    """Split an asset key that is written as `a/b` into its parts."""
    return key.split("/") if isinstance(key, str) else key


class Grouping(Section):
    """Says which documents are related, and so share a split. Give one of `host`, `field`, `digest` and `folder`."""

    host: Text | None = None
    """Groups by the host of the URL in this field, in lower case and without port or `www.`."""
    field: Text | None = None
    """Groups by this field's value; a missing or blank value gives no group."""
    digest: Text | None = None
    """Groups by a hash of this field, which suits long values."""
    folder: Whole | None = None
    """Groups files by this many folder levels below the glob's fixed part; 0 turns grouping off."""
    scope: Literal["corpus", "source"] = "corpus"
    """Whether equal values are one group in the whole corpus, or only within this source."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_dump(exclude_none=True, exclude={"scope"})) != 1:
            raise ValueError("give exactly one of host, field, digest and folder")
        return self

    @property
    def column(self) -> str | None:
        return self.host or self.field or self.digest


class Join(Section):
    """Joins successive short records, such as sentences, into one document with the first record's fields."""

    entries: Annotated[Count, Field(ge=2, le=100_000)]
    """The most records in a document; a run also ends with its file or piece, and where the group changes."""
    separator: str = "\n"
    """The text between two records."""
    max_chars: Count | None = None
    """A record of more characters stays a document by itself."""


class Repositories(Section):
    """Joins the files of each group that survive dedup into one document, in the order of their paths."""

    path: Text | None = None
    """The field with a file's path; under `group: {folder: DEPTH}` it defaults to the path below that folder."""
    max_bytes: Annotated[Count, Field(le=100_000_000)] = 1_000_000
    """The most bytes of paths and contents in a document; a larger repository becomes several documents."""
    tokens: tuple[Text, Text] = ("<|repo_name|>", "<|file_sep|>")
    """The two special tokens that come before the repository's name and before each file."""

    @model_validator(mode="after")
    def _distinct_tokens(self) -> Self:
        if self.tokens[0] in self.tokens[1] or self.tokens[1] in self.tokens[0]:
            raise ValueError("tokens: one of the two tokens contains the other; give two distinct ones")
        return self


def _entries(given: Any) -> Any:
    """Expand the shorthand `join: 16` to `join: {entries: 16}`."""
    return given if given is None or isinstance(given, dict | Join) else {"entries": given}


class Source(Files):
    """Describes one input: its files, the meaning of its fields, and its own steps."""

    name: SourceName
    """Names the source, in letters, digits, `_` and `-`; uids depend on it."""
    release: Text | None = None
    """A release whose train split is read as token ids, instead of `files`."""
    text: Text = "text"
    """The field that holds the document; dots reach nested fields, through lists too."""
    id: Text | None = None
    """A field that identifies the record, so that its uid survives a renamed file."""
    chat: Annotated[Chat | None, Switch, BeforeValidator(chat_settings)] = None
    """Renders `text` as a list of chat messages; `chat: tokenizer` uses the loaded tokenizer's template."""
    join: Annotated[Join | None, BeforeValidator(_entries)] = None
    """Joins successive short records into one document; a bare number sets `entries`."""
    repositories: Annotated[Repositories | None, Switch] = None
    """Joins the files of each group into one document, after dedup."""
    solution: Text | None = None
    """A field that is a second key for exact dedup, such as an exercise's answer."""
    derived_from: Text | None = None
    """A field with the text that this document was made from; it joins the family of any document with that text."""
    group: Grouping | None = None
    """Which documents must share a split; by default each record stands alone, and whole files are grouped by their top
    folder.
    """
    token_ids: Text | None = None
    """The field that holds token ids, in a source that is already tokenized."""
    eos_id: Annotated[Whole, Field(lt=2**31)] | None = None
    """The end token of a token source, which is added to each row that lacks it; only unpacked Parquet outputs do
    without.
    """
    tokenizer: Location | None = None
    """The tokenizer that made a token source's ids, so that a mismatch is refused."""
    max_documents: Count | None = None
    """Reads only this many records, in the order of the file names."""
    max_unreadable: Fraction = 0.01
    """The build stops if a larger share of the records is unreadable; the default rises to at most 50% with the share
    of PDFs and similar files.
    """
    max_damaged_files: CountOrShare = 0
    """How many files may be damaged or missing, as a count or a share such as `0.1%`; each gives no record, and is
    named in the manifest.
    """
    terms: str | None = None
    """The source's licence or terms of use, for the dataset card."""
    keep: Literal["all"] | Texts | None = None
    """The input fields that travel with each document as columns."""
    steps: Steps = ()
    """Steps that filter, edit or annotate this source's documents, before the recipe's steps."""
    where: Where | None = None
    """A SQL condition that this source's documents must meet, or they are removed as `filtered`."""
    repeat: Repeat = 1.0
    """How often train holds each document, as a number or as SQL over the document's columns; with 2.5, documents with
    half of the tokens get a third copy.
    """
    # Excluded from dumps, since it says when to build and not what.
    asset: Annotated[tuple[AssetName, ...], BeforeValidator(_key_parts), Field(min_length=1)] | None = Field(
        default=None, exclude=True
    )
    """The key of your own Dagster asset that writes the files; it is not recorded in the release."""

    @property
    def pretokenized(self) -> bool:
        return bool(self.token_ids or self.release or self.token_format)

    @property
    def payload(self) -> str:
        """Return the name of the field that holds the document's text or token ids."""
        return (self.token_ids or "input_ids") if self.pretokenized else self.text

    @property
    def fields(self) -> list[str]:
        """List every input field that is read, starting with the payload."""
        mapped = [self.payload, self.solution, self.derived_from, self.group and self.group.column, self.id]
        mapped += [*(self.chat.fields if self.chat else ()), self.repositories.path if self.repositories else None]
        return list(dict.fromkeys(name for name in [*mapped, *self.kept_fields] if name))

    @property
    def masks_loss(self) -> bool:
        """Tell whether only a part of each document is trained on."""
        return bool(self.chat and self.chat.masks_loss)

    @property
    def group_scope(self) -> str | None:
        """Return the source's name if its groups are private to it, or None if it shares them with other sources."""
        return self.name if self.group and self.group.scope == "source" else None

    @property
    def kept_fields(self) -> tuple[str, ...]:
        """Return the fields that `keep` lists. With `keep: all` this is empty, since each file decides them."""
        return self.keep if isinstance(self.keep, tuple) else ()

    def reading(self) -> dict[str, Any]:
        """Return the settings that decide how a file's records are read, for fingerprints."""
        paths = {"path": self.repositories.path} if self.repositories else {}
        return self.model_dump(mode="json", exclude={*_NOT_READING, "repositories"}) | paths

    def how_to_read(self) -> dict[str, Any]:
        """Serialize this as a valid source that reads the same records, without its steps and credentials."""
        left_out = {"steps", "release" if self.files else "files"}
        return self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)

    @model_serializer(mode="wrap")
    def _serialized(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        dumped = serialize(self)
        return without_defaults(self, dumped, *dumped.keys() & {"max_damaged_files"})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.files) == bool(self.release):
            raise ValueError("give either files (a glob or a list of them) or release (a release's folder)")
        if taken := [name for name in self.kept_fields if name in RESERVED_COLUMNS or name == self.payload]:
            raise ValueError(f"keep: every document has {taken[0]!r} already, so it cannot be a column; remove it")
        if self.join and (self.solution or self.derived_from):
            raise ValueError("join would lose the solution or derived_from of all records but the first; remove it")
        if self.join and self.masks_loss:
            raise ValueError("join would run chats together, and chat.loss masks each one alone; remove one of the two")
        text_keys = ("text", "chat", "separator", "join", "repositories", "steps")
        token_keys = ("eos_id", "tokenizer", *self.token_keys())
        fields = type(self).model_fields
        for key in text_keys if self.pretokenized else token_keys:
            if key not in fields or getattr(self, key) != fields[key].default:
                kind = "text" if self.pretokenized else "token"
                raise ValueError(f"{key} applies to {kind} sources only; remove it")
        return self

    @model_validator(mode="after")
    def _repositories_have_names_and_paths(self) -> Self:
        if not self.repositories:
            return self
        if not self.group or self.group.folder == 0:
            raise ValueError("repositories: the group names each repository; add one, such as {field: repo_name}")
        if not (self.repositories.path or self.group.folder):
            raise ValueError("repositories: name the field that has each file's path, as in {path: path}")
        if self.chat or self.join:
            raise ValueError(f"repositories joins files, so it cannot go with {'chat' if self.chat else 'join'}")
        return self


READING_KEYS = [key for key, field in Source.model_fields.items() if key not in _NOT_READING and not field.exclude]


class Screen(Files):
    """Describes a benchmark or an older heldout whose items must not be trained on."""

    files: Locations
    """The benchmark's files, or a release's `provenance/heldouts.parquet`."""
    name: Text | None = None
    """The benchmark's name on the card, in the report and in `contamination.parquet`; by default its first `files`."""
    fields: Texts = ("text",)
    """The fields that together make an item: first the question, and then its choices or its answer."""
    action: Literal["remove", "report"] = "remove"
    """Whether a document that holds an item is removed as `contaminated`, or stays and is only listed."""
    threshold: Annotated[Fraction, Field(gt=0)] = 0.6
    """A document holds an item if it contains this share of the weighted n-grams of one of the item's long passages."""

    @model_validator(mode="after")
    def _holds_text(self) -> Self:
        if self.token_format or any(name.endswith((".bin", ".idx")) for name in self.files):
            raise ValueError(SCREEN_NEEDS_TEXT)
        return self
