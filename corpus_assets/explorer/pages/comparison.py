"""Two releases compared. The manifests answer at once, and the page then asks for the documents, paired by uid."""

import json
from typing import Any

from corpus_assets.commands.inspect.release_diff import ReleaseDiff, changed_inputs, changed_settings, compare_releases
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import ReleaseView
from corpus_assets.release.manifest import Counts

_MOST_INPUTS = 100


def compare(request: PageRequest) -> dict[str, Any]:
    view = request.view
    others = [one for one in request.catalog.releases() if one.id != view.release.id]
    if not others:
        return {"others": others, "other": None}
    earlier = [one.id for one in others if one.id in view.manifest.lineage[-1:]]
    other = request.catalog.view(None, request.text("with") or [*earlier, others[-1].id][0])
    before, after = other.manifest, view.manifest
    settings = [
        (
            one.key,
            *(
                "(not set)" if value is None else json.dumps(value, ensure_ascii=False)
                for value in (one.before, one.after)
            ),
        )
        for one in changed_settings(before, after)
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
        (own.name, reason): count
        for own in counts.sources
        for reason, count in ({"kept": own.documents} | own.removed).items()
    }


def moves(request: PageRequest) -> dict[str, Any]:
    other = request.catalog.view(None, request.text("with"))
    return {"other": other, "diff": request.view.remembered(_compared, other)}


def _compared(view: ReleaseView, other: ReleaseView) -> ReleaseDiff:
    return compare_releases(other.release, view.release)
