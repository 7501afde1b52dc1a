"""Finds a release's groups by a part of their names, with the documents that each has."""

import re
from typing import NamedTuple

import polars as pl

from corpus_assets.errors import CorpusError
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.tables import kept_tables

MOST_GROUPS = 100


class GroupRow(NamedTuple):
    group: str
    source: str
    split: str
    documents: int
    tokens: int
    removed: int
    uid: str
    key: int


def find_groups(opened: ReleaseFolder, text: str) -> list[GroupRow]:
    """Find the groups whose names contain `text`, an exact match first. A URL matches its host.

    Return up to `MOST_GROUPS` + 1 rows, one for each group and source.
    """
    wanted = [text.strip().lower(), re.sub(r"^(\w+://)?(www\.)?([^/:?#]+).*", r"\3", text.strip().lower())]
    name = pl.col("group").str.to_lowercase()
    groups = pl.scan_parquet(opened.folder / release.FAMILIES, glob=False)
    for part in wanted:
        found = (
            groups.filter(name.str.contains(part, literal=True))
            .sort(name != part, "group", "source")
            .head(MOST_GROUPS + 1)
            .collect()
        )
        if len(found):
            break
    else:
        raise CorpusError(f"--group: no group's name holds {text!r}; a document with no group is named by its uid")
    return describe_groups(opened, found)


def describe_groups(opened: ReleaseFolder, found: pl.DataFrame) -> list[GroupRow]:
    """Count the kept and removed documents for each row of `found`, a selection from the table of groups."""
    keys, in_groups = ["group_key", "source"], pl.col("group_key").is_in(found["group_key"].to_list())
    kept = pl.scan_parquet(kept_tables(opened.folder), glob=False).filter(in_groups).group_by(keys)
    removed = pl.scan_parquet(opened.folder / release.REMOVED, glob=False).filter(in_groups).group_by(keys)
    for counts in (
        kept.agg(
            pl.col("split").first(),
            documents=pl.len(),
            tokens=pl.col("length").cast(pl.Int64).sum(),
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
