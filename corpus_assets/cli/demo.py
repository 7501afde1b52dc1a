"""Defines the `corpus demo` command."""

from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.demo import DEFAULT_FOLDER, KINDS


@click.command()
@click.argument("folder", type=options.PATH, default=DEFAULT_FOLDER)
@click.option("--kind", type=click.Choice(KINDS), default=KINDS[0], show_default=True)
@options.workers
def demo(folder: Path, kind: str, workers: int | None) -> None:
    """Build a corpus from text that is already on this machine."""
    from concurrent.futures import ProcessPoolExecutor

    from corpus_assets.cli.build import build_and_print
    from corpus_assets.demo.folder import demo_recipe, prepare_demo

    click.echo(f"Gathering text in {folder}", err=True)
    # In a process of its own, since workers must not be forked from one whose libraries have started threads.
    with ProcessPoolExecutor(1) as gatherer:
        gatherer.submit(prepare_demo, folder, kind).result()
    build_and_print(demo_recipe(folder, kind), workers)
