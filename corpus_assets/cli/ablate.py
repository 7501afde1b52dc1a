"""Defines the `corpus ablate` command."""

import json
from pathlib import Path
from typing import Any

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.places import is_within
from corpus_assets.runtime.terminal_text import printable


@click.command()
@click.argument("releases", metavar="RELEASE...", nargs=-1, required=True, type=options.PLACE)
@click.option("--eval", "evals", metavar="NAME=FILES", multiple=True, help="Also score these files: a path or a glob.")
@click.option("--field", "fields", metavar="NAME=FIELD", multiple=True, help="Read that set's text from this field.")
@click.option("--tokens", metavar="N", help="Tokens to train on in each run; by default 400_000.")
@click.option("--seeds", metavar="K", help="Runs on each release; by default 5.")
@click.option("--model", metavar="M", help="Start from this folder or Hub id, and not from a tiny new model.")
@click.option("--from-scratch", is_flag=True, help="Take only the architecture and the tokenizer from --model.")
@click.option("--context-length", metavar="N", help="Tokens in a window; by default 128.")
@click.option("--batch-size", metavar="N", help="Windows in a step; by default 4.")
@click.option("--learning-rate", metavar="RATE", help="The peak rate; by default it depends on --model.")
@click.option("--eval-bytes", metavar="N", help="Score a sample of this size of each set; by default 200_000.")
@click.option("--cache", type=options.PATH, help="For the trained models; by default ~/.cache/corpus-assets/ablations.")
@click.option("--page", type=click.Path(path_type=Path, dir_okay=False), help="Write the HTML page to this file.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def ablate(
    releases: tuple[Path, ...],
    evals: tuple[str, ...],
    fields: tuple[str, ...],
    page: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Train the same small model on each release, and compare them in bits per byte."""
    from corpus_assets.commands.ablate.extra import require_extra
    from corpus_assets.commands.ablate.settings import Settings
    from corpus_assets.release.layout import release_folder

    settings = Settings.of(evals=_by_name("--eval", evals), fields=_by_name("--field", fields), **given)
    if page and any(is_within(page.resolve(), release_folder(release)) for release in releases):
        raise CorpusError(f"--page: {page} lies inside a release, which must not change; choose another file")
    require_extra()
    from corpus_assets.commands.ablate.ablation import run_ablation
    from corpus_assets.commands.ablate.page import write_page
    from corpus_assets.runtime.terminal import ProgressBars, print_table

    with ProgressBars() as bars:
        result = run_ablation(releases, settings, bars)
    page = write_page(result, settings.cache_folder, page)
    if as_json:
        click.echo(json.dumps(result.as_json()))
    else:
        click.echo(printable(f"{result.setup}. {result.reading}"))
        print_table(result.headings, result.rows())
        for scored in result.sets:
            click.echo(printable(f"{scored.name}: {result.verdict(scored)}"))
    click.echo(printable(f"The page with the loss curves: {page}"), err=as_json)


def _by_name(option: str, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    """Group the values of a repeated NAME=VALUE option by name."""
    grouped: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            example = "news=news/*.jsonl" if option == "--eval" else "news=body"
            raise CorpusError(f"{option}: {pair!r} needs a name and a value, as in {option} '{example}'")
        grouped.setdefault(name, []).append(value)
    return grouped
