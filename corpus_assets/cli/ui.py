"""`corpus ui`."""

from pathlib import Path

import click

from corpus_assets.cli import options


@click.command()
@click.argument("recipes", type=options.PATH, nargs=-1, required=True)
@click.option("--port", type=click.IntRange(1, 65535), help="By default 3000, or any free one.")
def ui(recipes: tuple[Path, ...], port: int | None) -> None:
    """Serve Dagster's web UI and run its daemon, on loopback."""
    from corpus_assets.cli.dagster_server import serve

    serve(recipes, port)
