"""Defines the `corpus diff` command."""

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
@click.argument("before", metavar="RELEASE", type=options.PLACE)
@click.argument("after", metavar="RELEASE", type=options.PLACE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def diff(before: Path, after: Path, as_json: bool) -> None:
    """Show what changed from one release to another: recipe keys, inputs and documents."""
    from corpus_assets.commands.inspect.release_diff import compare_releases
    from corpus_assets.release.folder import ReleaseFolder

    comparison = compare_releases(ReleaseFolder.open(before), ReleaseFolder.open(after))
    if as_json:
        click.echo(json.dumps(_as_json(comparison)))
    else:
        _print(comparison)


def _as_json(comparison: "ReleaseDiff") -> dict[str, Any]:
    return {
        **{
            name: {
                "id": manifest.id,
                "documents": manifest.counts.documents,
                "tokens": manifest.counts.tokens,
                "unit": manifest.unit,
            }
            for name, manifest in [("before", comparison.before), ("after", comparison.after)]
        },
        **asdict(comparison.documents),
        "settings": list(map(asdict, comparison.settings)),
        "inputs": list(map(asdict, comparison.inputs)),
        "same_tokenizer": comparison.same_tokenizer,
        "retrained_classifiers": comparison.retrained_classifiers,
        "same_heldouts": comparison.same_heldouts,
    }


def _print(comparison: "ReleaseDiff") -> None:
    from corpus_assets.runtime.terminal import print_table

    for word, manifest in [("From", comparison.before), ("To", comparison.after)]:
        size = f"{manifest.counts.documents:,} documents, {manifest.counts.tokens:,} {manifest.unit}"
        size += f", a pilot on {manifest.pilot.share * 100:g}%" if manifest.pilot else ""
        click.echo(printable(f"{word:5}{manifest.name} {manifest.id}: {size}"))
    if comparison.settings:
        rows = [[change.key, _value(change.before), _value(change.after)] for change in comparison.settings]
        print_table(["Recipe key", "Before", "After"], rows)
    else:
        click.echo("The recipe is the same.")
    if comparison.inputs:
        files = [list(asdict(change).values()) for change in comparison.inputs[:_MOST_INPUTS]]
        print_table(["Source", "Input", "Was", "Records before", "After"], files)
        if len(comparison.inputs) > _MOST_INPUTS:
            click.echo(f"And {len(comparison.inputs) - _MOST_INPUTS:,} more inputs; --json lists all.")
    else:
        click.echo("The inputs are the same.")
    changes = comparison.documents
    if changes.moves:
        moves = []
        for move in changes.moves:
            fate = f"{move.after}, edited" if move.edited else move.after
            moves.append([move.source, move.before, fate, move.documents, move.tokens, str(move.uids[0])])
        unit = comparison.after.unit.title() if comparison.before.unit == comparison.after.unit else "Length"
        print_table(["Source", "Before", "After", "Documents", unit, "A uid"], moves)
    click.echo(
        f"Kept documents: {changes.added:,} added, {changes.dropped:,} dropped, {changes.edited:,} edited, "
        f"{changes.unchanged:,} unchanged."
    )
    if changes.renamed:
        click.echo(f"{changes.renamed:,} of the added have the text of a dropped one, under another uid.")
    if comparison.before.tokenizer or comparison.after.tokenizer:
        click.echo("The tokenizer is the same." if comparison.same_tokenizer else "The tokenizers differ.")
    for name in comparison.retrained_classifiers:
        click.echo(printable(f"The classifier {name} was trained anew, so its scores differ."))
    if len(comparison.before.counts.splits) > 1 or len(comparison.after.counts.splits) > 1:
        click.echo("The heldouts are the same." if comparison.same_heldouts else "The heldouts differ.")


def _value(value: Any) -> str:
    text = "(not set)" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]} ... (--json shows all)"
