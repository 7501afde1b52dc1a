"""Defines the `corpus init` command."""

import sys
from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--output", "-o", type=options.PATH, help="Save the recipe here, with paths relative to it, instead of printing it."
)
@click.option("--format", help="Read every file as this, whatever its name and content suggest.")
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of the text files.")
@click.option("--base", help="Read FILES as a list of paths that start at this folder or URL; a *.paths.gz needs none.")
def init(files: tuple[str, ...], output: Path | None, format: str | None, encoding: str, base: str | None) -> None:
    """Look at files, folders or URLs, and print a working recipe with each source's first two documents."""
    from corpus_assets.commands.init.recipe_draft import draft_recipe

    if output and output.exists():
        raise CorpusError(f"{output}: it exists already; choose another name")
    draft = draft_recipe(list(files), output.parent if output else Path(), encoding, format, base)
    if output:
        output.write_text(draft.text, "utf-8")
    else:
        click.echo(draft.text.encode(), nl=False)
    if output or not sys.stdout.isatty():  # the recipe has these as comments, but is not being looked at
        click.echo("\n".join(draft.notes).encode(), err=True)
