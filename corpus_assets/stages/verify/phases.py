"""Checks that each phase has its tokens and shares, and that the phases use the documents evenly.

It reads the table of admitted documents once, and keeps only totals by stratum.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.kernels.keys import sum_by
from corpus_assets.recipe.mix import Budget, Mix, Phase
from corpus_assets.release.layout import DOCUMENTS, MANIFEST, PHASES, STRATA, TRAIN
from corpus_assets.release.manifest import Manifest, OutputEntry, PhaseEntry
from corpus_assets.release.tables import read_batches, strata_schema, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.mix.shares import shares_of
from corpus_assets.stages.verify.token_files import weighted_sum

_CHECK = "phases"


class _Tally:
    """Totals one phase by stratum."""

    def __init__(self, entry: PhaseEntry, mix: Mix) -> None:
        self.entry, self.mix, count = entry, mix, len(entry.strata)
        self.supply, self.offered, self.tokens, self.most_used = np.zeros((4, count), np.int64)
        # The fewest uses of a document that the phase could have drawn once more.
        self.least_used = np.full(count, np.iinfo(np.int64).max)
        self.documents = self.largest_draw = 0

    def add(self, table: dict[str, np.ndarray], uses: np.ndarray) -> None:
        strata = table[f"stratum.{self.entry.name}"]
        rows, count = np.flatnonzero(strata >= 0), len(self.supply)
        strata, uses, copies = strata[rows].astype(np.intp), uses[rows], table[f"copies.{self.entry.name}"][rows]
        lengths, repeats, cuts = (table[name][rows].astype(np.int64) for name in ("length", "repeat", "cut"))
        self.supply += sum_by(strata, lengths, count)
        self.offered += sum_by(strata, lengths * repeats, count)
        self.tokens += sum_by(strata, (lengths - cuts) * copies, count)
        self.documents += int(np.count_nonzero(copies))
        self.largest_draw = int((lengths * repeats).max(initial=self.largest_draw))
        whole = ~table["is_boundary"][rows]
        drawn, spare = whole & (copies > 0), whole & (uses < self.mix.max_repeat)
        np.maximum.at(self.most_used, strata[drawn], uses[drawn])
        np.minimum.at(self.least_used, strata[spare], uses[spare])


def check_phases(folder: Path, manifest: Manifest) -> Findings:
    """Check the mix of a release that has phases, or a budget that does more than sample sources."""
    findings = Findings()
    with findings.reading(_CHECK, STRATA):
        if not (mixes := planned_mixes(manifest)):
            return findings
        names = [entry.name for entry in manifest.mix]
        findings.expect(names == list(mixes), _CHECK, MANIFEST, "its mix does not have the recipe's phases")
        same = pq.read_schema(folder / STRATA).equals(strata_schema(names))
        findings.expect(same, "structure", STRATA, "its columns are wrong")
        tallies = [_Tally(entry, mixes[entry.name]) for entry in manifest.mix]
        for batch in read_batches(folder / STRATA):
            _add(findings, manifest, tallies, {name: to_numpy(batch[name]) for name in batch.column_names})
        findings.balances += _recorded(folder, manifest)
        for tally in tallies:
            _check_totals(findings, manifest, tally)
            _check_shares(findings, tally)
    return findings


def planned_mixes(manifest: Manifest) -> dict[str, Mix]:
    """Return the settings of each phase, or of a budget that was planned as one."""
    if "budget" not in manifest.settings:
        return {phase["name"]: Phase.model_validate(phase) for phase in manifest.settings.get("phases", [])}
    budget = Budget.model_validate(manifest.settings["budget"])
    return (
        {} if budget.samples_sources([source["name"] for source in manifest.settings["sources"]]) else {"train": budget}
    )


def _add(findings: Findings, manifest: Manifest, tallies: list[_Tally], table: dict[str, np.ndarray]) -> None:
    """Check a batch of documents against `repeat` and `max_repeat`, and add it to the tallies and balances."""
    uids, repeats = table["uid"], table["repeat"]
    copies = np.stack([table[f"copies.{tally.entry.name}"] for tally in tallies])
    draws, caps = -(-copies // repeats), np.array([tally.mix.max_repeat for tally in tallies])
    # A document on which a count of tokens ends may be cut short, or lack some of its last draw's copies.
    table["is_boundary"] = (table["cut"] > 0) | (copies % repeats).any(axis=0)
    uses = draws.sum(axis=0)
    for code, source in enumerate(manifest.settings["sources"]):
        if not isinstance(repeat := source.get("repeat", 1), str):
            follows = (abs(repeats[table["source"] == code] - repeat) < 1).all()
            findings.expect(follows, _CHECK, STRATA, f"{source['name']} is not repeated {repeat:g} times")
    for place, tally in enumerate(tallies):
        name, own = tally.entry.name, draws[place]
        admitted = (table[f"stratum.{name}"][own > 0] >= 0).all()
        findings.expect(admitted, _CHECK, STRATA, f"{tally.mix.key} has a document that it does not admit")
        # A phase that takes all that it admits does so whatever wider phases draw.
        counted = own if tally.mix.takes_all else draws[caps <= caps[place]].sum(axis=0)
        within = (counted[own > 0] <= (1 if tally.mix.takes_all else caps[place])).all()
        findings.expect(within, _CHECK, STRATA, f"{tally.mix.key} draws a document more often than max_repeat allows")
        tally.add(table, uses)
        findings.balances.append((_CHECK, STRATA, f"copies in {name}", _sum(copies[place], uids)))
    lengths = (table["length"] - table["cut"]) * copies.any(axis=0)
    findings.balances.append((_CHECK, STRATA, "lengths", _sum(lengths, uids)))


def _sum(values: np.ndarray | pa.ChunkedArray, uids: np.ndarray | pa.ChunkedArray) -> int:
    return weighted_sum(np.asarray(values).astype(np.uint32), np.asarray(uids))


def documents_balance(output: OutputEntry, amount: int) -> tuple[str, str, str, int]:
    """Return a balance of the uids in an entry's train files, each counted once for every copy."""
    return _CHECK, output.parts_in("train")[0].file.rpartition("/")[0], f"{output.format} documents", amount


def _recorded(folder: Path, manifest: Manifest) -> Iterator[tuple[str, str, str, int]]:
    """Yield the balances that tie the table of strata, and the outputs' files, to the other tables."""
    totals = Counter[str]()
    for batch in read_batches(folder / PHASES):
        for name in pc.unique(batch["phase"]).to_pylist():
            rows = batch.filter(pc.equal(batch["phase"], name))
            totals[name] += _sum(rows["copies"], rows["uid"])
    yield from ((_CHECK, STRATA, f"copies in {name}", -total) for name, total in totals.items())
    for output in manifest.outputs:
        if output.parts_in("train"):
            yield documents_balance(output, -totals[output.phase or "train"])
    for batch in read_batches(folder / DOCUMENTS, ["uid", "split", "length"]):
        rows = batch.filter(pc.equal(batch["split"], TRAIN))
        yield _CHECK, STRATA, "lengths", -_sum(rows["length"], rows["uid"])


def _check_totals(findings: Findings, manifest: Manifest, tally: _Tally) -> None:
    entry, mix = tally.entry, tally.mix
    stated = [[stratum.supply for stratum in entry.strata], [stratum.tokens for stratum in entry.strata]]
    same = stated == [tally.supply.tolist(), tally.tokens.tolist()] and entry.documents == tally.documents
    findings.expect(same, _CHECK, MANIFEST, f"its mix of {mix.key} differs from the provenance")
    if isinstance(mix, Phase) and mix.tokens:  # a budget counts the heldouts too, and has its own check
        problem = f"{mix.key} has {tally.tokens.sum():,} {manifest.unit}, not {mix.tokens:,}"
        findings.expect(tally.tokens.sum() == mix.tokens, _CHECK, STRATA, problem)
    if mix.takes_all:
        stratum = int(tally.least_used.argmin())
        findings.expect(tally.least_used[stratum], _CHECK, STRATA, f"{mix.key} leaves out a document that it admits")
        return
    for stratum in np.flatnonzero(tally.most_used - 1 > tally.least_used)[:1]:
        problem = f"{mix.key} uses a document of {' / '.join(entry.strata[stratum].name)} again before another"
        findings.expect(False, _CHECK, STRATA, problem)


def _check_shares(findings: Findings, tally: _Tally) -> None:
    """Check that each share is met to within a draw or two, which is what ending on whole documents may cost."""
    strata, key = tally.entry.strata, tally.mix.key
    shares = shares_of(tally.mix, [tuple(stratum.name) for stratum in strata], tally.offered.tolist())
    stated = np.allclose(np.array(shares.wanted, float), [stratum.share or 0 for stratum in strata], 0, 1e-9)
    findings.expect(stated, _CHECK, MANIFEST, f"its shares of {key} are not the recipe's")
    wanted = np.array(shares.of_pools(), float) * tally.tokens.sum()
    misses = abs(sum_by(shares.pools, tally.tokens, len(wanted)) - wanted)
    name = " / ".join(strata[int((shares.pools == misses.argmax()).argmax())].name)
    problem = f"in {key}, {name} misses its share by {misses.max():,.0f}"
    findings.expect(misses.max() <= 2 * tally.largest_draw, _CHECK, STRATA, problem)
