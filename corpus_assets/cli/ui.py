"""Defines the `corpus ui` command."""

from pathlib import Path

import click

from corpus_assets.cli import options


@click.command()
@click.argument("recipes", type=options.PATH, nargs=-1, required=True)
@click.option("--port", type=click.IntRange(1, 65535), help="By default 3000, or any free one.")
@click.option("--explorer-port", type=click.IntRange(1, 65535), help="By default 3030, or any free one.")
def ui(recipes: tuple[Path, ...], port: int | None, explorer_port: int | None) -> None:
    """Serve Dagster's web UI and the explorer, and run Dagster's daemon, on loopback."""
    from corpus_assets.explorer.threads import use_all_cores

    use_all_cores()
    from corpus_assets.cli.dagster_server import serve

    serve(recipes, port, explorer_port)
