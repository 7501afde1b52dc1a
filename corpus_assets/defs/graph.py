"""One recipe's assets and checks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from corpus_assets.defs.metadata import as_metadata, schema_metadata
from corpus_assets.defs.resources import RunOpener
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.graph import Step, StepReport, steps_of
from corpus_assets.pipeline.run import Run
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import REPORT, Release
from corpus_assets.runtime.progress import Observer
from corpus_assets.verify.checks import CHECKS

Prepare = Callable[[], None]


def all_partitions(recipe: Recipe) -> dict[str, str]:
    """The tags that make one run cover every partition."""
    keys = recipe.partition_keys
    return {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}


def recipe_assets(recipe: Recipe, prepare: Prepare | None) -> tuple[list[dg.AssetSpec], list[dg.AssetsDefinition]]:
    """The named sources, and a chain of assets from them. `prepare` runs before any work."""
    sources = [
        dg.AssetSpec(
            [recipe.name, "sources", source.name],
            description="Input files that hold " + ("token ids." if source.pretokenized else "text."),
            metadata={"files": dg.MetadataValue.text(source.release or ", ".join(source.files[:20]))},
            group_name=recipe.name,
        )
        for source in recipe.sources
    ]
    partitions = dg.StaticPartitionsDefinition(recipe.partition_keys)
    assets, upstream = [], [source.key for source in sources]
    for step in steps_of(recipe):
        key = dg.AssetKey([recipe.name, step.name])
        last = step.name == "verification_report"
        checks = [dg.AssetCheckSpec(name, asset=key, description=text, blocking=True) for name, text in CHECKS.items()]
        define = dg.asset(
            key=key,
            deps=upstream,
            description=step.description,
            metadata=schema_metadata(step.name),
            group_name=recipe.name,
            partitions_def=partitions if step.partitioned else None,
            backfill_policy=dg.BackfillPolicy.single_run(),
            required_resource_keys={"builds"},
            check_specs=checks if last else None,
        )
        assets.append(define((_release_body if last else _step_body)(recipe, step, prepare)))
        upstream = [key]
    return sources, assets


class _RunLog(Observer):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._log = context.log

    def inform(self, message: str) -> None:
        self._log.info(message)

    def warn(self, message: str) -> None:
        self._log.warning(message)


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except CorpusError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def _await(
    context: dg.AssetExecutionContext, recipe: Recipe, step: Step, prepare: Prepare | None
) -> tuple[Run, StepReport]:
    open_run: RunOpener = context.resources.builds
    with _as_failure():
        if prepare:
            prepare()
        run = open_run(recipe, context)
        return run, run.report(step.name, _RunLog(context))


def _step_body(recipe: Recipe, step: Step, prepare: Prepare | None) -> Callable[..., Any]:
    def materialize(context: dg.AssetExecutionContext) -> None:
        _, report = _await(context, recipe, step, prepare)
        context.add_asset_metadata(as_metadata(report.values))
        for key, values in report.by_partition.items():
            context.add_asset_metadata(as_metadata(values), partition_key=key)

    return materialize


def _release_body(recipe: Recipe, step: Step, prepare: Prepare | None) -> Callable[..., Any]:
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run, report = _await(context, recipe, step, prepare)
        assert report.verification
        for name, check in report.verification["checks"].items():
            shown = {
                "applies": check["covered"],
                "failures": check["failures"][:100],
                "notes": "; ".join(check["notes"]) or [],
            }
            yield dg.AssetCheckResult(check_name=name, passed=check["passed"], metadata=as_metadata(shown))
        # A failed check alone would not stop a backfill, so this raises before anything is materialized.
        with _as_failure():
            folder = run.release()
        counts = Release.open(folder).manifest["counts"]
        yield dg.MaterializeResult(
            metadata=as_metadata(report.values | {name: counts[name] for name in ("records", "documents", "tokens")})
            | {"release": dg.MetadataValue.path(folder), "report": dg.MetadataValue.url((folder / REPORT).as_uri())}
            | as_metadata({"shards": report.verification["shards"][:2000]})
        )

    return materialize
