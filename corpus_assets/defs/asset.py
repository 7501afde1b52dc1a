"""Turns a function of a build into a Dagster asset for any recipe."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import dagster as dg

from corpus_assets.defs.links import explorer_link
from corpus_assets.defs.report import Report, Values, as_metadata
from corpus_assets.defs.resources import OUTPUT_FOLDER, RELEASE_IO
from corpus_assets.defs.sources import outside_keys
from corpus_assets.defs.step import is_delegated, resource_keys, stage_context
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.stage import Stage
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.pipeline.stored_inputs import StoredInputs
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import REPORT
from corpus_assets.release.reader import Release, open_release
from corpus_assets.runtime.objects.client import traffic
from corpus_assets.stages.context import Context
from corpus_assets.version import __version__

Work = Callable[[Build, set[int]], Report]


@dataclass(frozen=True)
class Asset:
    """A stage as Dagster sees it. `work` runs the stage and reports what it did."""

    work: Work  # takes the partitions that were asked for; its docstring is the asset's description
    stage: Stage
    checks: Callable[[Recipe], Mapping[str, str]] = lambda _: {}  # those that apply: each one's promise, by name
    recheck: Work | None = None  # runs the checks alone; by default `work` does, with no partitions
    metadata: Values = field(default_factory=dict)
    gives_release: bool = False

    @property
    def name(self) -> str:
        return self.stage.name

    def key(self, recipe: Recipe) -> dg.AssetKey:
        return dg.AssetKey([recipe.name, self.name])

    def deps(self, recipe: Recipe) -> list[dg.AssetKey]:
        keys: list[dg.AssetKey] = []
        for read in self.stage.dependencies(recipe):
            keys += [dg.AssetKey([recipe.name, read.name])] if isinstance(read, Stage) else outside_keys(recipe, read)
        return list(dict.fromkeys(keys))

    def run(self, context: Context, keys: set[int], fresh: bool) -> Report:
        """Do this asset's work in these partitions, and return its report."""
        return self.work(Build(context, StoredInputs(context.recipe), stages_of(context.recipe), fresh), keys)

    def definition(self, recipe: Recipe) -> dg.AssetsDefinition:
        key, checks = self.key(recipe), self.checks(recipe)
        of_release = {OUTPUT_FOLDER: str(recipe.output_folder), "latest report": explorer_link(recipe, page=REPORT)}

        output = dg.AssetOut(
            key=key,
            description=self.work.__doc__,
            group_name=recipe.name,
            code_version=f"{__version__}+{self.stage.code_version(recipe)[:8]}",
            metadata={**self.metadata, "explorer": explorer_link(recipe), **(of_release if self.gives_release else {})},
            io_manager_key=RELEASE_IO if self.gives_release else None,
            dagster_type=Release if self.gives_release else dg.Nothing,
            is_required=False,
        )

        @dg.multi_asset(
            name=key.to_python_identifier(),
            outs={"result": output},
            deps=self.deps(recipe),
            partitions_def=dg.StaticPartitionsDefinition(recipe.partition_keys) if self.stage.partitioned else None,
            backfill_policy=dg.BackfillPolicy.single_run(),
            required_resource_keys=resource_keys(recipe),
            check_specs=[
                dg.AssetCheckSpec(name, asset=key, description=text, blocking=True) for name, text in checks.items()
            ],
            can_subset=bool(checks),  # which lets checks run alone, and lets one give no result
        )
        def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
            if not is_delegated(context, recipe):
                with stage_context(context, recipe) as stage:
                    yield from self._events(context, stage)

        return materialize

    def _events(self, context: dg.AssetExecutionContext, stage: Context) -> Iterator[Any]:
        recipe, selected, started = stage.recipe, bool(context.selected_asset_keys), time.monotonic()
        keys = _partitions(recipe, context) if self.stage.partitioned and selected else set()
        asset = self if selected else replace(self, work=self.recheck or self.work)
        traffic_before = traffic.copy()
        report = asset.run(stage, keys, context.resources.builds.fresh)
        for name, check in report.checks.items():
            if dg.AssetCheckKey(self.key(recipe), name) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(check_name=name, passed=check.passed, metadata=as_metadata(check.values))
        # A failed check alone would not stop a backfill, so this raises before anything is materialized.
        if report.error:
            raise report.error
        if not selected:
            return
        requests = {f"object store: {name}": count for name, count in (traffic - traffic_before).items()}
        totals = as_metadata({**report.values, **requests, "seconds": round(time.monotonic() - started, 2)})
        for number in keys:
            own = {f"this partition: {name}": value for name, value in report.by_partition.get(number, {}).items()}
            context.add_asset_metadata(as_metadata(own) | totals, partition_key=recipe.partition_keys[number])
        value: dict[str, Any] = {"value": open_release(report.release)} if report.release else {}
        yield dg.MaterializeResult(
            asset_key=self.key(recipe),
            metadata=None if keys else totals,
            data_version=dg.DataVersion(report.version),
            **value,
        )


def corpus_asset(stage: Stage, **options: Any) -> Callable[[Work], Asset]:
    """Make the decorated function the asset of a stage. `options` are further fields of `Asset`."""
    return lambda work: Asset(work, stage, **options)


def _partitions(recipe: Recipe, context: dg.AssetExecutionContext) -> set[int]:
    if not (context.has_partition_key or context.has_partition_key_range):
        raise CorpusError(
            f"this run has no partitions; choose some, such as the range 000...{recipe.partition_keys[-1]}"
        )
    return set(map(int, context.partition_keys))
