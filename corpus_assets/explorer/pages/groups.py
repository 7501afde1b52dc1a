"""Shows the largest groups, such as hosts, and the largest clusters of duplicates."""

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
    """Return the values for the page of groups: those that match the search, or else the largest."""
    view, text = request.view, request.text("q").strip()
    source = view.source_code(request.text("source")) if request.text("source") else None
    if not text:
        largest, more = view.remembered(_largest_groups, source)
        return {"groups": largest, "more": more, "most": _GROUPS}
    found = groups_named(view, text, source)
    return {"groups": found[:MOST_GROUPS], "more": len(found) > MOST_GROUPS, "most": MOST_GROUPS}


def groups_named(view: ReleaseView, text: str, source: int | None = None) -> list[GroupRow]:
    try:
        return find_groups(view.release, text, source, view.texts.stored)
    except CorpusError:  # none matches
        return []


def _largest_groups(view: ReleaseView, source: int | None) -> tuple[list[GroupRow], bool]:
    """Return adjacent rows for the sources of each of the largest groups by tokens, and whether there are more."""
    in_source = pl.lit(True) if source is None else pl.col("source") == source
    sizes = view.kept().filter(in_source, pl.col("group_key") != 0).group_by("group_key").agg(pl.sum("tokens"))
    largest = collect(sizes.top_k(_GROUPS + 1, by="tokens")).sort("tokens", descending=True)
    keys = largest["group_key"][:_GROUPS].to_list()
    found = collect(view.scan(release.FAMILIES).filter(in_source, pl.col("group_key").is_in(keys)))
    rows, totals = describe_groups(view.release, found), Counter[int]()
    for row in rows:
        totals[row.key] += row.tokens
    return sorted(rows, key=lambda row: (-totals[row.key], row.key, -row.tokens)), len(largest) > _GROUPS


def clusters(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page of the largest duplicate clusters."""
    sizes = request.view.remembered(_largest_clusters)
    shown = request.view.with_contents(request.view.records(list(sizes)[:_CLUSTERS]))
    return {"sizes": sizes, "documents": shown, "more": len(sizes) > _CLUSTERS}


def _largest_clusters(view: ReleaseView) -> dict[int, int]:
    """Count the duplicates in the largest clusters, by the survivor's uid.

    An exact duplicate's twin may itself be a near duplicate, so that link is followed to the survivor.
    """
    copies = view.scan(release.REMOVED).filter(DUPLICATE)
    near = copies.filter(pl.col("reason") == "near_duplicate").select(kept_uid="uid", survivor="kept_uid")
    sizes = copies.join(near, "kept_uid", "left").group_by(pl.coalesce("survivor", "kept_uid")).len()
    largest = collect(sizes.top_k(_CLUSTERS + 1, by=["len", "survivor"]))
    return dict(largest.sort("len", "survivor", descending=True).rows())
