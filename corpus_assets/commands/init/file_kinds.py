"""Sorts the files that `corpus init` sampled into kinds, each of which one source can read."""

import os
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from corpus_assets.commands.init.field_draft import payload_keys
from corpus_assets.commands.init.file_samples import FileSample
from corpus_assets.extraction.media_types import HTML
from corpus_assets.readers.detection import PLAIN_TEXT, suffix_of
from corpus_assets.readers.fields import TEXT_NAMES
from corpus_assets.readers.registry import is_document_format, readers
from corpus_assets.readers.settings import WHOLE_FILES
from corpus_assets.readers.whole_files import CODE_SUFFIXES, MARKUP_SUFFIXES, media_type_of

_MANY_FILES = 8
_DOCUMENT_BYTES = 1_000_000  # text files that are mostly larger than this hold many documents
_STRAY_BYTES = 100_000
_BULK_SUFFIXES = ("", ".txt", ".text", ".raw", ".tokens")
_SHARD_NAME = re.compile(r"(?i)(part|shard|chunk|split|train|corpus)[-_.]?\d+\D*$")


@dataclass
class FileKind:
    """Groups the files or archive members that one source will read, with that source's settings."""

    keys: dict[str, Any]
    samples: list[FileSample]

    @property
    def field(self) -> str | None:
        return self.keys.get("text") or self.keys.get("token_ids")


def is_code(name: str) -> bool:
    return suffix_of(name) in CODE_SUFFIXES


def _is_authored(sample: FileSample) -> bool:
    """Tell whether a file is one document that no separator may split: a PDF, a saved page or Markdown."""
    if is_document_format(sample.format) or media_type_of(sample.name) == HTML:
        return True
    return suffix_of(sample.name) in MARKUP_SUFFIXES and sample.size < _DOCUMENT_BYTES


def _is_bulk(sample: FileSample) -> bool:
    """Tell whether a text file holds many documents, judging by its size, name and separator alone."""
    holds_many = sample.size >= _DOCUMENT_BYTES or sample.keys["separator"].startswith("<")
    return suffix_of(sample.name) in _BULK_SUFFIXES and (holds_many or bool(_SHARD_NAME.search(sample.name)))


def _is_code_tree(texts: list[FileSample], tables: list[FileSample]) -> bool:
    """Tell whether source files outnumber and outweigh the tables, which are then fixtures and configuration."""
    code = [sample.size for sample in texts if is_code(sample.name)]
    data = [sample.size for sample in tables if suffix_of(sample.name) != ".json" or sample.size > _DOCUMENT_BYTES]
    return len(code) >= max(len(tables), _MANY_FILES) and sum(code) > sum(data)


def kinds_of(samples: list[FileSample], root: str, is_folder: bool) -> list[FileKind]:
    """Group sampled files into kinds, each of which becomes one source. Unusable files are left out."""
    usable = [sample for sample in samples if sample.format and not sample.fault and sample.size]
    texts = [sample for sample in usable if sample.is_text]
    tables = _table_kinds([sample for sample in usable if sample.values])
    tokens = [sample for sample in usable if readers()[str(sample.format)].holds_tokens]
    if not texts and not tables:
        return _token_kinds(tokens, samples)
    kinds = _text_kinds(texts, is_folder)
    # A few small tables among many documents, such as a repository's package.json, are documents too.
    in_tables = [sample for kind in tables for sample in kind.samples]
    incidental = len(in_tables) < len(texts) and all(map(_is_incidental, in_tables))
    if (incidental or _is_code_tree(texts, in_tables)) and [kind.keys for kind in kinds] == [
        {"separator": WHOLE_FILES}
    ]:
        return [FileKind(kinds[0].keys, [sample for sample in samples if sample.is_binary or not _is_damaged(sample)])]
    tables = [kind for kind in tables if not _holds_labels(kind)] or (tables if not kinds else [])
    if tables and len(texts) < _MANY_FILES:
        kinds = _text_kinds([sample for sample in texts if not (is_folder and _is_stray(sample))], is_folder)
    return [part for kind in tables for part in _by_subfolder(kind, root)] + kinds + _token_kinds(tokens, samples)


def _is_incidental(table: FileSample) -> bool:
    return table.records < _MANY_FILES and table.size < _DOCUMENT_BYTES


def _holds_labels(kind: FileKind) -> bool:
    """Tell whether a table's longest field has only ids or tags, as a table of metadata does."""
    if "text" not in kind.keys or kind.field in TEXT_NAMES:
        return False
    values = (value for sample in kind.samples for value in sample.values[str(kind.field)])
    return all(isinstance(value, str) and re.fullmatch(r"[!-~]{0,40}", value) for value in values)


def _is_stray(sample: FileSample) -> bool:
    """Tell whether a file is a small script or configuration file, such as come with a data set's tables."""
    known = (*_BULK_SUFFIXES, *readers()[PLAIN_TEXT].suffixes)
    return sample.size < _STRAY_BYTES and suffix_of(sample.name) not in known and not _is_authored(sample)


def _is_damaged(sample: FileSample) -> bool:
    """Tell whether a file would stop a build that reads it as one document. A fault in parsing a table would not."""
    return bool(sample.fault) and not (sample.format and sample.format != PLAIN_TEXT and sample.named_rightly)


def _table_kinds(samples: list[FileSample]) -> list[FileKind]:
    """Group tables by their format and by the field that holds their documents."""
    by_keys: dict[str, FileKind] = {}
    for sample in samples:
        if payload := payload_keys(sample.values):
            keys = {"format": sample.format} | sample.keys | payload
            by_keys.setdefault(repr(keys), FileKind(keys, [])).samples.append(sample)
    kinds: list[FileKind] = []
    # A record or two say little about which field is the longest, so such a file follows the others.
    for kind in sorted(by_keys.values(), key=lambda kind: -len(kind.samples)):
        for sample in kind.samples.copy():
            alike = (other for other in kinds if other.keys | {"text": ""} == kind.keys | {"text": ""})
            leader = next((other for other in alike if set(other.samples[0].values) >= set(sample.values)), None)
            if leader and leader.field in sample.values and sample.records < _MANY_FILES:
                leader.samples.append(sample)
                kind.samples.remove(sample)
        kinds += [kind] if kind.samples else []
    return sorted(kinds, key=lambda kind: kind.samples[0].name)


def _by_subfolder(kind: FileKind, root: str) -> list[FileKind]:
    """Split a kind by subfolder if it has a few named ones. Numbered and Hive-style folders stay one source."""
    folders: dict[str, list[FileSample]] = defaultdict(list)
    for sample in kind.samples:
        folders[os.path.dirname(sample.file.name.removeprefix(root + "/")).partition("/")[0]].append(sample)
    if not root or len(folders) > _MANY_FILES or any(re.search(r"=|\d\d|^\d|^[A-Z]{2}$", name) for name in folders):
        return [kind]
    if all(sample.records < 2 for sample in kind.samples):
        return [kind]
    return [FileKind(kind.keys, folder_samples) for folder_samples in folders.values()]


def _text_kinds(samples: list[FileSample], is_folder: bool) -> list[FileKind]:
    """Group text files into kinds.

    Beside PDFs, saved pages or Markdown, each text file is one document too, unless it clearly holds many.
    """
    if not any(map(_is_authored, samples)):
        return _separated_kinds(samples, is_folder)
    documents = [sample for sample in samples if not _is_bulk(sample)]
    bulk = _separated_kinds([sample for sample in samples if _is_bulk(sample)], is_folder)
    documents += [sample for kind in bulk if kind.keys["separator"] == WHOLE_FILES for sample in kind.samples]
    return [
        FileKind({"separator": WHOLE_FILES}, documents),
        *(kind for kind in bulk if kind.keys["separator"] != WHOLE_FILES),
    ]


def _separated_kinds(samples: list[FileSample], is_folder: bool) -> list[FileKind]:
    """Group text files by the separator that their reader drafts.

    Many small files are one document each instead, unless they contain end tokens.
    """
    if not samples:
        return []
    usual = statistics.mode(sample.keys["separator"] for sample in samples)
    small = statistics.median(sample.size for sample in samples) < _DOCUMENT_BYTES
    shards = all(_SHARD_NAME.search(os.path.basename(sample.name)) for sample in samples)
    many = len(samples) >= _MANY_FILES
    together = is_folder or any(sample.member for sample in samples)
    own_suffixes = together and any(suffix_of(sample.name) not in _BULK_SUFFIXES for sample in samples)
    documents = small and not shards and len(samples) > 1 and (many or own_suffixes or usual == WHOLE_FILES)
    if documents and not usual.startswith("<"):
        return [FileKind({"separator": WHOLE_FILES}, samples)]
    by_separator: dict[str, list[FileSample]] = defaultdict(list)
    for sample in samples:
        separator = usual if shards or many else sample.keys["separator"]
        by_separator["line" if separator == WHOLE_FILES else separator].append(sample)
    return [FileKind({"separator": separator}, files) for separator, files in by_separator.items()]


def _token_kinds(usable: list[FileSample], samples: list[FileSample]) -> list[FileKind]:
    """Pick one token format, preferring a self-describing one, and group its files as one kind.

    Binary files with the same stems are included, since they probably belong to that format.
    """
    if not usable:
        return []
    chosen = min(usable, key=lambda sample: (len(sample.keys), -sample.size))
    files = [sample for sample in usable if sample.format == chosen.format]
    stems = {os.path.splitext(sample.name)[0] for sample in files}
    files += [sample for sample in samples if sample.is_binary and os.path.splitext(sample.name)[0] in stems]
    return [FileKind({"format": chosen.format} | chosen.keys, files)]
