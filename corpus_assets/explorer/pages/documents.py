"""Lists, in input order, the documents behind any count on the other pages."""

import random
from typing import Any

import polars as pl

from corpus_assets.commands.inspect.document_browser import KEPT, REMOVED
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import NotFound, ReleaseView, Shown, collect
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json

PAGE = 20
DUPLICATE = pl.col("reason").is_in(["exact_duplicate", "near_duplicate"])


def documents(request: PageRequest) -> dict[str, Any]:
    """Return the values for one page of the documents that match the request's filters."""
    view, skip = request.view, request.skip
    total, records = 0, list[Json]()
    for table, condition in _conditions(request).items():
        scan, first = view.scan(table), max(skip - total, 0)
        count = collect(scan.filter(condition).select(pl.len())).item()
        if first < count and len(records) < PAGE:
            # Finding the rows first spares decoding all columns of those before them.
            rows = scan.with_row_index().filter(condition).select("index").slice(first, PAGE - len(records))
            places = collect(rows)["index"]
            records += collect(scan.slice(places[0], places[-1] - places[0] + 1).filter(condition)).to_dicts()
        total += count
    group = request.whole("group")
    named = view.finder.rows(release.FAMILIES, pl.col("group_key") == group, 1) if group else []
    # The table of groups lacks one of which no record reached dedup, so links to it carry its name.
    name = named[0]["group"] if named else group and (request.text("named") or group)
    return listing(request, total, view.with_contents(records)) | {"group": name}


def listing(request: PageRequest, total: int, shown: list[Shown]) -> dict[str, Any]:
    """Return the values for one page of any list of documents."""
    anywhere = random.randrange(max(total - PAGE, 0) + 1)
    return {"total": total, "skip": request.skip, "page": PAGE, "anywhere": anywhere, "documents": shown}


def _conditions(request: PageRequest) -> dict[str, pl.Expr]:
    """Translate the request's filters into a row condition for each provenance table that can have a match."""
    view, reason, split, past = request.view, request.text("reason"), request.text("split"), request.text("past")
    reasons = list(view.manifest.counts.removed)
    for name, given, known in [
        ("reason", reason, [KEPT, REMOVED, *reasons]),
        ("reason", past, reasons),
        ("split", split, [*release.SPLITS, release.SMALL]),
    ]:
        if given and given not in known:
            raise NotFound(f"this release has no {name} {given!r}; it has {', '.join(known)}")
    both, kept, removed = [pl.lit(True)], [], []
    if source := request.text("source"):
        both.append(pl.col("source") == view.source_code(source))
    if file := request.text("file"):
        both.append((pl.col("file") == file) | pl.col("file").str.starts_with(f"{file}/"))
    for name, column in [("family", "family"), ("group", "group_key")]:
        if (key := request.whole(name)) is not None:
            both.append(pl.col(column) == key)
    if (survivor := request.whole("cluster")) is not None:
        kept.append(pl.col("uid") == survivor)
        removed.append((pl.col("uid") == survivor) | DUPLICATE & pl.col("kept_uid").is_in(_twins(view, survivor)))
    if split == release.SMALL:
        small = (
            collect(view.scan(release.HELDOUTS).filter("small").select("uid")) if view.has(release.HELDOUTS) else None
        )
        kept.append(pl.col("uid").is_in([] if small is None else small["uid"].to_list()))
    elif split:
        kept.append(pl.col("split") == release.SPLITS.index(split))
    if reason in reasons:
        removed.append(pl.col("reason") == reason)
    if past:
        removed.append(pl.col("reason").is_in(reasons[reasons.index(past) + 1 :]))
    only, lists_kept = request.text("only"), reason in ("", KEPT)
    tables = {
        release.DOCUMENTS: (kept, lists_kept and only != "carried"),
        release.CARRIED: (kept, lists_kept and only != "records" and not past and view.has(release.CARRIED)),
        release.REMOVED: (removed, reason != KEPT and only != "carried" and not split),
    }
    return {table: pl.all_horizontal(*both, *conditions) for table, (conditions, wanted) in tables.items() if wanted}


def _twins(view: ReleaseView, survivor: int) -> list[int]:
    """Return the uids of a surviving document and its near duplicates, which may have exact duplicates of their own."""
    near = (pl.col("kept_uid") == survivor) & (pl.col("reason") == "near_duplicate")
    return [survivor, *collect(view.scan(release.REMOVED).filter(near).select("uid"))["uid"]]
