"""Shows one document: its history, its columns, what cleaning changed, its twin or benchmark item, and its tokens."""

import itertools
import re
from typing import Any

import polars as pl

from corpus_assets.commands.inspect.column_values import column_lines
from corpus_assets.commands.inspect.document_texts import DocumentContent
from corpus_assets.commands.inspect.explanation import Explainer
from corpus_assets.explorer import marks
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import NotFound
from corpus_assets.release import layout as release

_SHOWN_TOKENS = 1500
_SHOWN_ELSEWHERE = ("uid", "column")
_NAMING_DOCUMENTS = ("twin", "heldout", "document", "link")


def document(request: PageRequest) -> dict[str, Any]:
    """Return the values for one document's page."""
    view, uid = request.view, request.whole("uid")
    if uid is None or not (record := view.finder.find(uid)):
        raise NotFound(f"no document of this release has the uid {uid}")
    is_copy = record.get("kept_uid") is not None and record["reason"] != "joined"
    twin = view.finder.find(record["kept_uid"]) if is_copy else None
    content, *others = view.contents([record, twin] if twin else [record], whole=True)
    text, twin_text = content.text, others[0].text if others else None
    # A release without this table has an index in an older layout, which cannot be searched.
    screen = view.texts.screen() if view.finder.rows(release.CONTAMINATION, pl.col("uid") == uid, 1) else None
    ids = view.released.tokens(record, 0, _SHOWN_TOKENS)[1] if "split" in record and view.released.has_tokens else []
    story = [
        (label, re.split(r"\b(\d{12,19})\b", line) if label in _NAMING_DOCUMENTS else [line])
        for label, line in Explainer(view.finder, False, view.released).story(record)
        if label not in _SHOWN_ELSEWHERE and not label.endswith("text")
    ]
    return {
        "record": record,
        "content": content,
        "story": story,
        "columns": column_lines(content.columns),
        "edits": _edits(content, "split" in record and view.release.joins_repositories(record["source"])),
        "twin": twin,
        "from_twin": _differences(text, twin_text) if text is not None and twin_text is not None else None,
        "benchmark_words": marks.benchmark_words(text, screen) if screen and text else None,
        "tokens": marks.token_pieces(ids, view.released.tokenizer) if ids else [],
        "shown_tokens": len(ids),
        "most": marks.MOST_CHARACTERS,
        "shortened": marks.shortened,
    }


def _differences(before: str, after: str) -> list[marks.Difference]:
    return marks.differences(before[: marks.MOST_CHARACTERS], after[: marks.MOST_CHARACTERS])


def _edits(content: DocumentContent, joined: bool) -> list[tuple[str, list[marks.Difference] | None]]:
    """Return each step that changed the text, with its diff. The diff is None if the earlier text is unavailable."""
    stages: list[tuple[str, str | None]] = [("", content.as_read), *content.edits]
    if stages[-1][1] is not None and content.cleaned not in (None, stages[-1][1]):
        last = "joining its repository" if joined else "cuts of repeated text"
        stages.append((last if content.edits or not content.note else "all steps", content.cleaned))
    return [
        (step, None if before is None or after is None else _differences(before, after))
        for (_, before), (step, after) in itertools.pairwise(stages)
    ]
