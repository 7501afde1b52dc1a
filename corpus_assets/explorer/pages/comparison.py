"""Compares two releases. The manifests are compared at once, and the page then fetches the slower document diff."""

import json
from typing import Any

from corpus_assets.commands.inspect.release_diff import ReleaseDiff, changed_inputs, changed_settings, compare_releases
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
    other = request.catalog.view(None, request.text("with") or [*earlier, others[-1].id][0])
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


def _compared(view: ReleaseView, other: ReleaseView) -> ReleaseDiff:
    return compare_releases(other.release, view.release)
