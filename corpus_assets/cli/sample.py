"""Defines the `corpus sample` command."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corpus_assets.cli import options
from corpus_assets.commands.inspect.removals import removal, twin_label
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.terminal_text import labelled, printable

if TYPE_CHECKING:
    from corpus_assets.commands.inspect.document_browser import Document

_SHOWN_CHARACTERS, _SHOWN_LINES = 800, 16
_PAGE = 1000  # documents whose text is in memory at a time


@click.command()
@click.argument("recipe", type=options.PATH)
@click.option("--reason", help="Only documents removed for this reason; `removed` for any, `kept` for none.")
@click.option("--source", help="Only documents from this source.")
@click.option("--split", help="Only documents kept in train, validation or test.")
@click.option("--uid", "uids", type=int, multiple=True, help="This document; may be repeated.")
@click.option("-n", "count", type=click.IntRange(0, 2**31 - 1), default=5, help="How many; by default 5.")
@click.option("--seed", type=click.IntRange(0, 2**63), default=0, help="Another seed draws other documents.")
@click.option("--as-read", is_flag=True, help="Also show an edited text as it was read.")
@click.option("--full", is_flag=True, help="Show whole texts.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, with whole texts.")
def sample(
    recipe: Path,
    reason: str | None,
    source: str | None,
    split: str | None,
    uids: tuple[int, ...],
    count: int,
    seed: int,
    as_read: bool,
    full: bool,
    as_json: bool,
) -> None:
    """Read documents of the last build, kept or removed, with their columns and the cause."""
    from corpus_assets.commands.inspect.document_browser import DocumentBrowser, Query
    from corpus_assets.recipe.file import load_recipe

    query = Query(reason, source, split)
    if uids and query != Query():
        raise CorpusError("--uid already selects the documents; give it without --reason, --source and --split")
    browser = DocumentBrowser(load_recipe(recipe))
    chosen = list(dict.fromkeys(uids)) or browser.sample(query, count, seed)
    for start in range(0, len(chosen), _PAGE):
        documents = browser.documents(page := chosen[start : start + _PAGE], as_read)
        if unknown := set(page) - {document.uid for document in documents}:
            raise CorpusError(f"--uid: no document of {browser.release.folder} has the uid {min(unknown)}")
        for document in documents:
            if as_json:
                click.echo(json.dumps(_as_json(document, as_read)))
            else:
                click.echo("\n".join(labelled(*line) for line in _lines(document, as_read, full)) + "\n")
    if not uids:
        click.echo(printable(f"{len(chosen):,} of {browser.count(query):,} in {browser.release.folder}"), err=True)


def _as_json(document: "Document", as_read: bool) -> dict[str, Any]:
    content = document.content
    return {
        **{name: value for name, value in vars(document).items() if name not in ("content", "twin")},
        "columns": content.columns,
        "text": content.text,
        **({"text_as_read": content.as_read} if as_read else {}),
        "note": content.note,
        "twin": document.twin and _as_json(document.twin, as_read),
    }


def _lines(document: "Document", as_read: bool, full: bool) -> Iterator[tuple[str, str]]:
    from corpus_assets.commands.inspect.column_values import column_lines

    def excerpt(text: str) -> str:
        start = text if full else "\n".join(text[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
        return text if start == text else f"{start} ... ({len(text):,} characters; --full shows all)"

    content, twin = document.content, document.twin
    yield "uid", str(document.uid)
    yield "origin", _origin(document)
    yield "fate", _fate(document)
    yield from (("column", line) for line in column_lines(content.columns))
    if content.note:
        yield "note", content.note
    if content.text is not None:
        yield "text", excerpt(content.text)
    if as_read and content.as_read not in (None, content.text):
        yield "as read", excerpt(str(content.as_read))
    if twin:
        label = twin_label(document.reason)
        yield label, f"{twin.uid} ({_origin(twin)}), {_fate(twin)}"
        yield from (("its column", line) for line in column_lines(twin.content.columns))
        if twin.content.text is not None:
            yield "its text", "the same" if twin.content.text == content.text else excerpt(twin.content.text)


def _origin(document: "Document") -> str:
    return f"{document.file}{'' if document.row is None else f':{document.row}'}, source {document.source}"


def _fate(document: "Document") -> str:
    if document.split:
        cut = ", cut short by the budget" if document.truncated else ""
        return f"kept in {document.split}, {document.tokens:,} {document.unit}{cut}"
    similarity = "" if document.similarity is None else f", similarity {document.similarity:.3f}"
    return removal(document.reason, document.detail) + similarity
