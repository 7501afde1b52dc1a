"""Defines the `corpus explain` command."""

import itertools
import re
from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.terminal_text import labelled


@click.command()
@click.argument("release", type=options.PLACE)
@click.argument("document", metavar="[UID | FILE:ROW]", required=False)
@click.option("--token", metavar="PREFIX:OFFSET", help="The document at this token of a token file.")
@click.option("--group", metavar="TEXT", help="List the groups whose names hold this, to name them in `exclude`.")
@click.option("--full", is_flag=True, help="Show the whole text.")
def explain(release: Path, document: str | None, token: str | None, group: str | None, full: bool) -> None:
    """Show where a document came from, why it was kept or removed, its duplicate, family, position and text."""
    from corpus_assets.commands.inspect.document_lookup import Finder
    from corpus_assets.commands.inspect.explanation import Explainer
    from corpus_assets.release.folder import ReleaseFolder

    if group is not None and not (document or token):
        _print_groups(release, group)
        return
    name, colon, number = (token or document or "").rpartition(":")
    if bool(document) == bool(token) or group or not re.fullmatch(r"\d[\d,_]{0,30}", number) or (token and not colon):
        raise CorpusError("give one of UID, FILE:ROW and --token PREFIX:OFFSET, with a whole number, or --group TEXT")
    finder, value = Finder(ReleaseFolder.open(release)), int(re.sub(r"\D", "", number))
    explainer = Explainer(finder, full)
    if token:
        stories = [explainer.story(*finder.by_token(name, value))]
    else:
        stories = list(map(explainer.story, finder.by_row(name, value) if colon else [finder.by_uid(value)]))
    for label, text in itertools.chain(*stories):
        click.echo(labelled(label, text))


def _print_groups(release: Path, text: str) -> None:
    from corpus_assets.commands.inspect.group_lookup import MOST_GROUPS, find_groups
    from corpus_assets.release.folder import ReleaseFolder
    from corpus_assets.runtime.terminal import print_table

    groups = find_groups(ReleaseFolder.open(release), text)
    print_table(
        ["Group", "Source", "Split", "Documents", "Tokens", "Removed", "A uid"],
        [row[:-1] for row in groups[:MOST_GROUPS]],
    )
    if len(groups) > MOST_GROUPS:
        click.echo("and more; give more of the name")
