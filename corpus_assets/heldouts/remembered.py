"""Reads what a release remembers of excluded documents, under the entries that `exclude` has now."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.keys import positions_in
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.release.group_keys import keys_named
from corpus_assets.release.tables import SCHEMAS, read_batches, to_numpy

_GROUP = "group "


def remembered_in(folder: Path | None, name: str, named: Exclusions) -> pa.Table:
    """Return the rows of a release's table `name` that an entry still names, by uid or by group in any spelling."""
    tables = [SCHEMAS[name].empty_table()]
    for batch in read_batches(folder / name) if folder and (folder / name).exists() else ():
        batch = with_uid_entries(_respelled(batch, named), named)
        tables.append(batch.filter(pc.is_in(batch["entry"], named.entries)))
    return pa.concat_tables(tables).combine_chunks()


def with_uid_entries(table: pa.Table, named: Exclusions) -> pa.Table:
    """Repeat under its own uid's entry each named row that has another, so that either entry can be dropped."""
    places = positions_in(named.uids, to_numpy(table["uid"]))
    rows = np.flatnonzero((places >= 0) & (to_numpy(table["named"]) if "named" in table.column_names else True))
    repeated, entries = table.take(rows), named.entries.take(places[rows] + len(named.groups))
    relabelled = repeated.set_column(table.column_names.index("entry"), "entry", entries)
    return pa.concat_tables([table, relabelled.filter(pc.not_equal(repeated["entry"], entries))])


def _respelled(table: pa.Table, named: Exclusions) -> pa.Table:
    """Give a group's rows today's spelling, as when a URL has taken the place of its host."""
    labels = table["entry"].combine_chunks().dictionary_encode()
    old = labels.dictionary
    keys, no_host = keys_named(pc.utf8_slice_codeunits(old, len(_GROUP))), keys_named(pa.array([""]))[0, 0]
    places = np.where(
        keys == no_host, -1, positions_in(keys_named(named.groups).ravel(), keys.ravel()).reshape(keys.shape)
    ).max(axis=1)
    dropped = np.asarray(pc.and_(pc.starts_with(old, _GROUP), pc.invert(pc.is_in(old, named.entries))))
    new = named.entries.take(pa.array(places // 3, mask=~dropped | (places < 0)))
    return table.set_column(table.column_names.index("entry"), "entry", pc.coalesce(new, old).take(labels.indices))
