"""Defines the `corpus plan` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from corpus_assets.cli import options
from corpus_assets.cli.mix_tables import print_mix
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.terminal_text import byte_size, printable

if TYPE_CHECKING:
    from corpus_assets.commands.plan.mix_trial import MixTrial

_FILES_SHOWN = 100


@click.command()
@click.argument("file", metavar="RECIPE", type=options.PATH)
@options.workers
@options.fresh
@click.option("--all-files", is_flag=True, help="List every file, not just the first 100.")
def plan(file: Path, workers: int | None, fresh: bool, all_files: bool) -> None:
    """Check a recipe against its inputs, and estimate its cost."""
    from corpus_assets.commands.plan.plan import make_plan
    from corpus_assets.errors import worded_system_errors
    from corpus_assets.pipeline.partitions import key_ranges
    from corpus_assets.recipe.file import load_recipe
    from corpus_assets.runtime.terminal import ProgressBars, print_table
    from corpus_assets.runtime.workers import open_workers
    from corpus_assets.stages.context import Context

    recipe = load_recipe(file)
    with (
        open_workers(recipe.memory, workers, fork=True) as pool,
        ProgressBars() as bars,
        worded_system_errors(recipe.output_folder),
    ):
        if recipe.refresh:
            from corpus_assets.defs.jobs import recipe_definitions

            recipe_definitions(recipe)  # Dagster judges the schedule
        plan = make_plan(Context.of(recipe, pool, bars), fresh)
        for warning in plan.sample.warnings:
            bars.warn(warning)
    shown = plan.files if all_files else plan.files[:_FILES_SHOWN]
    print_table(
        ["File", "Source", "Size", "Partitions", "Cached"],
        [
            [
                file.name,
                file.source,
                byte_size(file.size),
                key_ranges(file.partitions),
                _cached(file.cached, file.pieces),
            ]
            for file in shown
        ],
    )
    if len(shown) < len(plan.files):
        click.echo(f"and {len(plan.files) - len(shown):,} more files; --all-files lists them")
    expected = plan.costs
    print_table(
        ["Source", "Sampled", "Records", "Documents kept", plan.unit.title()],
        [
            [
                source.name,
                f"{source.sampled_share:.1%}",
                round(source.records),
                round(source.documents),
                round(source.tokens),
            ]
            for source in plan.sample.sources
        ],
    )
    if plan.mix:
        _print_mix(plan.mix, plan.unit)
    lasting = expected.release_bytes + expected.work_bytes
    minutes = expected.seconds / 60
    click.echo(printable(plan.start))
    click.echo(f"{plan.unit.title()}: about {expected.tokens:,}")
    click.echo(
        f"Disk: about {byte_size(lasting)} ({byte_size(expected.release_bytes)} release, "
        f"{byte_size(expected.work_bytes)} work), "
        f"and {byte_size(lasting + expected.scratch_bytes)} at the peak"
    )
    click.echo(f"Memory: up to about {byte_size(expected.memory_bytes)} with {pool.count} workers")
    click.echo(
        "Time: roughly "
        + (f"{minutes:,.0f} minutes" if minutes > 2 else f"{expected.seconds:.0f} seconds")
        + ", with nothing cached"
    )
    for place, traffic in plan.traffic.items():
        click.echo(
            f"Remote {place}: roughly {traffic.reads:,} read and {traffic.writes:,} write requests, "
            f"{byte_size(traffic.downloaded)} down and {byte_size(traffic.uploaded)} up"
        )


def _print_mix(trial: "MixTrial", unit: str) -> None:
    """Print the planned mix. Raise if a stratum is sure to fall short."""
    print_mix(trial.phases, unit)
    if trial.problem and trial.is_certain:
        raise CorpusError(trial.problem)
    if trial.phases:
        click.echo(
            f"These figures are estimated from {trial.share:.1%} of the inputs."
            if trial.share
            else "The build will give exactly these figures."
        )
    if trial.problem:
        click.echo(f"Warning: {printable(trial.problem)}", err=True)


def _cached(cached: int, pieces: int) -> str:
    if cached == pieces:
        return "yes"
    return f"{cached} of {pieces} pieces" if cached else "no"
