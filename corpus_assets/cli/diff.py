"""`corpus diff`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corpus_assets.cli import options
from corpus_assets.runtime.terminal_text import printable

if TYPE_CHECKING:
    from corpus_assets.commands.inspect.release_diff import ReleaseDiff

_MOST_INPUTS = 20
_LONGEST_VALUE = 200


@click.command()
@click.argument("before", metavar="RELEASE", type=options.PATH)
@click.argument("after", metavar="RELEASE", type=options.PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def diff(before: Path, after: Path, as_json: bool) -> None:
    """Show what changed from one release to another: recipe keys, inputs and documents."""
    from corpus_assets.commands.inspect.release_diff import compare_releases
    from corpus_assets.release.folder import ReleaseFolder

    found = compare_releases(ReleaseFolder.open(before), ReleaseFolder.open(after))
    if as_json:
        click.echo(json.dumps(_as_json(found)))
    else:
        _print(found)


def _as_json(found: "ReleaseDiff") -> dict[str, Any]:
    return {
        **{
            name: {"id": own.id, "documents": own.counts.documents, "tokens": own.counts.tokens, "unit": own.unit}
            for name, own in [("before", found.before), ("after", found.after)]
        },
        **asdict(found.documents),
        "settings": list(map(asdict, found.settings)),
        "inputs": list(map(asdict, found.inputs)),
        "same_tokenizer": found.same_tokenizer,
        "same_heldouts": found.same_heldouts,
    }


def _print(found: "ReleaseDiff") -> None:
    from corpus_assets.runtime.terminal import print_table

    for word, own in [("From", found.before), ("To", found.after)]:
        size = f"{own.counts.documents:,} documents, {own.counts.tokens:,} {own.unit}"
        size += f", a pilot on {own.pilot.share * 100:g}%" if own.pilot else ""
        click.echo(printable(f"{word:5}{own.name} {own.id}: {size}"))
    if found.settings:
        rows = [[one.key, _value(one.before), _value(one.after)] for one in found.settings]
        print_table(["Recipe key", "Before", "After"], rows)
    else:
        click.echo("The recipe is the same.")
    if found.inputs:
        files = [list(asdict(one).values()) for one in found.inputs[:_MOST_INPUTS]]
        print_table(["Source", "Input", "Was", "Records before", "After"], files)
        if len(found.inputs) > _MOST_INPUTS:
            click.echo(f"And {len(found.inputs) - _MOST_INPUTS:,} more inputs; --json lists all.")
    else:
        click.echo("The inputs are the same.")
    changes = found.documents
    if changes.moves:
        moves = [
            [one.source, one.before, one.after + ", edited" * one.edited, one.documents, one.tokens, str(one.uids[0])]
            for one in changes.moves
        ]
        unit = found.after.unit.title() if found.before.unit == found.after.unit else "Length"
        print_table(["Source", "Before", "After", "Documents", unit, "A uid"], moves)
    click.echo(
        f"Kept documents: {changes.added:,} added, {changes.dropped:,} dropped, {changes.edited:,} edited, "
        f"{changes.unchanged:,} unchanged."
    )
    if changes.renamed:
        click.echo(f"{changes.renamed:,} of the added have the text of a dropped one, under another uid.")
    if found.before.tokenizer or found.after.tokenizer:
        click.echo("The tokenizer is the same." if found.same_tokenizer else "The tokenizers differ.")
    if len(found.before.counts.splits) > 1 or len(found.after.counts.splits) > 1:
        click.echo("The heldouts are the same." if found.same_heldouts else "The heldouts differ.")


def _value(value: Any) -> str:
    text = "(not set)" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]} ... (--json shows all)"
