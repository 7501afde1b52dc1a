"""Defines the `corpus explore` command."""

import contextlib
from pathlib import Path

import click

from corpus_assets.cli import options


@click.command()
@click.argument("targets", metavar="RECIPE|RELEASE...", type=options.PLACE, nargs=-1, required=True)
@click.option("--port", type=click.IntRange(1, 65535), help="By default 3030, or any free one.")
def explore(targets: tuple[Path, ...], port: int | None) -> None:
    """Serve a read-only web app for reading a corpus, on loopback."""
    from corpus_assets.explorer.threads import use_all_cores

    use_all_cores()
    from corpus_assets.explorer.address import announce
    from corpus_assets.explorer.catalog import Catalog
    from corpus_assets.explorer.server import Explorer

    catalog = Catalog.of(targets)
    first = catalog.view(catalog.names[0], "latest")
    explorer = Explorer(catalog, "--port", port)
    first.prepare()
    click.echo(explorer.address + first.base)
    click.echo("Ctrl-C stops the server.", err=True)
    with contextlib.ExitStack() as serving, contextlib.suppress(KeyboardInterrupt):
        if not all(target.is_dir() for target in targets):  # only a recipe's later releases are served too
            serving.callback(announce, announce(explorer.address))
        explorer.serve()
