"""The steps of a build as users see them, and what each reports."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpus_assets.cleaning.reasons import Reason, reason_names
from corpus_assets.context import Context
from corpus_assets.dedup.substring import bytes_cut
from corpus_assets.errors import worded_system_errors
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.graph import StepReport
from corpus_assets.pipeline.preflight.checks import check_before_building
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.release.warnings import split_plan
from corpus_assets.provenance.examples import example_pairs
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import Json
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers

_PROCESSED = "pieces processed"
_FILES_SHOWN = 20  # per partition; Dagster takes long to record a table


class Steps:
    """Has a method per asset. Each takes the partitions that were asked for; global steps ignore them."""

    def __init__(self, build: Build) -> None:
        self.build, self.recipe, self.observer = build, build.recipe, build.context.observer
        self.candidate = Candidate(build)

    def run(self, name: str, keys: set[int]) -> StepReport:
        """When the release exists already nothing is computed, and a step reports what it did when it made it."""
        started = time.monotonic()
        self.candidate.shelf.require_movable_link()
        if name == "raw_sources":
            self.build.checksum_inputs(keys)
        saved = self.recipe.work_folder / "reports" / f"{name}.json"
        if name != "verification_report" and self.candidate.exists():
            return self._replayed(saved, keys)
        step: Callable[[set[int]], StepReport] = getattr(self, name)
        report = step(keys)
        report.values["seconds"] = round(time.monotonic() - started, 2)
        if self.build.checksummed():
            write_sealed(saved, [[self.candidate.id, self.recipe.partitions], report.values, report.by_partition])
        return report

    def _replayed(self, saved: Path, keys: set[int]) -> StepReport:
        unchanged = {"unchanged since": self.candidate.id, "seconds": 0.0}
        made_for, values, by_partition = read_sealed(saved) or (None, {}, {})
        if made_for != [self.candidate.id, self.recipe.partitions]:
            return StepReport(unchanged)
        for own in by_partition.values():
            if _PROCESSED in own:
                own[_PROCESSED] = 0
        return StepReport(values | unchanged, {key: own for key, own in by_partition.items() if int(key) in keys})

    def raw_sources(self, keys: set[int]) -> StepReport:
        build = self.build
        self.observer.inform(build.continuation.summary())
        check_before_building(build, build.pieces_in(keys))
        rows: dict[int, list[Json]] = {key: [] for key in keys}
        for piece in build.pieces_in(keys):
            rows[build.partition(piece)] += [
                {"source": piece.source.name, "file": span.file.name, "from byte": span.start, "bytes": span.size}
                for span in piece.spans
            ]
        return _by_partition({key: _file_list(own, "bytes") for key, own in rows.items()})

    def cleaned_text(self, keys: set[int]) -> StepReport:
        build, names = self.build, reason_names(self.recipe)
        blocks = build.blocks_of(build.pieces_in(keys))
        due = {id(block) for block in build.clean(blocks)}
        totals = _counters(keys, "records", "documents", "dropped", "bytes", _PROCESSED)
        for block in blocks:
            own, info = totals[build.partition(block.piece)], block.text.info
            own.update({"records": block.count, "bytes": info["bytes"], _PROCESSED: int(id(block) in due)})
            own.update({f"edited: {name}": count for name, count in info["edits"].items()})
            for code, count in enumerate(block.marks.info["reasons"]):
                if code == Reason.KEPT:
                    own["documents"] += count
                elif count:
                    own.update({"dropped": count, f"dropped: {names[code]}": count})
        return _by_partition(totals)

    def dedup_clusters(self, keys: set[int]) -> StepReport:
        build = self.build
        reasons = build.fates.info["reasons"]
        shown = [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE, Reason.HELDOUT_RELATIVE]
        values: Json = {"documents kept": reasons[Reason.KEPT]} | {
            reason.name.lower(): reasons[reason] for reason in shown
        }
        if self.recipe.dedup.substring:
            values["substring bytes cut"] = bytes_cut(build.texts)
        return StepReport(values | {"example pairs": example_pairs(build.corpus, build.fates)})

    def source_families(self, keys: set[int]) -> StepReport:
        return StepReport({name.replace("_", " "): count for name, count in self.build.families.info.items()})

    def tokenizer(self, keys: set[int]) -> StepReport:
        assert self.build.tokenizer
        info = self.build.tokenizer.info
        values = {name.replace("_", " "): info[name] for name in ("model", "vocab_size", "largest_id", "sha256")}
        return StepReport(values | {f"sample {unit}": count for unit, count in info.get("sample", {}).items()})

    def document_tokens(self, keys: set[int]) -> StepReport:
        build = self.build
        due = set(build.encode(keys))
        totals, engines = _counters(keys, "documents", "tokens", _PROCESSED), set()
        for number, (block, tokens) in enumerate(zip(build.corpus.blocks, build.tokens, strict=True)):
            if (key := build.partition(block.piece)) in keys:
                totals[key].update({"documents": block.count, "tokens": tokens.info["tokens"]})
                totals[key][_PROCESSED] += number in due
                engines.add(tokens.info["engine"])
        report = _by_partition(totals)
        report.values["encoder"] = "; ".join(sorted(engines))
        return report

    def family_splits(self, keys: set[int]) -> StepReport:
        counts = self.candidate.counts
        splits = counts["splits"]
        values = {f"{name} {unit}": split[unit] for name, split in splits.items() for unit in ("tokens", "documents")}
        values["over budget"] = counts["removed"].get("over_budget", 0)
        return StepReport(values | {"quotas": [{"shortfall": ""} | row for row in split_plan(self.build)["quotas"]]})

    def token_binaries(self, keys: set[int]) -> StepReport:
        self.candidate.write(keys)
        lists = {}
        for key in keys:
            parts = [
                part.describe() for one in self.candidate.outputs for part in one.parts[key :: self.recipe.partitions]
            ]
            rows = [{name: part.get(name) for name in ("file", "rows", "tokens")} for part in parts]
            lists[key] = _file_list(rows, "tokens")
        return _by_partition(lists)

    def verification_report(self, keys: set[int]) -> StepReport:
        return StepReport(verification=self.candidate.verified())


def _counters(keys: set[int], *always: str) -> dict[int, Counter[str]]:
    return {key: Counter(dict.fromkeys(always, 0)) for key in keys}


def _file_list(rows: list[Json], unit: str) -> Json:
    return {"files": len(rows), unit: sum(row[unit] for row in rows), "file list": rows[:_FILES_SHOWN]}


def _by_partition(values: Mapping[int, Mapping[str, Any]]) -> StepReport:
    return StepReport(by_partition={f"{key:03d}": dict(own) for key, own in values.items()})


@contextmanager
def open_steps(recipe: Recipe, workers: Workers, observer: Observer, fresh: bool) -> Iterator[Steps]:
    """Holds the output's lock, after waiting for any other build."""

    def waiting(folder: Path) -> None:
        observer.inform(f"Waiting for the other build that holds {folder}")

    with worded_system_errors(recipe.output_folder), locked([recipe.output_folder, recipe.work_folder], waiting):
        yield Steps(Build(Context.of(recipe, workers, observer), fresh))
