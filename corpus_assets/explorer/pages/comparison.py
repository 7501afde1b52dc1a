"""Compares two releases. The manifests are compared at once, and the page then fetches the slower document diff."""

import json
from functools import lru_cache
from typing import Any

import numpy as np

from corpus_assets.commands.inspect.document_changes import Selection
from corpus_assets.commands.inspect.release_diff import (
    ReleaseDiff,
    changed_inputs,
    changed_settings,
    compare_releases,
    pair_documents,
)
from corpus_assets.explorer.pages.documents import PAGE, listing
from corpus_assets.explorer.rendering import is_pilot
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import ReleaseView
from corpus_assets.release.manifest import Counts

_MOST_INPUTS = 100


def compare(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page that compares two releases' settings, inputs and counts."""
    view = request.view
    others = [listed for listed in request.catalog.releases() if listed.id != view.release.id]
    if not others:
        return {"others": others, "other": None}
    earlier = [listed.id for listed in others if listed.id in view.manifest.lineage[-1:]]
    alike = [listed.id for listed in reversed(others) if is_pilot(listed.folder) == bool(view.manifest.pilot)]
    other = request.catalog.view(None, request.text("with") or [*earlier, *alike, others[-1].id][0])
    before, after = other.manifest, view.manifest
    settings = [
        (
            change.key,
            *(
                "(not set)" if value is None else json.dumps(value, ensure_ascii=False)
                for value in (change.before, change.after)
            ),
        )
        for change in changed_settings(before, after)
    ]
    old, new = _fates(before.counts), _fates(after.counts)
    fates = [(*key, old.get(key, 0), new.get(key, 0)) for key in old | new if old.get(key) != new.get(key)]
    fates.sort(key=lambda row: row[0])
    inputs = list(changed_inputs(before, after))
    return {
        "others": others,
        "other": other,
        "settings": settings,
        "fates": fates,
        "inputs": inputs,
        "most": _MOST_INPUTS,
    }


def _fates(counts: Counts) -> dict[tuple[str, str], int]:
    return {
        (source.name, reason): count
        for source in counts.sources
        for reason, count in ({"kept": source.documents} | source.removed).items()
    }


def moves(request: PageRequest) -> dict[str, Any]:
    """Return the values for the part of the comparison that pairs the two releases' documents by uid."""
    other = request.catalog.view(None, request.text("with"))
    return {"other": other, "diff": request.view.remembered(_compared, other)}


def moved(request: PageRequest) -> dict[str, Any]:
    """Return the values for one page of the documents behind a count of the comparison."""
    view, other = request.view, request.catalog.view(None, request.text("with"))
    source, before, after = (request.text(name) or None for name in ("source", "before", "after"))
    selection = Selection(source, before, after, {"yes": True, "no": False}.get(request.text("edited")))
    uids = _selected(view, other, selection)
    page = uids[request.skip : request.skip + PAGE].tolist()
    shown = view.with_contents(view.records(page))
    absent = [uid for uid in page if uid not in {document.record["uid"] for document in shown}]
    shown += other.with_contents(other.records(absent))
    return listing(request, len(uids), shown) | {"other": other, "selection": selection}


@lru_cache(1)  # for the next page; a list may hold every document
def _selected(view: ReleaseView, other: ReleaseView, selection: Selection) -> np.ndarray:
    return pair_documents(other.release, view.release).uids(selection)


def _compared(view: ReleaseView, other: ReleaseView) -> ReleaseDiff:
    return compare_releases(other.release, view.release)
