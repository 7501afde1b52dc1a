"""`corpus init`."""

from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--output", "-o", type=options.PATH, help="Save the recipe here, with paths relative to it, instead of printing it."
)
@click.option("--encoding", default="utf-8", show_default=True, help="That of the text files.")
def init(files: tuple[str, ...], output: Path | None, encoding: str) -> None:
    """Look at files, folders or URLs, and print a working recipe."""
    from corpus_assets.tools.recipe_draft import draft_recipe

    if output and output.exists():
        raise CorpusError(f"{output}: it exists already; choose another name")
    text = draft_recipe(list(files), encoding, output.parent if output else Path())
    if output:
        output.write_text(text, "utf-8")
    else:
        click.echo(text.encode(), nl=False)
