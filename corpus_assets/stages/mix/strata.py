"""Finds every document's stratum in each of a recipe's mixes, and the copies that a SQL `repeat` gives it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.draws import stratum_totals
from corpus_assets.kernels.stretches import stretches
from corpus_assets.recipe.mix import Mix
from corpus_assets.recipe.where.conditions import Condition, parse_expression, parse_where
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.store import Store
from corpus_assets.settings import suggestion
from corpus_assets.stages.clean.verdicts import InputFields
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.mix.block_strata import NOT_ADMITTED, BlockColumns, Rule, classify_block, require_few_strata
from corpus_assets.stages.mix.shares import Shares, Stratum, shares_of
from corpus_assets.steps.corpus_protocol import BUILT_IN_COLUMNS


@dataclass
class Strata:
    """Holds the strata of one mix, in the order of their names."""

    mix: Mix
    names: list[Stratum]
    of_documents: np.ndarray  # an index into `names`, or NOT_ADMITTED

    def totals(self, lengths: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
        """Sum the documents' `lengths`, times any `copies`, by stratum."""
        copies = np.empty(0, np.int16) if copies is None else copies
        return stratum_totals(self.of_documents, lengths, copies, len(self.names))

    def shares(self, supply: np.ndarray) -> Shares:
        return shares_of(self.mix, self.names, supply.tolist())


def rule_of(mix: Mix) -> Rule:
    return Rule(mix, tuple(parse_where(mix.where)) if mix.where else ())


def _known_columns(survivors: Survivors) -> list[str]:
    """Return the stored columns, and the fields that the inputs were seen to have."""
    fields = (name for block in survivors.corpus.inputs.values() for name in block.text.info.available)
    return list(dict.fromkeys([*BUILT_IN_COLUMNS, *survivors.column_names(), *fields]))


def classify(
    context: Context,
    fields: Store,
    survivors: Survivors,
    lengths: np.ndarray,
    rules: Sequence[Rule],
    repeats: dict[str, str],
) -> tuple[list[Strata], np.ndarray]:
    """Return each rule's strata, and each document's copies under the SQL `repeats` of its source, or else 1.

    Only records with `lengths` take part. Input fields that are no columns are cached in the store `fields`.
    """
    corpus, seed = survivors.corpus, stable_number(context.recipe.seed, "repeat")
    expressions = {source: parse_expression(text) for source, text in repeats.items()}
    readers = {name: rule.mix.key for rule in rules for name in rule.names}
    tasks = []
    for number, block in corpus.inputs.items():
        repeat = expressions.get(block.piece.source.name)
        if (rules or repeat) and lengths[corpus.documents_in(number)].any():
            names = sorted({*readers, *(repeat.names if repeat else ())})
            tasks.append((_columns(context, fields, survivors, number, lengths, names), rules, repeat, seed))
    strata = [np.full(corpus.count, NOT_ADMITTED, np.int16) for _ in rules]
    numbers: list[dict[Stratum, int]] = [{} for _ in rules]
    copies, found = np.ones(corpus.count, np.int16), {*BUILT_IN_COLUMNS, *survivors.column_names()}
    for task, result in context.as_done("Finding the strata", classify_block, tasks):
        rows = slice(tasks[task][0].first, tasks[task][0].first + result.strata.shape[1])
        for place, rule in enumerate(rules):
            renumbered = [numbers[place].setdefault(name, len(numbers[place])) for name in result.names[place]]
            require_few_strata(rule.mix.key, len(numbers[place]))
            strata[place][rows] = np.array([*renumbered, NOT_ADMITTED], np.int16)[result.strata[place]]
        if result.repeats is not None:
            copies[rows] = result.repeats
        found.update(result.found)
    _require_known(survivors, found, readers, expressions)
    return list(map(_in_order, (rule.mix for rule in rules), numbers, strata)), copies


def _columns(
    context: Context, fields: Store, survivors: Survivors, number: int, lengths: np.ndarray, names: list[str]
) -> BlockColumns:
    block, rows = survivors.corpus.inputs[number], survivors.corpus.documents_in(number)
    added = [name for step in survivors.steps for name in step.outcome.info.columns]
    unstored = [name for name in names if name not in (*BUILT_IN_COLUMNS, *block.text.info.columns, *added)]
    return BlockColumns(
        block,
        rows.start,
        lengths[rows],
        names,
        survivors.texts[number],
        survivors.column_entries(number),
        survivors.duplicates,
        fields.entry(InputFields, block.records.text.key, unstored),
        unstored,
        context.sizes.column_batch_bytes,
    )


def _require_known(
    survivors: Survivors, found: Collection[str], readers: dict[str, str], repeats: dict[str, Condition]
) -> None:
    readers = readers | {name: f"repeat of source {source}" for source in repeats for name in repeats[source].names}
    for name, key in readers.items():
        if name not in found:
            known = [column[:60] for column in _known_columns(survivors)[:60]]
            raise CorpusError(
                f"{key}: no document has a column or field {name!r}; {suggestion(name, known, 'columns')}"
            )


def _in_order(mix: Mix, numbers: dict[Stratum, int], strata: np.ndarray) -> Strata:
    """Number the strata by their names, since the workers finish in any order."""
    names = sorted(numbers)
    renumbered = np.full(len(names) + 1, NOT_ADMITTED, np.int16)
    renumbered[[numbers[name] for name in names]] = np.arange(len(names))
    for rows in stretches(len(strata)):
        strata[rows] = renumbered[strata[rows]]
    return Strata(mix, names, strata)


def expected_draws(divided: Sequence[Strata], lengths: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Estimate how often the mixes together draw each document, before they are planned. It is 0 only for no draw."""
    draws = np.zeros(len(lengths), np.float32)
    for strata in divided:
        supply, mix = strata.totals(lengths, repeats), strata.mix
        rates = np.array(strata.shares(supply).wanted, float) / np.maximum(supply, 1)
        size = mix.tokens or (1 if mix.takes_all else mix.max_repeat) / rates.max()
        rates = np.append(rates * size, 0).astype(np.float32)
        for rows in stretches(len(lengths)):
            draws[rows] += rates[strata.of_documents[rows]]
    return draws
