"""Words what a refresh must tell its user about the frozen heldouts and the takedowns."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from corpus_assets.heldouts.barred_texts import MOST_QUOTATIONS
from corpus_assets.heldouts.changes import (
    contaminated_heldouts,
    excluded_heldouts,
    heldouts_cleaned_otherwise,
    relatives_trained_on,
)
from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.last_gate import excluded_tables
from corpus_assets.heldouts.takedowns import SIGNATURES_TABLE
from corpus_assets.heldouts.uncut_table import lost_uncut_texts
from corpus_assets.release import layout as release
from corpus_assets.release.tables import to_numpy
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.steps import Step
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.steps.protocol import TEXT


def heldout_warnings(
    continuation: Continuation, data: Tokenized, heldouts: FrozenHeldouts, steps_of: Callable[[Piece], list[Step]]
) -> list[str]:
    """Return a warning for each way in which the heldouts no longer measure what they did."""
    previous, found = continuation.previous, []
    if not (previous and continuation.heldouts):
        return []
    if count := contaminated_heldouts(data, heldouts):
        found.append(f"a screen matches {count:,} of the frozen heldouts, which stay; `exclude` can remove them")
    if count := excluded_heldouts(data, heldouts):
        found.append(
            f"`exclude` removes {count:,} of the heldouts, so losses differ from those on release {previous.id}"
        )
    if count := relatives_trained_on(data, previous.folder):
        found.append(
            f"release {previous.id} had {count:,} relatives of its heldouts in train, which are now removed; "
            "a model that was trained on it scores too well on them"
        )
    if len(records := heldouts_cleaned_otherwise(data, heldouts)):
        names = ", ".join(_editing_steps(data.corpus, records, steps_of)) or "none of which edits them now"
        found.append(
            f"{len(records):,} frozen heldouts keep their released text, which the steps ({names}) would now leave "
            "otherwise, so they may hold what those take out; `exclude` them, or build with --fresh"
        )
    if data.corpus.near and (count := lost_uncut_texts(data, heldouts)):
        found.append(
            f"{count:,} heldouts were cut by line or substring dedup, and neither release {previous.id} nor the inputs "
            f"have their uncut text, so a near copy of it can reach train; list the release's {release.HELDOUTS} "
            "under `screen` to prevent that"
        )
    if continuation.encodes_heldouts_anew and data.tokenizer and previous.manifest.tokenizer:
        found.append("the same heldouts are encoded anew with the new tokenizer, so compare models by bits per byte")
    return found


def _editing_steps(corpus: Corpus, records: np.ndarray, steps_of: Callable[[Piece], list[Step]]) -> list[str]:
    """Name the steps that edit any of the sorted records."""
    names = (
        step.operator.name
        for number, rows, _ in corpus.records.by_block(corpus.records_of(records))
        for step in steps_of(corpus.inputs[number].piece)
        if step.result.ready() and any(table[TEXT].null_count < len(table) for table in step.result.changes_to(rows))
    )
    return list(dict.fromkeys(names))


def takedown_warnings(survivors: Survivors) -> list[str]:
    """Warn if a takedown leaves quotations that many documents have, or reaches far beyond what it names."""
    found = []
    for signatures in survivors.duplicates.tables(SIGNATURES_TABLE):
        if len(common := signatures.filter(~to_numpy(signatures["bars_quotations"]))):
            found.append(
                f"over {MOST_QUOTATIONS} documents quote each of {len(common):,} excluded texts, as they would a "
                f"licence, and stay; the first is in uid {common['uid'][0]}. To remove them, name the uid of a "
                "document that is only that text, or list the text under `screen`"
            )
    tables = [table.filter(~pc.field("named")) for table in excluded_tables(survivors)]
    if (count := sum(map(len, tables))) > MOST_QUOTATIONS:
        found.append(
            f"`exclude` also removes {count:,} documents that resemble, quote or were merged with those that it names; "
            f"{release.EXCLUDED} gives the entry of each"
        )
    return found
