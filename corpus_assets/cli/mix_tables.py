"""Prints a mix by phase and stratum, before a build and after it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corpus_assets.release.manifest import PhaseEntry


def print_mix(mix: list["PhaseEntry"], unit: str) -> None:
    from corpus_assets.release.mix_table import mix_tables
    from corpus_assets.runtime.terminal import print_table

    for table in mix_tables(mix):
        headings = [f"{table.phase.name}, by {table.by}", "Supply", "Share wanted", "Share got", "Epochs", unit.title()]
        print_table(headings, table.rows)
