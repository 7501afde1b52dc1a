"""The commands and their options. Each imports what it needs when it runs, so that the light ones start at once."""

import atexit
import gc as collector
import itertools
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from corpus_assets import __version__
from corpus_assets.demo import DEFAULT_FOLDER, KINDS
from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.runtime.processes import prepare_for_imports
from corpus_assets.runtime.terminal_text import byte_size, printable

if TYPE_CHECKING:
    from corpus_assets.recipe.model import Recipe

_fresh = click.option("--fresh", is_flag=True, help="Start over instead of continuing from the last release.")
_PATH = click.Path(path_type=Path)
_workers = click.option("--workers", type=click.IntRange(min=1), help="Worker processes; by default one per core.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def corpus() -> None:
    """Raw text to a tokenized, deduplicated, leak-free, verified pretraining corpus."""


@corpus.command()
@click.argument("folder", type=_PATH, default=DEFAULT_FOLDER)
@click.option("--kind", type=click.Choice(KINDS), default=KINDS[0], show_default=True)
@_workers
def demo(folder: Path, kind: str, workers: int | None) -> None:
    """Build a corpus from text that is already on this machine."""
    from concurrent.futures import ProcessPoolExecutor

    from corpus_assets.cli.build import build_release
    from corpus_assets.demo.folder import demo_recipe, prepare_demo

    click.echo(f"Gathering text in {folder}", err=True)
    # In a process of its own, since workers must not be forked from one whose libraries have started threads.
    with ProcessPoolExecutor(1) as gatherer:
        gatherer.submit(prepare_demo, folder, kind).result()
    build_release(demo_recipe(folder, kind), workers, None, fresh=False)


@corpus.command()
@click.argument("recipe", type=_PATH)
@_workers
@click.option("--cluster", metavar="ADDRESS", help="Send the work to this Dask scheduler.")
@_fresh
def build(recipe: Path, workers: int | None, cluster: str | None, fresh: bool) -> None:
    """Build and verify a release. Its path is the last line printed."""
    loaded = _load(recipe)
    from corpus_assets.cli.build import build_release

    build_release(loaded, workers, cluster, fresh)


@corpus.command()
@click.argument("release", type=_PATH)
@_workers
def verify(release: Path, workers: int | None) -> None:
    """Check a release from its own files. Exits with 1 if it breaks a promise."""
    from corpus_assets.cli.verify import verify_release

    verify_release(release, workers)


@corpus.command()
@click.argument("recipes", type=_PATH, nargs=-1, required=True)
@click.option("--port", type=click.IntRange(1, 65535), help="By default 3000, or any free one.")
def ui(recipes: tuple[Path, ...], port: int | None) -> None:
    """Serve Dagster's web UI and run its daemon, on loopback."""
    from corpus_assets.cli.ui import serve

    serve(recipes, port)


@corpus.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--output", "-o", type=_PATH, help="Save the recipe here, with paths relative to it, instead of printing it."
)
@click.option("--encoding", default="utf-8", show_default=True, help="That of the text files.")
def init(files: tuple[str, ...], output: Path | None, encoding: str) -> None:
    """Look at files, folders or URLs, and print a working recipe."""
    from corpus_assets.tools.recipe_draft import draft_recipe

    if output and output.exists():
        raise CorpusError(f"{output}: it exists already; choose another name")
    text = draft_recipe(list(files), encoding, output.parent if output else Path())
    if output:
        output.write_text(text, "utf-8")
    else:
        click.echo(text.encode(), nl=False)


@corpus.command()
@click.argument("recipe", type=_PATH)
@_workers
@_fresh
@click.option("--all-files", is_flag=True, help="List every file, not just the first 100.")
def plan(recipe: Path, workers: int | None, fresh: bool, all_files: bool) -> None:
    """Check a recipe against its inputs, and estimate its cost."""
    loaded = _load(recipe)
    from corpus_assets.cli.plan import show_plan

    show_plan(loaded, workers, fresh, all_files)


@corpus.command()
@click.argument("release", type=_PATH)
@click.argument("document", metavar="[UID | FILE:ROW]", required=False)
@click.option("--token", metavar="PREFIX:OFFSET", help="The document at this token of a token file.")
@click.option("--full", is_flag=True, help="Show the whole text.")
def explain(release: Path, document: str | None, token: str | None, full: bool) -> None:
    """Tell one document's story: origin, fate, twin, family, place and text."""
    from corpus_assets.release.layout import Release
    from corpus_assets.tools.document_lookup import Finder
    from corpus_assets.tools.explanation import Explainer

    name, colon, number = (token or document or "").rpartition(":")
    if bool(document) == bool(token) or not re.fullmatch(r"\d[\d,_]{0,30}", number) or (token and not colon):
        raise CorpusError("give one of UID, FILE:ROW and --token PREFIX:OFFSET, with a whole number")
    finder, value = Finder(Release.open(release)), int(re.sub(r"\D", "", number))
    explainer = Explainer(finder, full)
    if token:
        stories = [explainer.story(*finder.by_token(name, value))]
    else:
        stories = list(map(explainer.story, finder.by_row(name, value) if colon else [finder.by_uid(value)]))
    for label, text in itertools.chain(*stories):
        click.echo(f"{label + ':':14}" + printable(text).replace("\n", "\n" + " " * 14))


@corpus.command()
@click.argument("release", type=_PATH)
@click.argument("url")
@click.option("--replace", is_flag=True, help="Take the place of another release that is there.")
@click.option("--public", is_flag=True, help="Make a new Hub repository public; by default it is private.")
def publish(release: Path, url: str, replace: bool, public: bool) -> None:
    """Copy a release to hf://datasets/OWNER/NAME, s3:// or any fsspec URL. Run it again to resume."""
    from corpus_assets.cli.terminal import ProgressBars
    from corpus_assets.release.layout import Release
    from corpus_assets.tools import publication as publishing

    with ProgressBars() as bars:
        sent, skipped = publishing.publish(Release.open(release), url, replace, public, bars)
    click.echo(f"Published: {sent:,} files sent, {skipped:,} already there")


@corpus.command("trainer-config")
@click.argument("release", type=_PATH)
@click.option("--trainer", type=click.Choice(["megatron", "nemo"]), help="Print for this one alone.")
@click.option("--seq-length", type=click.IntRange(min=1), default=2048, show_default=True)
@click.option("--cache", type=_PATH, help="For the trainer's sample indexes; by default under ~/.cache.")
@click.option("--weighted", is_flag=True, help="Weight the train shards, which training for over one epoch needs.")
@click.option("--small", is_flag=True, help="Validate on validation-small.")
def trainer_config(
    release: Path, trainer: str | None, seq_length: int, cache: Path | None, weighted: bool, small: bool
) -> None:
    """Print the data settings for Megatron-LM and NeMo AutoModel."""
    from corpus_assets.release.layout import Release
    from corpus_assets.tools import trainer_config as config

    opened = Release.open(release)
    cache = (cache or config.default_cache(opened)).resolve()
    if cache.is_relative_to(opened.folder):
        raise CorpusError(f"--cache: {cache} lies inside the release, which must not change; choose another folder")
    paths, too_short = config.blends(opened, seq_length, weighted, small)
    for file in too_short:
        click.echo(f"Warning: {printable(file)} is shorter than one sample, and is left out", err=True)
    for name, title, settings in [
        ("megatron", "Megatron-LM", config.megatron_arguments),
        ("nemo", "NeMo AutoModel", config.nemo_settings),
    ]:
        if trainer in (None, name):
            click.echo(printable(f"# {title}\n" * (trainer is None) + settings(opened, paths, seq_length, cache)))


@corpus.command()
@click.argument("recipe", type=_PATH)
@click.option("--keep", type=click.IntRange(min=1), metavar="N", help="Also delete all releases but the newest N.")
def gc(recipe: Path, keep: int | None) -> None:
    """Free work files that nothing needs."""
    from corpus_assets.tools.garbage import collect

    def announce(releases: list[Path]) -> None:
        for folder in releases:
            click.echo(f"Deleting release {printable(str(folder))}")

    entries, freed = collect(_load(recipe), keep, announce)
    click.echo(f"Freed {byte_size(freed)}, with {entries:,} work entries")


def _load(file: Path) -> "Recipe":
    from corpus_assets.recipe.file import load_recipe

    return load_recipe(file)


def main() -> None:
    prepare_for_imports()
    atexit.register(collector.freeze)  # or the last collection takes a good part of a second
    try:
        corpus(prog_name="corpus", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped. Finished work is kept, and the same command resumes it.", err=True)
        sys.exit(130)
    except (CorpusError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(1 if isinstance(error, VerificationError) else 2)
