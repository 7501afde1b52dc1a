"""Shows the first page: how many records each reason removed, from those read to the tokens trained on."""

from typing import Any

from corpus_assets.explorer.request import PageRequest
from corpus_assets.release.mix_table import mix_tables

_MEANINGS = {
    "unreadable": "the record could not be parsed",
    "empty": "no text, as read or once cleaned",
    "skipped": "a record that is no document",
    "joined": "now a part of another document",
    "filtered": "fails the recipe's where",
    "contaminated": "contains a benchmark item from a screen",
    "excluded": "named by exclude, or a copy of an excluded document",
    "heldout_relative": "related to a frozen heldout",
    "exact_duplicate": "has the text or solution of another",
    "near_duplicate": "is nearly the same as another",
    "repeated_lines": "too little is left without repeated lines",
    "substring_duplicate": "too little is left without repeated passages",
    "control_token": "its text encodes to a control id",
    "over_budget": "not drawn for the budget or any phase",
}


def funnel(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page of removals by reason, for one source or the whole release."""
    counts, source = request.view.manifest.counts, request.text("source")
    totals = counts.sources[request.view.source_code(source)] if source else counts
    steps, left = [], totals.records
    for reason in (reason for reason in counts.removed if reason in totals.removed):
        left -= totals.removed[reason]
        meaning = _MEANINGS.get(reason, "removed by this step of the recipe")
        steps.append({"reason": reason, "meaning": meaning, "removed": totals.removed[reason], "left": left})
    splits = {name: split.sources.get(source) if source else split for name, split in counts.splits.items()}
    splits = {name: size for name, size in splits.items() if size}
    values = {"source": source, "totals": totals, "steps": steps, "carried": totals.documents - left, "splits": splits}
    return values | {"mix": [] if source else mix_tables(request.view.manifest.mix)}
