"""Finds a release's groups by a part of their names, with the documents that each has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from corpus_assets.commands.inspect.stored_build import StoredBuild
from corpus_assets.errors import CorpusError
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.group_keys import keys_named, scoped_keys
from corpus_assets.release.scans import scan
from corpus_assets.release.tables import kept_tables
from corpus_assets.release.upgrade import with_copies

MOST_GROUPS = 100
_HOST = r"^(\w+://)?(www\.)?([^/:?#]+).*"
_NAME = pl.col("group").str.to_lowercase()


class GroupRow(NamedTuple):
    group: str
    source: str
    split: str
    documents: int
    tokens: int  # of all copies
    removed: int
    uid: str
    key: int


def find_groups(
    opened: ReleaseFolder, text: str, source: int | None = None, stored: StoredBuild | None = None
) -> list[GroupRow]:
    """Find the groups whose names contain `text`, an exact match first. A URL matches its host.

    Return up to `MOST_GROUPS` + 1 rows, one for each group and source.
    """
    text, stored = text.strip(), stored or StoredBuild(None, opened)
    host = re.sub(_HOST, r"\3", text.lower())
    for name in dict.fromkeys([text, host]):
        found = _groups(opened, stored, name)
        found = found if source is None else found.filter(pl.col("source") == source)
        first = found.sort(_NAME.ne(name.lower()), "group", "source").head(MOST_GROUPS + 1).collect()
        if len(first):
            return describe_groups(opened, first)
    raise CorpusError(f"--group: no group's name holds {text!r}; a document with no group is named by its uid")


def _groups(opened: ReleaseFolder, stored: StoredBuild, name: str) -> pl.LazyFrame:
    """Scan the groups whose names hold `name`. The table of groups lacks those of which no record reached dedup."""
    listed, removed = (scan(opened.folder / file) for file in (release.FAMILIES, release.REMOVED))
    like = _NAME.str.contains(name.lower(), literal=True)
    names = pl.concat([table.filter(like) for table in _known_names(opened, stored, name)])
    keyed = pl.concat(
        names.select("group", group_key=pl.Series(scoped_keys(names["key"].to_numpy(), scope)))
        for scope in [None, *opened.source_names]  # a source may keep its groups to itself
    ).unique("group_key", keep="first")
    in_groups = pl.col("group_key").is_in(keyed["group_key"].implode()) & (pl.col("group_key") != 0)
    unlisted = removed.filter(in_groups).select("source", "group_key").unique().join(keyed.lazy(), "group_key")
    both = pl.concat([table.select("source", "group", "group_key") for table in (listed.filter(like), unlisted)])
    return both.unique(["source", "group_key"], keep="first")


def _known_names(opened: ReleaseFolder, stored: StoredBuild, name: str) -> Iterator[pl.DataFrame]:
    """Yield tables of a shared `key` and its `group`: from the work folder, from `exclude`, and for `name` itself."""
    for table in stored.group_names():
        yield pl.DataFrame(table).select("key", group="name")
    names = pl.Series([name])
    if (opened.folder / release.EXCLUDED).exists():
        entries = scan(opened.folder / release.EXCLUDED).select("entry").collect()["entry"].unique()
        names = pl.concat([entries.filter(entries.str.starts_with("group ")).str.strip_prefix("group "), names])
    as_value, as_host, as_digest = keys_named(names.to_arrow().cast(pa.large_string())).T
    hosts = names.str.to_lowercase().str.replace(_HOST, "$3")
    for keys, shown in [(as_value, names), (as_host, hosts), (as_digest, names)]:
        yield pl.DataFrame({"key": keys, "group": shown})


def describe_groups(opened: ReleaseFolder, found: pl.DataFrame) -> list[GroupRow]:
    """Count the kept and removed documents for each row of `found`, a selection from the table of groups."""
    keys, in_groups = ["group_key", "source"], pl.col("group_key").is_in(found["group_key"].to_list())
    kept = with_copies(scan(*kept_tables(opened.folder))).filter(in_groups).group_by(keys)
    removed = scan(opened.folder / release.REMOVED).filter(in_groups).group_by(keys)
    for counts in (
        kept.agg(
            pl.col("split").first(),
            documents=pl.len(),
            tokens=(pl.col("length").cast(pl.Int64) * pl.col("copies")).sum(),
            uid=pl.col("uid").min(),
        ),
        removed.agg(removed=pl.len()),
    ):
        found = found.join(counts.collect(), keys, "left", maintain_order="left")
    return [
        GroupRow(
            row["group"],
            opened.source_names[row["source"]],
            "" if row["split"] is None else release.SPLITS[row["split"]],
            row["documents"] or 0,
            row["tokens"] or 0,
            row["removed"] or 0,
            str(row["uid"] or ""),
            row["group_key"],
        )
        for row in found.to_dicts()
    ]
