"""Defines the `corpus build` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corpus_assets.cli import options
from corpus_assets.cli.mix_tables import print_mix

if TYPE_CHECKING:
    from corpus_assets.recipe.model import Recipe


@click.command()
@click.argument("recipe", type=options.PATH)
@options.workers
@click.option("--cluster", metavar="ADDRESS", help="Send the work to this Dask scheduler.")
@options.fresh
@click.option("--sample", metavar="SHARE", help="Run a pilot on this share of every source, such as 1%.")
def build(recipe: Path, workers: int | None, cluster: str | None, fresh: bool, sample: str | None) -> None:
    """Build and verify a release. Its path is the last line printed."""
    from corpus_assets.recipe.file import load_recipe

    build_and_print(load_recipe(recipe), workers, cluster, fresh, sample)


def build_and_print(
    recipe: "Recipe", workers: int | None, cluster: str | None = None, fresh: bool = False, sample: str | None = None
) -> None:
    """Build the recipe, then print its counts, a pilot's projection, and the release's path."""
    from corpus_assets.pipeline.build_workers import seems_unchanged, workers_for
    from corpus_assets.release.folder import ReleaseFolder
    from corpus_assets.runtime.objects.client import describe_traffic, traffic

    with ExitStack() as running:
        at_once = bool(fresh or sample or not seems_unchanged(recipe))
        started = running.enter_context(workers_for(recipe, workers, cluster, at_once))
        # Dagster is imported only now, while the workers warm up.
        from corpus_assets.defs.launch import builds_on, execute_job
        from corpus_assets.defs.resources import Executor

        builds = builds_on(started, running.close)(fresh=fresh, sample=sample)
        release = execute_job(recipe, Executor(workers=workers, cluster=cluster), builds, None if at_once else started)
    _print_counts(release.manifest["counts"], recipe.unit)
    print_mix(ReleaseFolder.open(release.path).manifest.mix, recipe.unit)
    if sample:
        _print_projection(release.path, recipe)
    if traffic:
        click.echo(describe_traffic(), err=True)
    click.echo(release.path)


def _print_projection(folder: Path, recipe: "Recipe") -> None:
    from corpus_assets.commands.plan.projection import project
    from corpus_assets.release.folder import ReleaseFolder
    from corpus_assets.runtime.terminal import print_table

    def row(label: str, counts: list[int]) -> list[object]:
        return [label, *counts, sum(counts)]

    projection = project(ReleaseFolder.open(folder).manifest, recipe)
    sources = projection.sources
    rows = [row("Documents in", [source.records for source in sources])]
    for reason in dict.fromkeys(reason for source in sources for reason in source.removed):
        rows.append(row(f"  removed: {reason}", [source.removed.get(reason, 0) for source in sources]))
    rows += [
        row("Documents out", [source.documents for source in sources]),
        row(recipe.unit.title(), [source.tokens for source in sources]),
    ]
    print_table(["Projected for the full build", *(source.name for source in sources), "total"], rows)
    for note in projection.notes:
        click.echo(note)


def _print_counts(counts: dict[str, Any], unit: str) -> None:
    from corpus_assets.runtime.terminal import print_table

    sources = counts["sources"]
    rows = [["Documents in", *(source["records"] for source in sources), counts["records"]]]
    for reason, total in counts["removed"].items():
        rows.append([f"  removed: {reason}", *(source["removed"].get(reason, 0) for source in sources), total])
    rows.append(["Documents out", *(source["documents"] for source in sources), counts["documents"]])
    if further := counts.get("further_copies"):
        rows.append(["Further copies in train", *[""] * len(sources), further])
    for name, split in counts["splits"].items():
        tokens = [split["sources"].get(source["name"], {}).get("tokens", 0) for source in sources]
        rows.append([f"{unit.title()} in {name}", *tokens, split["tokens"]])
    print_table(["", *(source["name"] for source in sources), "total"], rows)
