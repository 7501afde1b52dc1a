"""Reads the start of a file, or of an archive's first members, for `corpus init`."""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from corpus_assets.errors import CorpusError
from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.detection import PLAIN_TEXT, identify, recognized, require_text, stated_by, suffix_of
from corpus_assets.readers.fields import as_list
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.protocol import Request
from corpus_assets.readers.records import NOT_TEXT, Leaf, leaves_of, open_content, read_leaf, worded_failures
from corpus_assets.readers.registry import is_document_format, readers
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.stages.ingest.file_access import with_retries

_SAMPLE_BYTES = 200_000
_SAMPLED_VALUES = 100
_KEPT_CHARACTERS = 2000

Values = dict[str, list[Any]]  # by field, some of its values that are not empty


@dataclass
class FileSample:
    """Holds what `corpus init` learned from the start of one file or archive member."""

    file: InputFile
    member: str
    size: int
    format: str | None = None
    keys: dict[str, Any] = field(default_factory=dict)  # the source settings that its reader drafts
    records: int = 0  # in its first batch
    values: Values = field(default_factory=dict)
    fault: str | None = None  # why it cannot be used, with its name

    @property
    def name(self) -> str:
        return f"{self.file.name}/{self.member}" if self.member else self.file.name

    @property
    def is_binary(self) -> bool:
        return bool(self.fault and self.fault.endswith(NOT_TEXT))

    @property
    def is_text(self) -> bool:
        """Tell whether the file holds text rather than records: a text file, or a document such as a PDF."""
        return self.format == PLAIN_TEXT or is_document_format(self.format)

    @property
    def named_rightly(self) -> bool:
        """Tell whether the file's name implies its format, so that the recipe need not state it."""
        return stated_by(self.name).format == self.format


def sample_file(file: InputFile, settings: Files, token_format: str | None, most_members: int) -> list[FileSample]:
    """Sample a file, or up to `most_members` members of an archive. `token_format` overrides format detection."""

    def read() -> list[FileSample]:
        with open_content(file, settings) as content:
            leaves = leaves_of(content, identify(content, settings), settings, file.name)
            return [_likeliest(file, leaf, settings, token_format) for leaf in itertools.islice(leaves, most_members)]

    try:
        return with_retries(file, settings, read)
    except CorpusError as error:
        if file.remote:
            raise
        return [FileSample(file, "", file.size, fault=str(error))]


def _likeliest(file: InputFile, leaf: Leaf, settings: Files, token_format: str | None) -> FileSample:
    """Sample a file in its most likely format. A .txt file may be a table, as exports and attachments often are."""
    document_format = settings.format or stated_by(leaf.content.name).format
    if is_document_format(document_format) and not token_format:  # parsing it would tell nothing about the source
        return FileSample(file, leaf.member, leaf.content.stored.size, document_format, {"separator": WHOLE_FILES})
    if leaf.format == PLAIN_TEXT and suffix_of(leaf.content.name) == ".txt" and not (settings.format or token_format):
        with worded_failures(file.name):
            format = recognized(leaf.content)
        if format and (table := _sample(file, leaf._replace(format=format), settings, None)).records > 1:
            return table
    return _sample(file, leaf, settings, token_format)


def _sample(file: InputFile, leaf: Leaf, settings: Files, token_format: str | None) -> FileSample:
    sample = FileSample(file, leaf.member, leaf.content.stored.size)
    request = Request(leaf.content, [""], False, _SAMPLE_BYTES, settings.max_record_bytes)
    try:
        with worded_failures(sample.name):
            sample.format = token_format or leaf.format or _token_format(leaf)
            reader = readers()[sample.format]
            if not reader.binary:
                require_text(leaf.content)
            sample.keys = reader.draft(request)
        if sample.format != PLAIN_TEXT and not reader.holds_tokens:
            _read_values(sample, leaf, settings.model_copy(update=sample.keys), request)
    except CorpusError as error:
        sample.fault = str(error)
    return sample


def _token_format(leaf: Leaf) -> str:
    head = leaf.content.open_bytes().read(64)
    for format, reader in readers().items():
        if reader.holds_tokens and reader.recognizes(head):
            return format
    raise UnreadableFile(NOT_TEXT)


def _read_values(sample: FileSample, leaf: Leaf, settings: Files, request: Request) -> None:
    """Fill in `sample.values`. The file is read twice: for the names of the fields, and then for their values."""
    if not (first := next(read_leaf(leaf, settings, request, sample.file.name), None)):
        return
    if len(first.problems) == first.count:
        raise CorpusError(f"{sample.name}: its first records cannot be read: {first.problems[0]}")
    request = replace(request, fields=["", *(name for name, count in Counter(first.available).items() if count == 1)])
    for records in itertools.islice(read_leaf(leaf, settings, request, sample.file.name), 20):
        sample.records += records.count
        for name in (name for name in records.columns if name not in ("", MEDIA_TYPE)):
            values = (value for value in as_list(records.columns[name][: 10 * _SAMPLED_VALUES]) if value or value == 0)
            if shortened := list(map(_shortened, itertools.islice(values, _SAMPLED_VALUES))):
                sample.values[name] = shortened
        if len(records.skipped) < records.count:
            return


def _shortened(value: Any) -> Any:
    if isinstance(value, bytes):  # a column of pictures is not one of text
        return "" if b"\0" in value[:_KEPT_CHARACTERS] else value[:_KEPT_CHARACTERS].decode(errors="replace")
    return value[:_KEPT_CHARACTERS] if isinstance(value, str | list) else value
