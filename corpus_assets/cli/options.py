"""Defines the options and arguments that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
fresh = click.option("--fresh", is_flag=True, help="Start over instead of continuing from the last release.")
workers = click.option("--workers", type=click.IntRange(min=1), help="Worker processes; by default one per core.")
