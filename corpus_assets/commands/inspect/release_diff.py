"""Compares two releases from their own files: recipes, inputs, and what became of each document."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corpus_assets.commands.inspect.document_changes import DocumentChanges, Pairing
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import Manifest


@dataclass(frozen=True)
class SettingChange:
    """Records a recipe key that differs between two releases. None stands for a key that is not set."""

    key: str
    before: Any
    after: Any


@dataclass(frozen=True)
class InputChange:
    source: str
    file: str
    change: str  # added, removed, changed, damaged or restored
    records_before: int
    records_after: int


@dataclass(frozen=True)
class ReleaseDiff:
    before: Manifest
    after: Manifest
    settings: list[SettingChange]
    inputs: list[InputChange]
    documents: DocumentChanges
    same_tokenizer: bool
    retrained_classifiers: list[str]  # those of both releases whose models differ

    @property
    def same_heldouts(self) -> bool:
        """Tell whether validation and test hold the same documents, with the same text, in both releases."""
        return not any({move.before, move.after} & {*release.SPLITS[1:]} for move in self.documents.moves)


def compare_releases(old: ReleaseFolder, new: ReleaseFolder) -> ReleaseDiff:
    """Compare two releases' recipes, inputs and documents. Raise CorpusError if a provenance table is unreadable."""
    before, after = old.manifest, new.manifest
    settings, inputs = changed_settings(before, after), list(changed_inputs(before, after))
    documents = pair_documents(old, new).changes()
    return ReleaseDiff(before, after, settings, inputs, documents, _same_tokenizer(before, after), _retrained(old, new))


def _retrained(old: ReleaseFolder, new: ReleaseFolder) -> list[str]:
    before = {entry.name: entry.sha256 for entry in old.manifest.classifiers}
    return [entry.name for entry in new.manifest.classifiers if before.get(entry.name, entry.sha256) != entry.sha256]


def pair_documents(old: ReleaseFolder, new: ReleaseFolder) -> Pairing:
    before, after = old.manifest, new.manifest
    return Pairing(old, new, _same_tokenizer(before, after) and before.framing == after.framing)


def _same_tokenizer(before: Manifest, after: Manifest) -> bool:
    return (before.tokenizer and before.tokenizer.sha256) == (after.tokenizer and after.tokenizer.sha256)


def changed_settings(before: Manifest, after: Manifest) -> list[SettingChange]:
    return list(_changed_settings("", _by_source_name(before), _by_source_name(after)))


def _by_source_name(manifest: Manifest) -> release.Json:
    """Return a release's settings with the sources keyed by name, so that a new source does not shift the others."""
    sources = {source["name"]: source for source in manifest.settings["sources"]}
    return manifest.settings | {"sources": sources}


def _changed_settings(key: str, before: Any, after: Any) -> Iterator[SettingChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _changed_settings(f"{key}.{name}" if key else name, before.get(name), after.get(name))
    elif before != after and isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True)):
            yield from _changed_settings(f"{key}[{number}]", *pair)
    elif before != after:
        yield SettingChange(key, before, after)


def changed_inputs(before: Manifest, after: Manifest) -> Iterator[InputChange]:
    old, new = ({(entry.source, entry.key): entry for entry in manifest.inputs} for manifest in (before, after))
    was_damaged, is_damaged = ({(entry.source, entry.file) for entry in side.damaged_files} for side in (before, after))
    for key, latest in (old | new).items():
        was, now = old.get(key), new.get(key)
        if not (was and now and was.same_content(now)):
            change = "changed" if was and now else "removed" if was else "added"
            name = (latest.source, latest.file)
            change = "damaged" if name in is_damaged else "restored" if name in was_damaged else change
            yield InputChange(latest.source, latest.file, change, was.records if was else 0, now.records if now else 0)
