"""`corpus build`, as the user sees it."""

from typing import Any

import click

from corpus_assets.cli.terminal import ProgressBars, print_table
from corpus_assets.pipeline.graph import steps_of
from corpus_assets.pipeline.run import Request, Run
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import Release
from corpus_assets.runtime.processes import QUICK_START


def build_release(recipe: Recipe, workers: int | None, cluster: str | None, fresh: bool) -> None:
    steps, keys = [step.name for step in steps_of(recipe)], set(range(recipe.partitions))
    bars = ProgressBars()
    # The coordinator is forked first, so that it loads its libraries while this process loads Dagster.
    with Run(Request(recipe, steps, keys, fresh, workers, cluster), bars, QUICK_START) as run, bars:
        from corpus_assets.defs.launch import execute_job

        execute_job(run)
    assert run.released
    _print_counts(Release.open(run.released).manifest["counts"])
    click.echo(run.released)


def _print_counts(counts: dict[str, Any]) -> None:
    sources = counts["sources"]
    rows = [["Documents in", *(source["records"] for source in sources), counts["records"]]]
    for reason, total in counts["removed"].items():
        rows.append([f"  removed: {reason}", *(source["removed"].get(reason, 0) for source in sources), total])
    rows.append(["Documents out", *(source["documents"] for source in sources), counts["documents"]])
    for name, split in counts["splits"].items():
        tokens = [split["sources"].get(source["name"], {}).get("tokens", 0) for source in sources]
        rows.append([f"Tokens in {name}", *tokens, split["tokens"]])
    print_table(["", *(source["name"] for source in sources), "total"], rows)
