"""Defines the `corpus publish` command."""

from pathlib import Path

import click

from corpus_assets.cli import options


@click.command()
@click.argument("release", type=options.PLACE)
@click.argument("url")
@click.option("--replace", is_flag=True, help="Take the place of another release or other files that are there.")
@click.option("--public", is_flag=True, help="Allow a public Hub repository, and make a new one public.")
def publish(release: Path, url: str, replace: bool, public: bool) -> None:
    """Copy a release to hf://datasets/OWNER/NAME, s3:// or any fsspec URL. Run it again to resume."""
    from corpus_assets.commands.publish import publication as publishing
    from corpus_assets.release.folder import ReleaseFolder
    from corpus_assets.runtime.terminal import ProgressBars

    with ProgressBars() as bars:
        sent, skipped = publishing.publish(ReleaseFolder.open(release), url, replace, public, bars)
    click.echo(f"Published: {sent:,} files sent, {skipped:,} already there")
