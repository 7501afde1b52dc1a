"""Finds out what the new entries of `exclude` meant in earlier releases, whose records may have changed or gone."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.heldouts.barred_texts import signatures_of
from corpus_assets.heldouts.remembered import remembered_in
from corpus_assets.kernels.keys import positions_in
from corpus_assets.outputs.released_documents import Portion, ReleasedDocuments
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.recipe.sources import Join
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.group_keys import keys_named, scoped_keys
from corpus_assets.release.scans import scan
from corpus_assets.release.tables import EXCLUDED, digest_array, kept_tables, read_batches, to_numpy
from corpus_assets.runtime.runner import Runner
from corpus_assets.stages.verify.document_parts import PartFinder

_COPIES = ["exact_duplicate", "near_duplicate"]
_MOST_HOPS = 3  # from an exact copy to a near copy, to its twin, and to the repository that this was joined into


@dataclass
class EarlierMeanings:
    """Collects what earlier releases say about the entries. An entry is known by its number in `Exclusions.entries`."""

    remembered: list[pa.Table] = field(default_factory=list)  # rows of `EXCLUDED`
    signatures: list[pa.Table] = field(default_factory=list)
    aliases: list[np.ndarray] = field(default_factory=list)  # rows of a further uid that is meant, and its entry
    copies: list[np.ndarray] = field(default_factory=list)  # the uids of the duplicates that gave aliases
    listed: set[int] = field(default_factory=set)  # the entries whose uid some release lists
    released: set[int] = field(default_factory=set)  # the entries whose uid some release has the text of


def missing_releases(previous: ReleaseFolder) -> list[str]:
    """Return the ids of the releases before `previous` that no longer lie beside it, the latest first."""
    lineage = reversed(previous.manifest.lineage)
    return [id for id in lineage if not (previous.folder.with_name(id) / release.CHECKSUMS).exists()]


def earlier_releases(previous: ReleaseFolder) -> list[ReleaseFolder]:
    """Open `previous` and the releases before it that still lie beside it."""
    present = sorted(set(previous.manifest.lineage) - set(missing_releases(previous)), reverse=True)
    return [previous, *(ReleaseFolder.open(previous.folder.with_name(id)) for id in present)]


def look_up_entries(
    runner: Runner, releases: list[ReleaseFolder], named: Exclusions, is_new: np.ndarray, input_uids: np.ndarray
) -> EarlierMeanings:
    """Look for the entries that `is_new` marks in each release."""
    meanings = EarlierMeanings()
    for earlier in releases if is_new.any() else ():
        _Lookup(runner, earlier, named, is_new, meanings).run(input_uids)
        for name, found in [
            (release.EXCLUDED, meanings.remembered),
            (release.EXCLUDED_SIGNATURES, meanings.signatures),
        ]:
            table = remembered_in(earlier.folder, name, named)  # an entry may have been dropped, and listed again
            numbers = to_numpy(pc.index_in(table["entry"], named.entries))
            found.append(table.filter(is_new[numbers]))
            meanings.listed.update(np.unique(numbers).tolist())
    return meanings


class _Lookup:
    """Searches one release."""

    def __init__(
        self, runner: Runner, earlier: ReleaseFolder, named: Exclusions, is_new: np.ndarray, meanings: EarlierMeanings
    ) -> None:
        self._runner, self._release, self._named, self._meanings = runner, earlier, named, meanings
        groups, uids = np.flatnonzero(is_new[: len(named.groups)]), np.flatnonzero(is_new[len(named.groups) :])
        shared = keys_named(named.groups.take(groups)).ravel()
        scopes = [None, *earlier.source_names]
        self._group_keys = np.concatenate([scoped_keys(shared, scope) for scope in scopes])
        self._group_entries = np.tile(np.repeat(groups, 3), len(scopes))
        self._uids, self._uid_entries = named.uids[uids], uids + len(named.groups)

    def _rows(
        self, files: list[Path], columns: list[str], uids: np.ndarray, entries: np.ndarray, by_group: bool
    ) -> pa.Table:
        """Read the rows with one of `uids` or, with `by_group`, a new group: once for each `entry` that names them."""
        tables = []
        for file in files:
            tables.append(
                pq.read_schema(file).empty_table().select(columns).append_column("entry", [np.empty(0, np.int64)])
            )
            for batch in read_batches(file, columns):
                found = [np.append(entries, -1)[positions_in(uids, to_numpy(batch["uid"]))]]
                if by_group:
                    keys = to_numpy(batch["group_key"].fill_null(0))
                    found.append(np.append(self._group_entries, -1)[positions_in(self._group_keys, keys)])
                tables += [batch.append_column("entry", [entry]).filter(entry >= 0) for entry in found]
        return pa.concat_tables(tables).combine_chunks()

    def _removed(self, uids: np.ndarray, entries: np.ndarray, by_group: bool = False) -> pa.Table:
        columns = ["uid", "source", "file", "row", "reason", "kept_uid", "detail", "group_key"]
        return self._rows([self._release.folder / release.REMOVED], columns, uids, entries, by_group)

    def run(self, input_uids: np.ndarray) -> None:
        meanings, uids, entries = self._meanings, self._uids, self._uid_entries
        removed, files = self._removed(uids, entries, by_group=True), []
        meanings.listed.update(removed["entry"].to_pylist())
        meanings.released.update(removed.filter(pc.field("reason") == "joined")["entry"].to_pylist())
        for _ in range(_MOST_HOPS):
            is_joined = pc.equal(removed["reason"], "joined")
            files.append(removed.filter(pc.and_(is_joined, removed["kept_uid"].is_valid())))
            # While a duplicate's record is there, the build finds its twin by the text.
            gone = removed.filter(positions_in(input_uids, to_numpy(removed["uid"])) < 0)
            copies = gone.filter(pc.field("reason").isin(_COPIES) & pc.field("kept_uid").is_valid())
            meanings.copies.append(to_numpy(copies["uid"]))
            merged = removed.filter(pc.and_(is_joined, removed["kept_uid"].is_null()))
            meant = np.concatenate([to_numpy(copies["kept_uid"]), self._first_records(merged)]).astype(np.int64)
            if not len(meant):
                break
            meant_by = np.concatenate([to_numpy(copies["entry"]), to_numpy(merged["entry"])])
            meanings.aliases.append(np.stack([meant, meant_by], axis=1))
            uids, entries = np.append(uids, meant), np.append(entries, meant_by)
            removed = self._removed(meant, meant_by)
        columns = ["uid", "source", "digest", "group_key"]
        kept = self._rows(kept_tables(self._release.folder), columns, uids, entries, by_group=True)
        meanings.listed.update(kept["entry"].to_pylist())
        meanings.released.update(kept["entry"].to_pylist())
        labels, blank = self._named.entries.take(kept["entry"]), digest_array(np.zeros((len(kept), 2), np.uint64))
        meanings.remembered.append(
            pa.table([kept["uid"], labels, np.ones(len(kept), bool), kept["digest"], blank], EXCLUDED)
        )
        self._sign(kept, pa.concat_tables(files))

    def _first_records(self, merged: pa.Table) -> np.ndarray:
        """Return the uid of the document that a source's `join` merged each of these records into."""
        if not len(merged):
            return np.empty(0, np.int64)
        import polars as pl

        folder, place = self._release.folder, ["uid", "source", "file", "row"]
        kept, removed = (scan(folder / name) for name in (release.DOCUMENTS, release.REMOVED))
        removed = removed.filter(~pl.col("reason").is_in(["joined", "empty", "unreadable", "skipped"]))
        wanted = pl.DataFrame(merged.select(place[1:])).with_row_index().lazy()
        firsts = pl.concat([kept.select(place), removed.select(place)]).join(wanted, on=["source", "file"], how="semi")
        found = wanted.sort("row").join_asof(
            firsts.sort("row"), on="row", by=["source", "file"], check_sortedness=False
        )
        return found.sort("index").collect()["uid"].fill_null(-1).to_numpy()

    def _sign(self, kept: pa.Table, files: pa.Table) -> None:
        """Sign the released text of the `kept` documents, and of the `files` within their repositories."""
        if len(kept) or len(files):
            documents = ReleasedDocuments(self._release)
            kept, files = (
                table.append_column("label", self._named.entries.take(table["entry"])) for table in (kept, files)
            )
            tasks = [(documents, portion, kept, files) for portion in documents.portions(list(release.SPLITS))]
            for tables in self._runner.run("Reading excluded texts", _sign_released, tasks):
                self._meanings.signatures += tables


def _sign_released(documents: ReleasedDocuments, portion: Portion, kept: pa.Table, files: pa.Table) -> list[pa.Table]:
    manifest, tables = documents.release.manifest, []
    kept = kept.sort_by("entry")  # a group's entry comes first, and `with_uid_entries` adds a uid's
    finder, kept_uids = PartFinder(manifest, documents.is_decoded), to_numpy(kept["uid"])
    by_path = {(row["kept_uid"], row["detail"]): row for row in files.to_pylist()}
    for uids, texts in documents.read(portion, np.append(kept_uids, to_numpy(files["kept_uid"]))):
        parts = finder.of(texts)
        places = positions_in(kept_uids, uids[parts.documents])
        sources = np.append(to_numpy(kept["source"]), -1)[places]
        for source in np.unique(sources[sources >= 0]).tolist():
            rows = np.flatnonzero(sources == source)
            labels, separator = kept["label"].take(places[rows]).combine_chunks(), _separator(documents.release, source)
            tables.append(
                signatures_of(parts.texts.take(rows), kept_uids[places[rows]], labels, separator, rows >= len(uids))
            )
        for row, path in enumerate(parts.paths, len(uids)):
            if file := by_path.get((uids[parts.documents[row]], path)):
                tables.append(
                    signatures_of(
                        parts.texts.slice(row, row + 1),
                        np.array([file["uid"]]),
                        pa.array([file["label"]]),
                        are_files=True,
                    )
                )
    return tables


def _separator(earlier: ReleaseFolder, source: int) -> str | None:
    """Return what the source's `join` put between records, or None if it joined none."""
    join = earlier.manifest.frozen_settings.source(earlier.source_names[source]).join
    return Join.model_validate(join).separator if join else None
