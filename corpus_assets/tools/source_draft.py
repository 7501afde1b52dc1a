"""Looks at files and works out the sources that they make."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_assets.errors import CorpusError
from corpus_assets.ingest.source_files import MixedFolder, list_files
from corpus_assets.readers.files import InputFile, Span, open_text
from corpus_assets.readers.registry import naming_failures, read_records
from corpus_assets.readers.settings import Files
from corpus_assets.recipe.sources import Source

_SAMPLE_BYTES = 1_000_000
_MANY_FILES = 8
_TEXT_NAMES = ("text", "content", "code", "body", "document", "article")
_GROUP_NAME = re.compile(r"(?i)(^|[._])(repo|repository|project|package|domain|host|site|thread|book)(_?(name|id))?$")
_Values = dict[str, list[Any]]


@dataclass(frozen=True)
class Finding:
    settings: dict[str, Any]  # a source, as a recipe spells it
    remarks: dict[str, str]  # why, by key


def survey(paths: list[str], encoding: str) -> list[Finding]:
    """The files of one folder and format make a source, unless their fields differ."""
    groups: dict[tuple[str, str], list[InputFile]] = defaultdict(list)
    findings = []
    for path in paths:
        try:
            settings, files = list_files(Path.cwd(), _files(path, encoding), "the command")
        except MixedFolder as error:
            if error.mostly_tables:
                raise
            settings, files = Files(separator="file"), []
        if settings.separator:
            remark = "each file is a document, grouped by its top folder"
            findings.append(
                Finding({"name": Path(path).absolute().name, "files": path, "separator": "file"}, {"separator": remark})
            )
        for file in [] if settings.separator else files:
            groups[os.path.dirname(file.name), file.format].append(file)
    documents = [file for (_, format), files in groups.items() if format == "text" for file in files]
    if len(documents) >= _MANY_FILES and max(file.size for file in documents) < _SAMPLE_BYTES:
        groups = {key: files for key, files in groups.items() if key[1] != "text"}
        settings_of_all = {"name": "documents", "files": _patterns(documents), "separator": "file"}
        findings.append(Finding(settings_of_all, {"separator": "each file is a document"}))
    for (folder, _), files in groups.items():
        alike: dict[str, list[InputFile]] = defaultdict(list)
        described: dict[str, Finding] = {}
        for file in files:
            if len(files) > _MANY_FILES and alike:
                alike[next(iter(alike))].append(file)
            elif found := _describe(file, encoding):
                key = str(found.settings.get("text") or found.settings.get("token_ids"))
                described.setdefault(key, found)
                alike[key].append(file)
        for key, own in alike.items():
            stem = os.path.basename(own[0].name).split(".")[0]
            name = os.path.basename(folder) if len(own) > 1 and len(alike) == 1 and folder else stem
            findings.append(
                Finding({"name": name, "files": _patterns(own)} | described[key].settings, described[key].remarks)
            )
    if not findings:
        raise CorpusError(f"{paths[0]}: it holds no records; give files that do")
    return _named_apart(findings, encoding)


def _files(path: str, encoding: str) -> Files:
    try:
        return Files(files=(path,), encoding=encoding)
    except ValueError as error:
        raise CorpusError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None  # type: ignore[attr-defined]


def _named_apart(findings: list[Finding], encoding: str) -> list[Finding]:
    taken: set[str] = set()
    for finding in findings:
        base = re.sub(r"[^a-z0-9_-]+", "_", finding.settings["name"].lower()).strip("_-")[:50] or "source"
        name = next(name for name in [base, *(f"{base}_{n + 2}" for n in range(len(findings)))] if name not in taken)
        taken.add(name)
        finding.settings.update({"name": name} | ({"encoding": encoding} if encoding != "utf-8" else {}))
    return findings


def _patterns(files: list[InputFile]) -> str | list[str]:
    """A glob if it matches just these files, so that a refresh finds new ones."""
    names = [file.name for file in files]
    if len(names) > 1:
        folder = os.path.commonprefix(names).rpartition("/")[0]
        deep = any(os.path.dirname(name) != folder for name in names)
        suffix = "".join(Path(names[0]).suffixes[-2 if files[0].compression else -1 :])
        pattern = os.path.join(folder, "**/" * deep + "*" + glob.escape(suffix))
        matched = list_files(Path.cwd(), Files(files=(pattern,), format="text"), "the command")[1]
        if sorted(file.name for file in matched) == sorted(names):
            return pattern
    return names if len(names) > 1 else names[0]


def _describe(file: InputFile, encoding: str) -> Finding | None:
    if file.format == "text":
        return _describe_text(file, encoding)
    settings = Source(name="sample", files=(file.name,), encoding=encoding)
    first = next(read_records(Span(file), settings, [""], _SAMPLE_BYTES), None)
    if first is None:
        return None
    if len(first.problems) == first.count:
        raise CorpusError(f"{file.name}: its first records cannot be read: {first.problems[0]}")
    records = next(read_records(Span(file), settings, ["", *first.available], _SAMPLE_BYTES))
    values = {
        name: [value for value in (column if isinstance(column, list) else column.to_pylist())[:500] if value]
        for name, column in records.columns.items()
    }
    values = {
        name: [v.decode(errors="replace") if isinstance(v, bytes) else v for v in own]
        for name, own in values.items()
        if own
    }
    found = _payload(values)
    if not found:
        raise CorpusError(f"{file.name}: none of its fields ({', '.join(first.available)}) holds text or token ids")
    remarks = {next(iter(found)): "the field with the documents, of: " + ", ".join(first.available[:12])}
    if "text" in found:
        found |= _relations({name: own for name, own in values.items() if name != found["text"]})
    return Finding(found, remarks | {"group": "documents of a group stay in one split"})


def _payload(values: _Values) -> dict[str, Any]:
    sizes = {name: sum(len(value) for value in own if isinstance(value, str)) for name, own in values.items()}
    longest = max(sizes.values(), default=0)
    if named := [name for name in _TEXT_NAMES if sizes.get(name, 0) * 50 > longest]:
        return {"text": named[0]}
    for name, own in sorted(values.items(), key=lambda item: item[0] != "input_ids"):
        if isinstance(own[0], list) and sum(len(str(value)) for value in own) > longest:
            if isinstance(own[0][0], int):
                return {"token_ids": name}
            for role, content in [("role", "content"), ("from", "value")]:
                if isinstance(own[0][0], dict) and {role, content} <= set(own[0][0]):
                    return {"text": name, "chat": {"role": role, "content": content}}
    return {"text": max(sizes, key=sizes.__getitem__)} if longest else {}


def _relations(values: _Values) -> dict[str, Any]:
    found: dict[str, Any] = {"solution": "solution"} if "solution" in values else {}
    urls = [
        name for name, own in values.items() if all(re.match(r"(?i)https?://|www\.", str(value)) for value in own[:20])
    ]
    if named := [name for name in values if _GROUP_NAME.search(name)]:
        return found | {"group": {"field": named[0]}}
    if urls := urls or [name for name in values if name.lower().rpartition(".")[2] == "url"]:
        return found | {"group": {"host": urls[0]}}
    return found | (
        {"group": {"digest": "raw_content"}, "derived_from": "raw_content"} if "raw_content" in values else {}
    )


def _describe_text(file: InputFile, encoding: str) -> Finding | None:
    with naming_failures(file), open_text(file, Files(encoding=encoding)) as stream:
        head = stream.read(_SAMPLE_BYTES).replace(b"\r\n", b"\n").strip()
    paragraphs = len(re.findall(rb"\n\s*\n", head))
    separator = (
        "<|endoftext|>"
        if b"<|endoftext|>" in head
        else "blank_line"
        if paragraphs * 200 > head.count(b"\n") and paragraphs > 2
        else "line"
    )
    remark = "what ends a document: line, blank_line, file, or any literal string"
    return Finding({"separator": separator}, {"separator": remark}) if head else None
