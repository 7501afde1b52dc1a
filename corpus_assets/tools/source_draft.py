"""Works out the sources that some files make: one for each kind of file."""

import glob
import os
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from corpus_assets.errors import CorpusError
from corpus_assets.ingest.source_files import arranged, matches_of
from corpus_assets.readers.detection import PLAIN_TEXT, is_note, stated_by, suffix_of
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.registry import format_named, readers
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.tools.field_draft import payload_keys, relation_keys
from corpus_assets.tools.file_samples import Sample, Values, sample_file
from corpus_assets.tools.glob_draft import globs_for

_MANY_FILES = 8
_OPENED_FILES, _OPENED_REMOTE_FILES, _OPENED_MEMBERS = 2000, 8, 400  # the files of each suffix, and all members
_DOCUMENT_BYTES = 1_000_000  # text files that are mostly larger than this hold many documents
_SHARD_NAME = re.compile(r"(?i)(part|shard|chunk|split|train|corpus)[-_.]?\d+\D*$")
_REMARKS = {
    "separator": "what ends a document: line, blank_line, file, or any literal string",
    "group": "documents of a group stay in one split",
    "eos_id": "a guess: check it against the tokenizer",
    "members": "those of the archives that this source reads",
}


@dataclass
class SourceDraft:
    settings: dict[str, Any]  # a source, as a recipe spells it
    remarks: dict[str, str]  # why, by key


@dataclass
class Drafts:
    sources: list[SourceDraft] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each a file's name and the cause


@dataclass
class _Kind:
    """Files or members that one source reads."""

    keys: dict[str, Any]
    samples: list[Sample]

    @property
    def field(self) -> str | None:
        return self.keys.get("text") or self.keys.get("token_ids")


def draft_sources(paths: list[str], encoding: str = "utf-8", format: str | None = None) -> Drafts:
    """A folder is looked at as a whole, and so are the files of one folder that are named one by one."""
    tokens = _token_format(format)
    settings = _settings(paths, encoding, None if tokens else format)
    roots: dict[tuple[str, bool], list[InputFile]] = defaultdict(list)
    for path in paths:
        if not (files := _files(path, settings)):
            raise CorpusError(f"{path}: no file matches it; correct the path")
        for file in files:
            is_folder = file.name.startswith(path.rstrip("/") + "/")
            roots[path.rstrip("/") if is_folder else os.path.dirname(file.name), is_folder].append(file)
    drafts = Drafts()
    for (root, is_folder), files in roots.items():
        wanted = [file for file in files if not (is_note(file.name) and len(files) > 1)] or files
        samples = _samples(wanted, settings, tokens)
        if faults := [sample.fault for sample in samples if sample.fault and sample.name in paths and len(files) == 1]:
            raise CorpusError(faults[0])
        kinds = _kinds(samples, root, is_folder)
        drafts.sources += [_source(kind, kinds, samples, root, is_folder, settings) for kind in kinds]
        used = {id(sample) for kind in kinds for sample in kind.samples}
        drafts.left_out += [
            sample.fault or f"{sample.name}: it holds no documents" for sample in samples if id(sample) not in used
        ]
    if not drafts.sources:
        cause = (drafts.left_out or [f"{paths[0]}: it holds no records"])[0]
        raise CorpusError(f"{cause}. No file there can be read as documents; give others, or --format or --encoding")
    _name_apart(drafts.sources)
    return drafts


def _token_format(format: str | None) -> str | None:
    try:
        return format_named(format) if format and readers()[format_named(format)].holds_tokens else None
    except ValueError as error:
        raise CorpusError(f"--format: {error}") from None


def _settings(paths: list[str], encoding: str, format: str | None) -> Files:
    try:
        return Files(files=tuple(paths), encoding=encoding, format=format)
    except ValidationError as error:
        raise CorpusError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _files(pattern: str, settings: Files) -> list[InputFile]:
    files = [match.as_input(stated_by(match.name).format) for match in matches_of(Path.cwd(), pattern, settings)]
    return arranged(files, settings, Path.cwd())


def _samples(files: list[InputFile], settings: Files, tokens: str | None) -> list[Sample]:
    """Of very many files, each one that is not opened is taken to be like the commonest of its suffix."""
    by_suffix: dict[str, list[InputFile]] = defaultdict(list)
    for file in files:
        by_suffix[suffix if (suffix := suffix_of(file.name))[1:].isalpha() else ""].append(file)
    samples: list[Sample] = []
    for own in by_suffix.values():
        is_table = own[0].format not in (None, PLAIN_TEXT)
        most = _OPENED_REMOTE_FILES if own[0].remote else _OPENED_FILES if is_table else _OPENED_FILES // 10
        opened = {file.name: file for file in own[:: len(own) // most + 1]}
        members = max(_OPENED_MEMBERS // len(opened), 5)
        found = [sample for file in opened.values() for sample in sample_file(file, settings, tokens, members)]
        samples += found
        if found:
            shapes = [(sample.format, tuple(sample.values), bool(sample.fault)) for sample in found]
            usual = found[shapes.index(statistics.mode(shapes))]
            samples += [replace(usual, file=file, size=file.size) for file in own if file.name not in opened]
    return samples


def _kinds(samples: list[Sample], root: str, is_folder: bool) -> list[_Kind]:
    usable = [sample for sample in samples if sample.format and not sample.fault and sample.size]
    texts = [sample for sample in usable if sample.format == PLAIN_TEXT]
    tables = _table_kinds([sample for sample in usable if sample.values])
    if not texts and not tables:
        return _token_kinds([sample for sample in usable if readers()[str(sample.format)].holds_tokens], samples)
    kinds = _text_kinds(texts, is_folder)
    # A few small tables among many documents, such as a repository's package.json, are documents too.
    in_tables = [sample for kind in tables for sample in kind.samples]
    incidental = len(in_tables) < len(texts) and all(sample.records < _MANY_FILES for sample in in_tables)
    if incidental and [kind.keys for kind in kinds] == [{"separator": WHOLE_FILES}]:
        return [_Kind(kinds[0].keys, [sample for sample in samples if sample.is_binary or not _is_damaged(sample)])]
    return [part for kind in tables for part in _by_subfolder(kind, root)] + kinds


def _is_damaged(sample: Sample) -> bool:
    """Whether it would stop a build that reads it as a document. A table's own faults would not."""
    return bool(sample.fault) and not (sample.format and sample.format != PLAIN_TEXT and sample.named_rightly)


def _table_kinds(samples: list[Sample]) -> list[_Kind]:
    """Files of one format with the same field for their documents."""
    by_keys: dict[str, _Kind] = {}
    for sample in samples:
        if payload := payload_keys(sample.values):
            keys = {"format": sample.format} | sample.keys | payload
            by_keys.setdefault(repr(keys), _Kind(keys, [])).samples.append(sample)
    kinds: list[_Kind] = []
    # A record or two say little about which field is the longest, so such a file follows the others.
    for kind in sorted(by_keys.values(), key=lambda kind: -len(kind.samples)):
        for sample in kind.samples.copy():
            alike = (one for one in kinds if one.keys | {"text": ""} == kind.keys | {"text": ""})
            leader = next((one for one in alike if set(one.samples[0].values) >= set(sample.values)), None)
            if leader and leader.field in sample.values and sample.records < _MANY_FILES:
                leader.samples.append(sample)
                kind.samples.remove(sample)
        kinds += [kind] if kind.samples else []
    return sorted(kinds, key=lambda kind: kind.samples[0].name)


def _by_subfolder(kind: _Kind, root: str) -> list[_Kind]:
    """A few subfolders with names of their own are a source each. Numbered ones and Hive's are parts of one."""
    folders: dict[str, list[Sample]] = defaultdict(list)
    for sample in kind.samples:
        folders[os.path.dirname(sample.file.name.removeprefix(root + "/")).partition("/")[0]].append(sample)
    if not root or len(folders) > _MANY_FILES or any(re.search(r"=|\d\d|^\d|^[A-Z]{2}$", name) for name in folders):
        return [kind]
    if all(sample.records < 2 for sample in kind.samples):
        return [kind]
    return [_Kind(kind.keys, own) for own in folders.values()]


def _text_kinds(samples: list[Sample], is_folder: bool) -> list[_Kind]:
    """Many small files are a document each, unless they have end tokens. Others are cut as their reader drafts."""
    if not samples:
        return []
    separators = [sample.keys["separator"] for sample in samples]
    usual = statistics.mode(separators)
    if usual.startswith("<"):
        return [_Kind({"separator": usual}, samples)]
    small = statistics.median(sample.size for sample in samples) < _DOCUMENT_BYTES
    shards = all(_SHARD_NAME.search(os.path.basename(sample.name)) for sample in samples)
    together = is_folder or any(sample.member for sample in samples)
    own_suffixes = any(suffix_of(sample.name) not in ("", ".txt", ".text") for sample in samples)
    if small and not shards and (len(samples) >= _MANY_FILES or (together and own_suffixes)):
        return [_Kind({"separator": WHOLE_FILES}, samples)]
    if shards or len(samples) >= _MANY_FILES:
        return [_Kind({"separator": usual}, samples)]
    return [
        _Kind({"separator": one}, [sample for sample in samples if sample.keys["separator"] == one])
        for one in dict.fromkeys(separators)
    ]


def _token_kinds(usable: list[Sample], samples: list[Sample]) -> list[_Kind]:
    """One format. One that needs no keys describes itself fully, and the other files are likely to be its own."""
    if not usable:
        return []
    chosen = min(usable, key=lambda sample: (len(sample.keys), -sample.size))
    own = [sample for sample in usable if sample.format == chosen.format]
    stems = {os.path.splitext(sample.name)[0] for sample in own}
    own += [sample for sample in samples if sample.is_binary and os.path.splitext(sample.name)[0] in stems]
    return [_Kind({"format": chosen.format} | chosen.keys, own)]


def _source(
    kind: _Kind, kinds: list[_Kind], samples: list[Sample], root: str, is_folder: bool, settings: Files
) -> SourceDraft:
    keys, remarks = dict(kind.keys), dict(_REMARKS)
    names = sorted({sample.file.name for sample in kind.samples})
    if all(sample.named_rightly for sample in kind.samples) and not settings.format:
        keys.pop("format", None)
    elif "separator" in keys and settings.format:
        keys = {"format": settings.format} | keys
    own = {id(sample) for sample in kind.samples}
    others = [sample for sample in samples if id(sample) not in own and sample.size and not sample.is_binary]
    loose = any(not sample.member for sample in kind.samples)
    if keys.get("separator") == WHOLE_FILES and is_folder and loose and not others:
        files = [root]
        remarks["separator"] = "each file is a document, grouped by its top folder"
    else:
        files = globs_for(names, lambda pattern: {file.name for file in _files(pattern, settings)}, "**/")
    if rivals := {sample.member for sample in others if sample.member and sample.file.name in names}:
        keys["members"] = _one_or_list(_member_globs({sample.member for sample in kind.samples} - {""}, rivals))
    if "text" in keys:
        values = _pooled(kind.samples)
        remarks["text"] = "the field with the documents, of: " + ", ".join(list(values)[:12])
        keys |= relation_keys({name: own for name, own in values.items() if not name.startswith(keys["text"])})
    if settings.encoding != "utf-8":
        keys["encoding"] = settings.encoding
    return SourceDraft({"name": _name(names, root, len(kinds) == 1), "files": _one_or_list(files)} | keys, remarks)


def _member_globs(members: set[str], rivals: set[str]) -> list[str]:
    """Only the first members were seen, so a bare suffix is preferred: it also reaches the later ones."""
    by_suffix = {"*" + glob.escape("".join(Path(member).suffixes[-1:])) for member in members}
    if not any(fnmatchcase(rival, pattern) for rival in rivals for pattern in by_suffix):
        return sorted(by_suffix)
    globs = globs_for(members, lambda pattern: {name for name in members | rivals if fnmatchcase(name, pattern)}, "")
    return [glob.escape(one) if one in members else one for one in globs]


def _pooled(samples: list[Sample]) -> Values:
    pooled: Values = defaultdict(list)
    for sample in samples[:: len(samples) // 50 + 1]:
        for name, own in sample.values.items():
            pooled[name] += own
    return dict(pooled)


def _one_or_list(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def _name(names: list[str], root: str, alone: bool) -> str:
    folder = os.path.commonprefix(names).rpartition("/")[0]
    if len(names) > 1 and (alone or folder != root):
        return Path(folder or root or ".").absolute().name
    return os.path.basename(names[0]).split(".")[0]


def _name_apart(sources: list[SourceDraft]) -> None:
    taken: set[str] = set()
    for source in sources:
        base = re.sub(r"[^a-z0-9_-]+", "_", source.settings["name"].lower()).strip("_-")[:50] or "source"
        name = next(name for name in [base, *(f"{base}_{n + 2}" for n in range(len(sources)))] if name not in taken)
        taken.add(name)
        source.settings["name"] = name
