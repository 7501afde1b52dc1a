"""Shows one document: its history, its columns, what cleaning changed, its twin or benchmark item, and its tokens."""

import itertools
import re
from typing import Any, NamedTuple

import polars as pl

from corpus_assets.commands.inspect.benchmark_items import Item, read_item, screen_of
from corpus_assets.commands.inspect.column_values import column_lines
from corpus_assets.commands.inspect.document_texts import DocumentContent
from corpus_assets.commands.inspect.explanation import Explainer
from corpus_assets.commands.inspect.removals import exact_cause
from corpus_assets.commands.inspect.withheld import WITHHELD
from corpus_assets.errors import CorpusError
from corpus_assets.explorer import marks
from corpus_assets.explorer.overlaps import Stretch, overlap
from corpus_assets.explorer.page_text import page_text
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import NotFound, ReleaseView
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release import layout as release
from corpus_assets.release.group_keys import Label
from corpus_assets.release.layout import Json

_SHOWN_ITEMS = 10
_SHOWN_TOKENS = 1500
_SHOWN_ELSEWHERE = ("uid", "column")
_NAMING_DOCUMENTS = ("twin", "heldout", "document", "link")


class ItemMatch(NamedTuple):
    match: Json  # a row of the contamination table
    in_document: list[Stretch]
    in_item: list[Stretch]
    note: str | None  # why the item is not shown


def document(request: PageRequest) -> dict[str, Any]:
    """Return the values for one document's page."""
    view, uid = request.view, request.whole("uid")
    if uid is None or not (record := view.finder.find(uid)):
        raise NotFound(f"no document of this release has the uid {uid}")
    is_copy = record.get("kept_uid") is not None and record["reason"] != "joined"
    twin = view.finder.find(record["kept_uid"]) if is_copy else None
    content, *others = view.contents([record, twin] if twin else [record], whole=True)
    matches = view.finder.rows(release.CONTAMINATION, pl.col("uid") == uid) if content.text else []
    has_tokens = "split" in record and view.released.has_tokens and not content.withheld
    ids = view.released.tokens(record, 0, _SHOWN_TOKENS)[1] if has_tokens else []
    story = [
        (label, re.split(r"\b(\d{12,19})\b", line) if label in _NAMING_DOCUMENTS else [line])
        for label, line in Explainer(view.finder, False, view.released, view.texts.withheld).story(record)
        if label not in _SHOWN_ELSEWHERE and not label.endswith("text")
    ]
    return {
        "record": record,
        "content": content,
        "story": story,
        "columns": column_lines(content.columns),
        "edits": _edits(content, record, "split" in record and view.release.joins_repositories(record["source"])),
        "twin": twin,
        **(_beside_twin(record, content, others[0]) if others else {"from_twin": None}),
        "items": [_item_match(view, content, match) for match in matches[:_SHOWN_ITEMS]],
        "matches": len(matches),
        "tokens": marks.token_pieces(ids, view.released.tokenizer) if ids else [],
        "shown_tokens": len(ids),
        "most": marks.MOST_CHARACTERS,
        "shortened": marks.shortened,
    }


def _beside_twin(record: Json, content: DocumentContent, twin: DocumentContent) -> dict[str, Any]:
    """Compare a removed copy with its twin as dedup did, which is before any repeated text was cut from either."""
    text, twin_text = content.compared or content.text, twin.compared or twin.text
    return {
        "from_twin": None if text is None or twin_text is None else marks.compare_texts(text, twin_text),
        "cause": exact_cause(content.digests, twin.digests) if record["reason"] == "exact_duplicate" else None,
        "as_compared": bool(content.compared and twin.compared),
        "twin_was_edited": twin_text != twin.text,
    }


def _item_match(view: ReleaseView, content: DocumentContent, match: Json) -> ItemMatch:
    text, item, note, known = content.compared or content.text or "", None, None, None
    try:
        item = view.remembered(_item, tuple((key, match[key]) for key in ("benchmark", "item_file", "item_row")))
        digest = Label.of(Ragged.from_texts([item.text])).digests.tobytes()
        if view.texts.withheld.has_digest(digest):  # a screen may be an earlier release's heldouts
            item, note = None, WITHHELD
    except CorpusError as error:
        note = str(error)
    if screen := view.texts.stored.screen():
        number = screen.screen_starts[screen_of(view.manifest, match)] + match["item"]
        known = screen.searcher().shared_characters(text, number)
    return ItemMatch(match, *overlap(text, item, known), note)


def _item(view: ReleaseView, place: tuple[tuple[str, Any], ...]) -> Item:
    return read_item(view.recipe, view.manifest, dict(place))


def _edits(content: DocumentContent, record: Json, joined: bool) -> list[tuple[str, marks.Comparison | None]]:
    """Return each step that changed the text, with its diff. The diff is None if the earlier text is unavailable."""
    stages: list[tuple[str, str | None]] = [("", content.as_read), *content.edits]
    if stages[-1][1] is not None and content.cleaned not in (None, stages[-1][1]):
        last = "joining its repository" if joined else "cuts of repeated text"
        stages.append((last if content.edits or not content.note else "all steps", content.cleaned))
    edits = []
    for (_, before), (step, after) in itertools.pairwise(stages):
        if step == "html" and before is not None:
            # Of a page that it removes, the step keeps some markup, which is no text.
            before, after = page_text(before), "" if record.get("reason") == "html" else after
        edits.append((step, None if before is None or after is None else marks.compare_texts(before, after)))
    return edits
