"""`corpus build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corpus_assets.cli import options

if TYPE_CHECKING:
    from corpus_assets.recipe.model import Recipe


@click.command()
@click.argument("recipe", type=options.PATH)
@options.workers
@click.option("--cluster", metavar="ADDRESS", help="Send the work to this Dask scheduler.")
@options.fresh
def build(recipe: Path, workers: int | None, cluster: str | None, fresh: bool) -> None:
    """Build and verify a release. Its path is the last line printed."""
    from corpus_assets.recipe.file import load_recipe

    build_and_print(load_recipe(recipe), workers, cluster, fresh)


def build_and_print(recipe: "Recipe", workers: int | None, cluster: str | None = None, fresh: bool = False) -> None:
    from corpus_assets.defs.launch import CommandBuilds, execute_job
    from corpus_assets.defs.resources import Executor

    release = execute_job(recipe, Executor(workers=workers, cluster=cluster), CommandBuilds(fresh=fresh))
    _print_counts(release.manifest["counts"])
    click.echo(release.path)


def _print_counts(counts: dict[str, Any]) -> None:
    from corpus_assets.runtime.terminal import print_table

    sources = counts["sources"]
    rows = [["Documents in", *(source["records"] for source in sources), counts["records"]]]
    for reason, total in counts["removed"].items():
        rows.append([f"  removed: {reason}", *(source["removed"].get(reason, 0) for source in sources), total])
    rows.append(["Documents out", *(source["documents"] for source in sources), counts["documents"]])
    for name, split in counts["splits"].items():
        tokens = [split["sources"].get(source["name"], {}).get("tokens", 0) for source in sources]
        rows.append([f"Tokens in {name}", *tokens, split["tokens"]])
    print_table(["", *(source["name"] for source in sources), "total"], rows)
