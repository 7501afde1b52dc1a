"""Searches a release. A uid opens its document, and text matches are streamed as one scan finds them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.request import PageRequest, Redirect, as_whole
from corpus_assets.explorer.view import ReleaseView
from corpus_assets.release.layout import Json

_MOST_MATCHES, _LONGEST_QUERY = 50, 1000
_CONTEXT = 120
_FOUND_TOGETHER = 8  # batches whose matches share a look at the provenance, after the first match


class SearchHit(NamedTuple):
    record: Json
    before: str
    found: str
    after: str


def search(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page of text matches, or redirect to the document if the query is a uid."""
    view, text = request.view, request.text("q")
    if len(text) > _LONGEST_QUERY:
        raise CorpusError(f"a search may have {_LONGEST_QUERY:,} characters; shorten it")
    if (uid := as_whole(text)) is not None and view.finder.find(uid):
        raise Redirect(f"documents/{uid}")
    cleaned = view.texts.batches()
    batches = _matches(view, text, cleaned or view.released.batches()) if text.strip() else []
    return {"text": text, "batches": batches, "kept_only": cleaned is None, "most": _MOST_MATCHES}


def _matches(view: ReleaseView, text: str, batches: Iterator[tuple[np.ndarray, pa.Array]]) -> Iterator[list[SearchHit]]:
    """Scan batches for `text`, ignoring case, and yield lists of hits.

    A list is yielded after every batch, even an empty one, so that the scan stops when the client disconnects.
    """
    seen: set[int] = set()
    waiting: dict[int, tuple[str, str, str]] = {}
    due = 0

    def described() -> list[SearchHit]:
        found = [SearchHit(record, *waiting[record["uid"]]) for record in view.records(list(waiting))]
        waiting.clear()
        return found

    for number, (uids, texts) in enumerate(batches):
        for row in np.flatnonzero(pc.match_substring(texts, text, ignore_case=True)):
            if (uid := int(uids[row])) not in seen:
                seen.add(uid)
                waiting[uid] = _excerpt(texts[row].as_py(), text)
            if len(seen) == _MOST_MATCHES:
                yield described()
                return
        if waiting and number >= due:
            due = number + _FOUND_TOGETHER
            yield described()
        else:
            yield []
    yield described()


def _excerpt(document: str, text: str) -> tuple[str, str, str]:
    found = re.search(re.escape(text), document, re.IGNORECASE)
    start, end = found.span() if found else (0, 0)  # Python and Arrow fold a few letters differently
    return document[max(start - _CONTEXT, 0) : start], document[start:end], document[end : end + _CONTEXT]
