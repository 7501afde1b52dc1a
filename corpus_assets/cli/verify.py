"""Defines the `corpus verify` command."""

from contextlib import nullcontext
from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.objects.cache import empty_cache
from corpus_assets.runtime.places import stored


@click.command()
@click.argument("release", type=options.PLACE)
@click.option("--deep", is_flag=True, help="Also read the text back, and look for heldouts and excluded text in it.")
@options.workers
def verify(release: Path, deep: bool, workers: int | None) -> None:
    """Check a release from its own files. Exits with 1 if it breaks a promise."""
    from corpus_assets.release.layout import CHECKSUMS, MANIFEST, release_folder
    from corpus_assets.runtime.runner import Runner
    from corpus_assets.runtime.terminal import ProgressBars, print_table
    from corpus_assets.runtime.workers import open_workers
    from corpus_assets.stages.verify.deep import DEEP_CHECKS
    from corpus_assets.stages.verify.verification import require_passed, verify

    folder = release_folder(release)
    if not any((folder / name).exists() for name in (MANIFEST, CHECKSUMS)):
        raise CorpusError(f"{folder}: this is not a release; give its folder, such as <output>/latest")
    # A copy from before would hide damage in the store.
    with (
        empty_cache() if stored(folder) else nullcontext(),
        open_workers(workers=workers, fork=True) as pool,
        ProgressBars() as bars,
    ):
        result = verify(Runner(pool, bars), folder, deep=deep)
    rows = [
        [name, "FAILED" if not check.passed else "passed" if check.covered else "n/a", check.promise]
        for name, check in result.checks.items()
    ]
    print_table(["Check", "Result", "Promise"], rows)
    for name in DEEP_CHECKS if deep else ():
        for note in result.checks[name].notes:
            click.echo(f"{name}: {note}")
    require_passed(result, folder, "copy or build it again")
    click.echo(f"{folder} is verified")
