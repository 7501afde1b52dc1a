"""Defines the `corpus gc` command."""

from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.runtime.terminal_text import byte_size, printable


@click.command()
@click.argument("recipe", type=options.PATH)
@click.option("--keep", type=click.IntRange(min=1), metavar="N", help="Also delete all releases but the newest N.")
def gc(recipe: Path, keep: int | None) -> None:
    """Free work files that nothing needs."""
    from corpus_assets.commands.garbage import collect
    from corpus_assets.recipe.file import load_recipe

    def announce(releases: list[Path]) -> None:
        for folder in releases:
            click.echo(f"Deleting release {printable(str(folder))}")

    entries, freed = collect(load_recipe(recipe), keep, announce)
    click.echo(f"Freed {byte_size(freed)}, with {entries:,} work entries")
