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

from corpus_assets.commands.init.field_draft import relation_keys
from corpus_assets.commands.init.file_kinds import FileKind, kinds_of
from corpus_assets.commands.init.file_samples import FileSample, Values, sample_file
from corpus_assets.commands.init.glob_draft import globs_for
from corpus_assets.errors import CorpusError
from corpus_assets.readers.detection import PLAIN_TEXT, is_document, is_note, stated_by, suffix_of
from corpus_assets.readers.files import FoundFile, InputFile
from corpus_assets.readers.registry import format_named, readers
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.readers.whole_files import MARKUP_SUFFIXES
from corpus_assets.stages.ingest.source_files import arranged, matches_of

_OPENED_FILES, _OPENED_REMOTE_FILES, _OPENED_MEMBERS = 2000, 8, 400  # the files of each suffix, and all members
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


def draft_sources(paths: list[str], encoding: str = "utf-8", format: str | None = None) -> Drafts:
    """Draft a source for each kind of file under these paths, and list the files that are left out.

    A folder is judged as a whole, and so are the files of one folder that are named one by one.
    """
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
        wanted = [file for file in files if not is_note(file.name) or is_document(file.name)] or files
        samples = _samples(wanted, settings, tokens)
        if faults := [sample.fault for sample in samples if sample.fault and sample.name in paths and len(files) == 1]:
            raise CorpusError(faults[0])
        kinds = kinds_of(samples, root, is_folder)
        if documents := next((kind for kind in kinds if kind.keys.get("separator") == WHOLE_FILES), None):
            found = _further_documents(sorted(set(files) - set(wanted), key=lambda file: file.name), samples, settings)
            samples = [sample for sample in samples if sample.name not in found]
            documents.samples += found.values()
        drafts.sources += [_source(kind, kinds, samples, root, is_folder, settings) for kind in kinds]
        used = {id(sample) for kind in kinds for sample in kind.samples}
        drafts.left_out += [
            sample.fault or f"{sample.name}: it holds no documents" for sample in samples if id(sample) not in used
        ]
    if not drafts.sources:
        cause = (drafts.left_out or [f"{paths[0]}: it holds no records"])[0]
        raise CorpusError(f"{cause}. No file there can be read as documents; give others, or --format or --encoding")
    # Ids can join text only under the tokenizer that made them, which no file names.
    if texts := [source for source in drafts.sources if source.settings.keys() & {"text", "separator"}]:
        drafts.left_out += [
            f"{source.settings['files']}: it holds token ids; to mix them with text, add them and load their tokenizer"
            for source in drafts.sources
            if source not in texts
        ]
        drafts.sources = texts
    _name_apart(drafts.sources)
    return drafts


def draft_one_source(matches: list[FoundFile], encoding: str, format: str | None) -> SourceDraft:
    """Draft a source for the commonest kind among these files, and name each of them in it."""
    tokens = _token_format(format)
    settings = _settings([match.name for match in matches], encoding, None if tokens else format)
    files = [match.as_input(stated_by(match.name).format) for match in matches]
    samples = _samples(arranged(files, settings, Path.cwd()), settings, tokens)
    if not (kinds := kinds_of(samples, "", False)):
        cause = next((sample.fault for sample in samples if sample.fault), f"{matches[0].name}: it holds no records")
        raise CorpusError(f"{cause}. No listed file can be read as documents; give --format or --encoding")
    return _source(max(kinds, key=lambda kind: len(kind.samples)), kinds, samples, None, False, settings)


def _further_documents(notes: list[InputFile], samples: list[FileSample], settings: Files) -> dict[str, FileSample]:
    """Return by name the files that count only among documents: a README, and text that has a byte-order mark."""
    refused = [sample.file for sample in samples if sample.is_text and sample.fault and not sample.member]
    files = [note for note in notes if suffix_of(note.name) in MARKUP_SUFFIXES] + refused
    found = _samples(files, settings.model_copy(update={"separator": WHOLE_FILES}), None)
    return {sample.name: sample for sample in found if sample.is_text and not sample.fault}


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


def _samples(files: list[InputFile], settings: Files, tokens: str | None) -> list[FileSample]:
    """Sample these files. If they are too many to open, assume the rest are like the commonest of their suffix."""
    by_suffix: dict[str, list[InputFile]] = defaultdict(list)
    for file in files:
        by_suffix[suffix if (suffix := suffix_of(file.name))[1:].isalpha() else ""].append(file)
    samples: list[FileSample] = []
    for same_suffix in by_suffix.values():
        is_table = same_suffix[0].format not in (None, PLAIN_TEXT) and not is_document(same_suffix[0].name)
        most = _OPENED_REMOTE_FILES if same_suffix[0].remote else _OPENED_FILES if is_table else _OPENED_FILES // 10
        opened = {file.name: file for file in same_suffix[:: len(same_suffix) // most + 1]}
        members = max(_OPENED_MEMBERS // len(opened), 5)
        found = [sample for file in opened.values() for sample in sample_file(file, settings, tokens, members)]
        samples += found
        if found:
            shapes = [(sample.format, tuple(sample.values), bool(sample.fault)) for sample in found]
            usual = found[shapes.index(statistics.mode(shapes))]
            samples += [replace(usual, file=file, size=file.size) for file in same_suffix if file.name not in opened]
    return samples


def _source(
    kind: FileKind, kinds: list[FileKind], samples: list[FileSample], root: str | None, is_folder: bool, settings: Files
) -> SourceDraft:
    """Draft the source for one kind of file. Without a `root`, its files are named one by one."""
    keys, remarks = dict(kind.keys), dict(_REMARKS)
    names = sorted({sample.file.name for sample in kind.samples})
    if all(sample.named_rightly for sample in kind.samples) and not settings.format:
        keys.pop("format", None)
    elif "separator" in keys and settings.format:
        keys = {"format": settings.format} | keys
    included = {id(sample) for sample in kind.samples}
    others = [sample for sample in samples if id(sample) not in included and sample.size and not sample.is_binary]
    loose = any(not sample.member for sample in kind.samples)
    if root is None:
        files = names
    elif keys.get("separator") == WHOLE_FILES and is_folder and loose and not others:
        files = [root]
        remarks["separator"] = "each file is a document, grouped by its top folder"
    else:
        files = globs_for(names, lambda pattern: {file.name for file in _files(pattern, settings)}, "**/")
    if rivals := {sample.member for sample in others if sample.member and sample.file.name in names}:
        keys["members"] = _one_or_list(_member_globs({sample.member for sample in kind.samples} - {""}, rivals))
    if "text" in keys:
        values = _pooled(kind.samples)
        remarks["text"] = "the field with the documents, of: " + ", ".join(list(values)[:12])
        keys |= relation_keys(
            {name: field_values for name, field_values in values.items() if not name.startswith(keys["text"])}
        )
    if settings.encoding != "utf-8":
        keys["encoding"] = settings.encoding
    name = _name(names, root or "", len(kinds) == 1 or keys.get("separator") == WHOLE_FILES)
    return SourceDraft({"name": name, "files": _one_or_list(files)} | keys, remarks)


def _member_globs(members: set[str], rivals: set[str]) -> list[str]:
    """Return globs that match `members` but not `rivals`.

    Only the archive's first members were seen, so a bare suffix is preferred: it also matches the later ones.
    """
    by_suffix = {"*" + glob.escape("".join(Path(member).suffixes[-1:])) for member in members}
    if not any(fnmatchcase(rival, pattern) for rival in rivals for pattern in by_suffix):
        return sorted(by_suffix)
    globs = globs_for(members, lambda pattern: {name for name in members | rivals if fnmatchcase(name, pattern)}, "")
    return [glob.escape(entry) if entry in members else entry for entry in globs]


def _pooled(samples: list[FileSample]) -> Values:
    pooled: Values = defaultdict(list)
    for sample in samples[:: len(samples) // 50 + 1]:
        for name, values in sample.values.items():
            pooled[name] += values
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
