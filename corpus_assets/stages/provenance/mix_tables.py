"""Writes the tables of a planned mix: what each phase drew, and what it could have drawn."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.stretches import stretches
from corpus_assets.release import layout as release
from corpus_assets.release.tables import strata_schema, write_table
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts


def write_phases(folder: Path, facts: DocumentFacts) -> None:
    """Write a row for each phase and each document that it holds."""

    def parts() -> Iterator[Columns]:
        for phase in facts.selection.info.mix:
            for rows in stretches(facts.corpus.count):
                copies = facts.selection.copies_in(phase.name)[rows]
                uids = facts.data.duplicates.uid[rows][copies > 0]
                yield {
                    "uid": uids,
                    "phase": pa.repeat(phase.name, len(uids)),
                    "copies": copies[copies > 0].astype(np.int32),
                }

    write_table(folder, release.PHASES, parts())


def write_strata(folder: Path, facts: DocumentFacts) -> None:
    """Write a row for each document that some phase admits. With it, a release can prove that its draws are even."""
    selection, phases = facts.selection, [phase.name for phase in facts.selection.info.mix]

    def parts() -> Iterator[Columns]:
        for number, rows in facts.stretches(facts.corpus.inputs):
            is_admitted = np.any([selection.strata_in(phase)[rows] >= 0 for phase in phases], axis=0)
            documents = rows.start + np.flatnonzero(is_admitted & (selection.supply[rows] > 0))
            whole = selection.supply[documents]
            columns = {
                "uid": facts.data.duplicates.uid[documents],
                "source": facts.sources(number, documents),
                "length": whole,
                "cut": (whole - selection.length[documents]) * (selection.copies[documents] > 0),
                "repeat": selection.repeat[documents],
            }
            for phase in phases:
                columns[f"stratum.{phase}"] = selection.strata_in(phase)[documents]
                columns[f"copies.{phase}"] = selection.copies_in(phase)[documents]
            yield columns

    write_table(folder, release.STRATA, parts(), schema=strata_schema(phases))
