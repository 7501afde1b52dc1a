"""The largest groups, such as hosts, and the largest clusters of duplicates."""

from collections import Counter
from typing import Any

import polars as pl

from corpus_assets.commands.inspect.group_lookup import MOST_GROUPS, GroupRow, describe_groups, find_groups
from corpus_assets.errors import CorpusError
from corpus_assets.explorer.pages.documents import DUPLICATE
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import ReleaseView, collect
from corpus_assets.release import layout as release

_GROUPS, _CLUSTERS = 50, 20


def groups(request: PageRequest) -> dict[str, Any]:
    view, text, source = request.view, request.text("q").strip(), request.text("source")
    if not text:
        return {"groups": view.remembered(_largest_groups, view.source_code(source) if source else None), "more": False}
    try:
        found = find_groups(view.release, text)
    except CorpusError:  # none matches
        found = []
    return {
        "groups": [row for row in found[:MOST_GROUPS] if source in ("", row.source)],
        "more": len(found) > MOST_GROUPS,
    }


def _largest_groups(view: ReleaseView, source: int | None) -> list[GroupRow]:
    """A row for each group and source. Those of a group follow each other."""
    own = pl.lit(True) if source is None else pl.col("source") == source
    sizes = view.kept().filter(own, pl.col("group_key") != 0).group_by("group_key").agg(pl.sum("tokens"))
    keys = collect(sizes.top_k(_GROUPS, by="tokens"))["group_key"].to_list()
    found = collect(view.scan(release.FAMILIES).filter(own, pl.col("group_key").is_in(keys)))
    rows, totals = describe_groups(view.release, found), Counter[int]()
    for row in rows:
        totals[row.key] += row.tokens
    return sorted(rows, key=lambda row: (-totals[row.key], row.key, -row.tokens))


def clusters(request: PageRequest) -> dict[str, Any]:
    sizes = request.view.remembered(_largest_clusters)
    return {"sizes": sizes, "documents": request.view.with_contents(request.view.records(list(sizes)))}


def _largest_clusters(view: ReleaseView) -> dict[int, int]:
    """The number of duplicates of each survivor. The twin of an exact copy may itself be a near one."""
    copies = view.scan(release.REMOVED).filter(DUPLICATE)
    near = copies.filter(pl.col("reason") == "near_duplicate").select(kept_uid="uid", survivor="kept_uid")
    sizes = copies.join(near, "kept_uid", "left").group_by(pl.coalesce("survivor", "kept_uid")).len()
    return dict(collect(sizes.top_k(_CLUSTERS, by=["len", "survivor"])).sort("len", "survivor", descending=True).rows())
