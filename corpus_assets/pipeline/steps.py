"""The steps of a build as users see them, and what each reports."""

import json
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from corpus_assets.errors import worded_system_errors
from corpus_assets.execution.observer import Observer
from corpus_assets.execution.workers import Workers
from corpus_assets.formats import release
from corpus_assets.formats.release import Json
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.continuity import extended_release
from corpus_assets.pipeline.graph import StepReport
from corpus_assets.pipeline.preflight import check_before_building
from corpus_assets.pipeline.releasing.assembly import assemble, split_plan, warnings_of
from corpus_assets.pipeline.releasing.binaries import PlannedOutput, plan_outputs, write_parts
from corpus_assets.pipeline.releasing.shelf import Shelf, identify
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.context import Context
from corpus_assets.stages.describe.statistics import count_documents, example_pairs
from corpus_assets.stages.reasons import Reason, reason_names
from corpus_assets.stages.verify.verification import require_passed, verify
from corpus_assets.store.files import read_sealed, write_sealed
from corpus_assets.store.lock import locked

_FILES_SHOWN = 20  # per partition; Dagster takes long to record a table


class Steps:
    """Has a method per asset. Each takes the partitions that were asked for; global steps ignore them."""

    def __init__(self, build: Build) -> None:
        self.build, self.recipe, self.observer = build, build.recipe, build.context.observer
        self.shelf = Shelf(self.recipe)
        self._finished: Json | None = None
        self._verification: Json | None = None

    def run(self, name: str, keys: set[int]) -> StepReport:
        """When the release exists already nothing is computed, and a step reports what it did when it made it."""
        started = time.monotonic()
        self.shelf.require_movable_link()
        if name == "raw_sources":
            self.build.checksum_inputs(keys)
        saved = self.recipe.work_folder / "reports" / f"{name}.json"
        if name != "verification_report" and (finished := self.finished()):
            id, values, by_partition = read_sealed(saved) or (None, {}, {})
            same = id == [finished["id"], self.recipe.partitions]
            idle = {"pieces processed": 0} if name in ("cleaned_text", "document_tokens") else {}
            replayed = {key: own | idle for key, own in by_partition.items() if int(key) in keys}
            return StepReport(
                (values if same else {}) | {"unchanged since": finished["id"], "seconds": 0.0}, replayed if same else {}
            )
        step: Callable[[set[int]], StepReport] = getattr(self, name)
        report = step(keys)
        report.values["seconds"] = round(time.monotonic() - started, 2)
        if self.build.checksummed():
            write_sealed(saved, [[self.identity["id"], self.recipe.partitions], report.values, report.by_partition])
        return report

    @cached_property
    def identity(self) -> Json:
        build = self.build
        files = dict.fromkeys((piece.code, span.file) for piece in build.pieces for span in piece.spans)
        content = [(code, file.name, build.checksums.of_content(file)) for code, file in files]
        screens = [(file.name, build.checksums.known(file)) for _, files in build.inputs.screens for file in files]
        extended = extended_release(self.recipe)
        key = build.inputs.identity([content, screens, extended and extended.id])
        previous = build.previous
        if (
            previous
            and previous.manifest["build_key"] == key
            and previous.folder.parent == self.shelf.releases.resolve()
        ):
            return {name: previous.manifest[name] for name in ("id", "build_key", "lineage", "extends")}
        return identify(key, previous) | {"extends": extended and extended.id}

    def finished(self) -> Json | None:
        """The identity of this build's release, if it is on the shelf. Under --fresh a damaged one does not count."""
        if self._finished is None and self.build.checksummed():
            folder = self.shelf.releases / self.identity["id"]
            self._finished = {}
            if folder.exists():
                untouched = self.shelf.untouched(folder)
                checked = (
                    json.loads((folder / release.VERIFICATION).read_bytes())
                    if untouched
                    else verify(self.build.context, folder)
                )
                if checked["passed"] or not self.build.fresh:
                    self._finished, self._verification = self.identity, checked
                    self.observer.inform(f"Nothing has changed since release {self.identity['id']}")
        return self._finished or None

    def _per_partition(self, keys: set[int], totals: dict[int, Counter[str]], always: list[str]) -> StepReport:
        return StepReport(by_partition={f"{key:03d}": dict.fromkeys(always, 0) | totals.get(key, {}) for key in keys})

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
        return StepReport(
            by_partition={
                f"{key:03d}": {
                    "files": len(own),
                    "bytes": sum(row["bytes"] for row in own),
                    "file list": own[:_FILES_SHOWN],
                }
                for key, own in rows.items()
            }
        )

    def cleaned_text(self, keys: set[int]) -> StepReport:
        build, names = self.build, reason_names(self.recipe)
        blocks = build.blocks_of(build.pieces_in(keys))
        due = {id(block) for block in build.clean(blocks)}
        totals: dict[int, Counter[str]] = {key: Counter() for key in keys}
        for block in blocks:
            own = totals[build.partition(block.piece)]
            own.update(
                {"records": block.count, "bytes": block.text.info["bytes"], "pieces processed": int(id(block) in due)}
            )
            own.update({f"edited: {name}": count for name, count in block.text.info["edits"].items()})
            for code, count in enumerate(block.marks.info["reasons"]):
                if count:
                    own.update(
                        {"documents": count}
                        if code == Reason.KEPT
                        else {"dropped": count, f"dropped: {names[code]}": count}
                    )
        return self._per_partition(keys, totals, ["records", "documents", "dropped", "bytes", "pieces processed"])

    def dedup_clusters(self, keys: set[int]) -> StepReport:
        build = self.build
        reasons = build.fates.info["reasons"]
        shown = [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE, Reason.HELDOUT_RELATIVE]
        values: Json = {"documents kept": reasons[Reason.KEPT]} | {
            reason.name.lower(): reasons[reason] for reason in shown
        }
        if self.recipe.dedup.substring:
            values["substring bytes cut"] = sum(text.info.get("cut", {}).get("bytes", 0) for text in build.texts)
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
        totals: dict[int, Counter[str]] = {key: Counter() for key in keys}
        engines = set()
        for number, (block, tokens) in enumerate(zip(build.corpus.blocks, build.tokens, strict=True)):
            if (key := build.partition(block.piece)) in keys:
                counts = {
                    "documents": block.count,
                    "tokens": tokens.info["tokens"],
                    "pieces processed": int(number in due),
                }
                totals[key].update(counts)
                engines.add(tokens.info["engine"])
        report = self._per_partition(keys, totals, ["documents", "tokens", "pieces processed"])
        report.values["encoder"] = "; ".join(sorted(engines))
        return report

    @cached_property
    def counts(self) -> Json:
        counts = count_documents(self.build.tokenized, self.build.selection, reason_names(self.recipe))
        for warning in warnings_of(self.build, counts):
            self.observer.warn(warning)
        return counts

    def family_splits(self, keys: set[int]) -> StepReport:
        splits = self.counts["splits"]
        values = {f"{name} {unit}": split[unit] for name, split in splits.items() for unit in ("tokens", "documents")}
        values["over budget"] = self.counts["removed"].get("over_budget", 0)
        return StepReport(values | {"quotas": [{"shortfall": ""} | row for row in split_plan(self.build)["quotas"]]})

    @cached_property
    def outputs(self) -> list[PlannedOutput]:
        return plan_outputs(self.build)

    def token_binaries(self, keys: set[int]) -> StepReport:
        outputs = self.outputs
        write_parts(self.build, outputs, self.shelf.staging(self.identity["id"]), keys)
        report = StepReport()
        for key in keys:
            parts = [part.describe() for output in outputs for part in output.parts[key :: self.recipe.partitions]]
            rows = [{name: part.get(name) for name in ("file", "rows", "tokens")} for part in parts]
            totals = {"files": len(rows), "tokens": sum(part["tokens"] for part in parts)}
            report.by_partition[f"{key:03d}"] = totals | {"file list": rows[:_FILES_SHOWN]}
        return report

    def verification_report(self, keys: set[int]) -> StepReport:
        if not self.finished():
            outputs, counts = self.outputs, self.counts
            self._verification = assemble(
                self.build, outputs, self.shelf.staging(self.identity["id"]), self.identity, counts
            )
        return StepReport(verification=self._verification)

    def release(self) -> Path:
        """Moves `latest` to this build's release, if it passed verification."""
        assert self._verification
        id = self.identity["id"]
        record = self.shelf.last_build() | {"inputs_stamp": self.build.inputs.stamp()}
        if self.finished():
            require_passed(self._verification, self.shelf.releases / id, "restore it, or build with --fresh")
        else:
            staging = self.shelf.staging(id)
            if not self._verification["passed"]:
                shutil.rmtree(staging.folder)
            require_passed(self._verification, "The new release", "it was discarded, and latest is as it was")
            self.shelf.shelve(staging, id)
            record["built_ns"] = (self.shelf.releases / id / release.CHECKSUMS).stat().st_mtime_ns
            record["entries"] = [path.relative_to(self.build.cache.folder).as_posix() for path in self.build.cache.used]
        return self.shelf.point_to(id, record)


@contextmanager
def open_steps(recipe: Recipe, workers: Workers, observer: Observer, fresh: bool) -> Iterator[Steps]:
    """Holds the output's lock, after waiting for any other build."""

    def waiting(folder: Path) -> None:
        observer.inform(f"Waiting for the other build that holds {folder}")

    with worded_system_errors(recipe.output_folder), locked([recipe.output_folder, recipe.work_folder], waiting):
        yield Steps(Build(Context.of(recipe, workers, observer), fresh))
