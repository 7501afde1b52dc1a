"""Defines the options and arguments that several commands share."""

from pathlib import Path

import click

from corpus_assets.runtime.places import place

PATH = click.Path(path_type=Path)
PLACE = place  # a release, which may be at an s3:// URL
fresh = click.option("--fresh", is_flag=True, help="Start over instead of continuing from the last release.")
workers = click.option("--workers", type=click.IntRange(min=1), help="Worker processes; by default one per core.")
