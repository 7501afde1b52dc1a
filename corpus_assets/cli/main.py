"""Defines the `corpus` command. Each subcommand imports what it needs when it runs, so that it starts quickly."""

import atexit
import gc as collector
import sys

import click

from corpus_assets.cli.ablate import ablate
from corpus_assets.cli.build import build
from corpus_assets.cli.demo import demo
from corpus_assets.cli.diff import diff
from corpus_assets.cli.explain import explain
from corpus_assets.cli.explore import explore
from corpus_assets.cli.gc import gc
from corpus_assets.cli.init import init
from corpus_assets.cli.plan import plan
from corpus_assets.cli.publish import publish
from corpus_assets.cli.sample import sample
from corpus_assets.cli.trainer_config import trainer_config
from corpus_assets.cli.ui import ui
from corpus_assets.cli.verify import verify
from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.runtime.processes import prepare_for_imports
from corpus_assets.runtime.terminal_text import printable, printable_lines
from corpus_assets.version import __version__


@click.group(
    commands=[demo, build, verify, ui, explore, init, plan, sample, diff, explain, ablate, publish, trainer_config, gc],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def corpus() -> None:
    """Raw text to a tokenized, deduplicated, leak-free, verified pretraining corpus."""


def main() -> None:
    """Run the command line. Exit with 1 for a failed verification, 2 for another error and 130 for Ctrl-C."""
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
        escape = printable_lines if isinstance(error, VerificationError) else printable  # it lists a failure per line
        click.echo(f"Error: {escape(str(error))}", err=True)
        sys.exit(1 if isinstance(error, VerificationError) else 2)
