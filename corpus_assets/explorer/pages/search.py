"""Searches a release. A uid opens its document, and text matches are streamed as one scan finds them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.pages.groups import groups_named
from corpus_assets.explorer.phrases import phrase_pattern
from corpus_assets.explorer.request import PageRequest, Redirect, as_whole
from corpus_assets.explorer.text_search import FATES, TextSearch
from corpus_assets.explorer.view import NotFound, ReleaseView
from corpus_assets.recipe.file import load_recipe

_PAGE, _LONGEST_QUERY = 50, 1000
_MOST_GROUPS = 10
_MOST_PASTED_UIDS = 1000
_WRITTEN_TOGETHER = 10_000
# The work folder has the cleaned text of the records with these reasons, or they never had a text of their own.
_AFTER_STEPS = {"empty", "skipped", "joined", "filtered", "contaminated", "excluded", "heldout_relative"}
_AFTER_STEPS |= {"exact_duplicate", "near_duplicate", "repeated_lines", "substring_duplicate"}
_AFTER_STEPS |= {"control_token", "over_budget"}


def search(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page of text matches, or redirect to the document if the query is a uid."""
    view, text, fate = request.view, request.text("q"), request.text("fate")
    if (uid := as_whole(text)) is not None and view.finder.find(uid):
        raise Redirect(f"documents/{uid}")
    if fate and fate not in FATES:
        raise NotFound(f"there is no fate {fate[:60]!r}; give {', '.join(FATES)}")
    if not (scan := _scan(request)):
        return {"scan": None}
    groups, counts = groups_named(view, text), view.manifest.counts
    searched = _AFTER_STEPS | {step.reason for step in view.manifest.corpus_steps}
    return {
        "scan": scan,
        "batches": scan.hits(fate, request.skip, _PAGE),
        "skip": request.skip,
        "page": _PAGE,
        "groups": groups[:_MOST_GROUPS],
        "more_groups": len(groups) > _MOST_GROUPS,
        "unsearched": sum(n for reason, n in counts.removed.items() if scan.kept_only or reason not in searched),
        "takedown": lambda: _takedown(view, scan.not_excluded()),
    }


def matching_uids(request: PageRequest) -> Iterator[str]:
    """Return the text of a file for `exclude.uids`, which names every match that is not excluded yet."""
    if not (scan := _scan(request)):
        raise CorpusError("give some text to search for")
    for _ in scan.hits():  # before the status is sent, so that a damaged file cannot pass for a short list
        pass
    uids = scan.not_excluded()
    starts = range(0, len(uids), _WRITTEN_TOGETHER)
    return ("".join(f"{uid}\n" for uid in uids[start : start + _WRITTEN_TOGETHER].tolist()) for start in starts)


def _scan(request: PageRequest) -> TextSearch | None:
    if len(text := request.text("q")) > _LONGEST_QUERY:
        raise CorpusError(f"a search may have {_LONGEST_QUERY:,} characters; shorten it")
    return TextSearch(request.view, pattern) if (pattern := phrase_pattern(text)) else None


def _takedown(view: ReleaseView, uids: np.ndarray) -> dict[str, Any]:
    """Return the lines that exclude `uids`. They repeat the recipe's entries, which they would otherwise replace."""
    exclude = view.manifest.settings.get("exclude", {})
    if view.recipe:
        with suppress(CorpusError):  # the file may have gained entries since the explorer started, or be half edited
            exclude = load_recipe(view.recipe.file).exclude.model_dump(mode="json", exclude_defaults=True)
    earlier = exclude.get("uids", [])
    if len(uids) > _MOST_PASTED_UIDS:
        lines = None
    elif isinstance(earlier, str):
        lines = "\n".join(map(str, uids.tolist()))
    else:
        merged = exclude | {"uids": list(dict.fromkeys([*earlier, *uids.tolist()]))}
        lines = yaml.safe_dump({"exclude": merged}, allow_unicode=True, default_flow_style=None, width=100).strip()
    return {"count": len(uids), "lines": lines, "file": isinstance(earlier, str) and earlier, "merged": bool(exclude)}
