"""Reads releases of earlier format versions as if they had the current one. No other module tests the version.

Format 1 made uids from row numbers, kept each source's groups apart, had no `repeat`, and stored no digest of a text
as it was read.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.frozen_settings import FrozenSettings
from corpus_assets.release.group_keys import digests_named, keys_named, seeded_keys
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.tables import HELDOUTS, SCHEMAS, digest_array, kept_tables, read_batches, schema_of, to_numpy
from corpus_assets.runtime.fingerprint import stable_number

if TYPE_CHECKING:
    import polars as pl

UNKNOWN_RECORD = -1  # the `record_uid` of a format 1 heldout, until its record has been found by its old uid
_SINCE_FORMAT_2 = {"cluster_size", "copies", "read_digest", "read_chars", "shared_group_key", "record_uid"}


def stored_schema(name: str, manifest: Manifest) -> pa.Schema:
    """Return the columns that the table `name` must have on disk in this release."""
    if manifest.format_version > 1:
        return schema_of(name, bool(manifest.loss_tokens))
    absent = _SINCE_FORMAT_2 | ({"bytes"} if name == release.HELDOUTS else set())
    return pa.schema([field for field in SCHEMAS[name] if field.name not in absent])


def shares_groups(manifest: Manifest) -> bool:
    """Tell whether the release promises that equal group names in different sources are one group."""
    return manifest.format_version > 1


def uids_identify_records(*manifests: Manifest) -> bool:
    """Tell whether an unchanged record has the same uid in all of these releases, even if its row has moved."""
    return all(manifest.format_version > 1 for manifest in manifests)


def former_uids(file_seeds: np.ndarray, rows: np.ndarray, content_hashes: np.ndarray) -> np.ndarray:
    """Compute the uids that format 1 gave to records. Its heldouts keep them, and `exclude` accepts them."""
    return scramble(scramble(rows, file_seeds), content_hashes) >> np.uint64(1)


def read_upgraded(file: Path, columns: list[str]) -> Iterator[pa.Table]:
    """Read these columns of a provenance table in batches, with one copy of each document if it lacks `copies`."""
    if "copies" not in columns or "copies" in pq.read_schema(file).names:
        yield from read_batches(file, columns)
        return
    for batch in read_batches(file, [name for name in columns if name != "copies"]):
        yield batch.add_column(columns.index("copies"), "copies", pa.array(np.ones(len(batch), np.int32)))


def with_copies(kept: "pl.LazyFrame") -> "pl.LazyFrame":
    """Add the column `copies` to a scan of kept documents that lacks it."""
    return kept if "copies" in kept.collect_schema() else kept.with_columns(copies=1)


def read_heldouts(file: Path) -> Iterator[pa.Table]:
    """Read a release's table of heldouts in batches, with the columns of the current format."""
    sizes = None
    for batch in read_batches(file):
        if "record_uid" not in batch.column_names:
            sizes = sizes or _heldout_sizes(file.parents[1])
            batch = _upgrade_heldouts(batch, *sizes)
        yield batch


def _heldout_sizes(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the uids of a release's heldouts and their bytes of text, followed by a 0 for any other uid."""
    batches = (batch for file in kept_tables(folder) for batch in read_batches(file, ["uid", "split", "bytes"]))
    heldouts = pa.concat_tables(batch.filter(pc.greater(batch["split"], 0)) for batch in batches)
    return to_numpy(heldouts["uid"]), np.append(to_numpy(heldouts["bytes"]), np.int32(0))


def _upgrade_heldouts(batch: pa.Table, uids: np.ndarray, sizes: np.ndarray) -> pa.Table:
    """Add the columns that format 1 lacks to a batch of its heldouts.

    Format 1 seeded each group key with its source's name. The shared key is recovered by hashing the group's name in
    each possible way until the stored key results. The digest of the text as read, and the key of a name that was cut
    short, stay blank until a build finds the heldout's record.
    """
    names, stored = batch["group"].combine_chunks(), to_numpy(batch["group_key"])
    sources = batch["source"].combine_chunks().dictionary_encode()
    source_seeds = np.array([stable_number(name) for name in sources.dictionary.to_pylist()], np.uint64)
    seeds = source_seeds[sources.indices.to_numpy()]
    shared, candidates = np.zeros(len(batch), np.int64), keys_named(names)
    for way, digests in enumerate(digests_named(names)):
        shared = np.where(seeded_keys(digests[:, 0], seeds) == stored, candidates[:, way], shared)
    added = {
        "read_digest": digest_array(np.zeros((len(batch), 2), np.uint64)),
        "read_chars": np.zeros(len(batch), np.uint32),
        "bytes": sizes[positions_in(uids, to_numpy(batch["uid"]))],
        "shared_group_key": shared,
        "record_uid": np.full(len(batch), UNKNOWN_RECORD),
    }
    return pa.table(dict(zip(batch.column_names, batch.columns, strict=True)) | added, HELDOUTS)


def upgraded_settings(manifest: Manifest, now: FrozenSettings) -> FrozenSettings:
    """Return the release's frozen settings, taking from `now` what its format could not record.

    Format 1 had no `scope` for groups, so a recipe may now give either. It also identified a local tokenizer by only
    the first of the files that do so now.
    """
    settings = manifest.frozen_settings
    if manifest.format_version > 1:
        return settings
    sources, tokenizer = dict(settings.sources), settings.tokenizer
    for name, source in settings.sources.items():
        if source.group and (scope := (now.source(name).group or {}).get("scope")):
            sources[name] = source.model_copy(update={"group": source.group | {"scope": scope}})
    known, files = tokenizer.get("load"), now.tokenizer["load"]
    if isinstance(known, list) and files and files[: len(known)] == known:
        tokenizer = tokenizer | {"load": files}
    return settings.model_copy(update={"sources": sources, "tokenizer": tokenizer})
