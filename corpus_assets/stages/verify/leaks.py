"""Checks for leaks: a family or group that lies in two splits, or an excluded document that is still there."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.group_keys import NAME_CHARS, keys_named, scoped_keys
from corpus_assets.release.layout import DOCUMENTS
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import kept_tables, read_batches, read_column, to_numpy
from corpus_assets.release.upgrade import shares_groups
from corpus_assets.release.verification import Findings

_LENGTHS = {"text": pc.binary_length, "token_ids": pc.list_value_length}


def _keys_and_splits(folder: Path, column: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for file in kept_tables(folder):
        for batch in read_batches(file, [column, "split"]):
            yield to_numpy(batch[column]), to_numpy(batch["split"])


def held_out_keys(folder: Path, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return one provenance column for the held-out documents, and the split of each."""
    parts = [
        (keys[splits != release.TRAIN], splits[splits != release.TRAIN])
        for keys, splits in _keys_and_splits(folder, column)
    ]
    keys, splits = map(np.concatenate, zip(*parts, strict=True))
    return keys, splits


def check_families(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that no family and no group key occurs in two splits."""
    for column, noun in [("family", "family"), ("group_key", "group")]:
        held_out, their_splits = held_out_keys(folder, column)
        held_out, first = np.unique(held_out, return_index=True)
        crossing = np.empty(0, np.int64)
        for keys, splits in _keys_and_splits(folder, column):
            places = positions_in(held_out, keys)
            rows = np.flatnonzero((places >= 0) & (keys != 0))
            crossing = np.append(crossing, keys[rows[splits[rows] != their_splits[first[places[rows]]]]])[:1]
        findings.expect(not len(crossing), "families", DOCUMENTS, f"{noun} {crossing.sum()} lies in two splits")


def _scoped_sources(manifest: Manifest) -> dict[int, str]:
    """Map code to name for the sources with `group.scope: source`, whose groups no other source shares."""
    sources = enumerate(manifest.settings["sources"])
    return {code: source["name"] for code, source in sources if (source.get("group") or {}).get("scope") == "source"}


def check_shared_groups(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that no group crosses splits, comparing groups by name and not by the keys that the build gave them."""
    if not shares_groups(manifest):
        return
    scoped, held_out = list(_scoped_sources(manifest)), np.unique(held_out_keys(folder, "family")[0])

    def shared_groups() -> Iterator[pa.Table]:
        for batch in read_batches(folder / release.FAMILIES, ["source", "group", "family"]):
            whole = to_numpy(pc.utf8_length(batch["group"])) < NAME_CHARS
            yield batch.filter(whole & ~np.isin(to_numpy(batch["source"]), scoped))

    named = [table.filter(positions_in(held_out, to_numpy(table["family"])) >= 0) for table in shared_groups()]
    if not sum(map(len, named)):
        return
    names = pa.concat_tables(named)["group"].combine_chunks()
    suspects = pa.concat_tables(table.filter(pc.is_in(table["group"], names)) for table in shared_groups())
    splits = _splits_of(folder, to_numpy(suspects["family"]))
    if manifest.changes and manifest.changes.same_heldouts:  # they may date from before sources shared groups
        splits = np.minimum(splits, release.VALIDATION)
    groups, splits = suspects["group"].filter(splits >= 0).combine_chunks(), splits[splits >= 0]
    crossing = groups.filter(splits != splits[pc.index_in(groups, groups).to_numpy()])
    problem = f"the group {str(crossing[0].as_py())[:80]!r} lies in two splits" if len(crossing) else ""
    findings.expect(not problem, "families", release.FAMILIES, problem)


def _splits_of(folder: Path, families: np.ndarray) -> np.ndarray:
    """Return the split of each family's first kept document, or -1 if it has none."""
    found = np.full(len(families), -1, np.int8)
    for keys, splits in _keys_and_splits(folder, "family"):
        rows = positions_in(keys, families)
        found = np.where((found < 0) & (rows >= 0), splits[rows], found)
    return found


def check_exclusions(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that no kept document has an excluded uid, group or text, and that no heldout table holds its content."""
    listed = manifest.settings.get("exclude", {})
    if not (folder / release.EXCLUDED).exists():
        if any(isinstance(entries, list) for entries in listed.values()):
            findings.expect(False, "exclusions", release.EXCLUDED, "it is missing")
        return
    gone = [folder / release.EXCLUDED]
    entries = {entry for batch in read_batches(gone[0], ["entry"]) for entry in batch["entry"].unique().to_pylist()}
    groups = [entry.removeprefix("group ") for entry in entries if entry.startswith("group ")]
    given = {key: values for key, values in listed.items() if isinstance(values, list)}
    shared = keys_named(pa.array([*groups, *given.get("groups", [])], pa.string())).ravel()
    barred = {
        "uid": np.append(read_column(gone, "uid"), np.array(given.get("uids", []), np.int64)),
        "group_key": np.concatenate(
            [scoped_keys(shared, scope) for scope in [None, *_scoped_sources(manifest).values()]]
        ),
        "digest": read_column(gone, "text_digest")[:, 0],
    }
    for file in kept_tables(folder):
        for batch in read_batches(file, list(barred)):
            for column, keys in barred.items():
                found = np.isin(to_numpy(batch[column]).reshape(len(batch), -1)[:, 0], keys)
                problem = f"uid {batch['uid'][int(found.argmax())]} is excluded by its {column}, and kept"
                findings.expect(not found.any(), "exclusions", file.relative_to(folder).as_posix(), problem)
    for name, columns in [(release.HELDOUTS, ["text", "token_ids"]), (release.UNCUT_HELDOUTS, ["text"])]:
        for batch in read_batches(folder / name, ["uid", *columns]) if (folder / name).exists() else ():
            excluded = batch.filter(np.isin(to_numpy(batch["uid"]), barred["uid"]))
            content = any(pc.sum(_LENGTHS[column](excluded[column])).as_py() for column in columns)
            findings.expect(not content, "exclusions", name, "it holds the content of an excluded document")
