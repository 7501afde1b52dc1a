"""Prepares a run before its steps start, since Dagster notes an asset's inputs before it runs the asset.

The preparation observes the source assets. If the run leaves out assets that it needs and that are out of date, the
preparation materializes them in a run of their own.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.defs.asset import Asset
from corpus_assets.defs.in_process import execute_in_process
from corpus_assets.defs.names import build_job_name, pilot_job_name
from corpus_assets.defs.sources import changed_sources
from corpus_assets.defs.step import Prepared
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.stages import inputs_stamp
from corpus_assets.recipe.model import Recipe

_SETTINGS = {"builds", "executor"}  # the resources that configure a run


@dataclass(frozen=True)
class Preparation:
    """Prepares the runs of one recipe. `graph` has its assets, each after those that it reads."""

    recipe: Recipe
    graph: list[Asset]
    job_named: Callable[[str], dg.JobDefinition]
    first: Callable[[], None]  # runs before anything else, and may refuse the run with a `CorpusError`

    def resource(self) -> dg.ResourceDefinition:
        return dg.ResourceDefinition(
            self._prepare,
            description="Observes the recipe's source assets as a run starts.",
            required_resource_keys=_SETTINGS,
        )

    def _prepare(self, context: dg.InitResourceContext) -> Prepared:
        instance, run = context.instance, context.run
        assert instance and run
        if run.tags.get(tags.NEEDS_CHANGE):  # inherited
            instance.add_run_tags(run.run_id, {tags.NEEDS_CHANGE: ""})
        try:
            self.first()
            if run.job_name == pilot_job_name(self.recipe):
                return Prepared()
            if context.resources.builds.sample is not None:
                self._delegate(context, "This is a pilot", pilot_job_name(self.recipe), {})
                return Prepared(delegated=True)
            return self._catch_up(context, instance, run)
        except CorpusError as error:
            return Prepared(error)

    def _catch_up(self, context: dg.InitResourceContext, instance: dg.DagsterInstance, run: dg.DagsterRun) -> Prepared:
        """Observe the sources, and materialize what the run needs and cannot make itself."""
        stamp, inputs = "", Inputs(self.recipe, sampled=True)
        with suppress(CorpusError, OSError):  # the asset that reads the files says what is wrong with them
            for change in changed_sources(inputs, instance):
                instance.report_runless_asset_event(change)
            stamp = inputs_stamp(inputs)
        partitions, job = tags.partitions_of(run), build_job_name(self.recipe)
        keys = [asset.key(self.recipe) for asset in self.graph]
        # A first run with partitions does just what it was asked to, and so does each wave of a backfill.
        is_as_asked = not run.parent_run_id and (partitions or tags.BACKFILL in run.tags)
        planned = set() if is_as_asked else _planned_assets(instance, run)
        ours = [asset for asset, key in zip(self.graph, keys, strict=True) if key in planned]
        needed = {stage.name for asset in ours for stage in asset.stage.upstream(self.recipe)}
        left_out = [n for n, asset in enumerate(self.graph) if asset.name in needed and asset not in ours]

        if not partitions and any(asset.stage.partitioned for asset in ours):
            if planned <= set(keys):
                selection = [key for key in keys if key in planned]
                self._delegate(context, "No partition was chosen", job, tags.all_partitions(self.recipe), selection)
                return Prepared(delegated=True)
        elif left_out and self._is_behind(run, stamp, keys[-1] in planned and not partitions):
            cause, partitions = "The recipe or an input has changed", partitions or tags.all_partitions(self.recipe)
            self._delegate(context, cause, job, partitions, keys[: left_out[-1] + 1])
        instance.add_run_tags(run.run_id, {tags.INPUTS: stamp})
        return Prepared()

    def _is_behind(self, run: dg.DagsterRun, stamp: str, asks_for_release: bool) -> bool:
        """Tell whether the recipe or an input has changed since the assets that the run leaves out were made.

        "Materialize unsynced" asks for the release without partitions: Dagster never marks a partitioned asset so.
        """
        if run.tags.get(tags.INPUTS) == stamp != "":
            return False
        output = OutputFolder.of(self.recipe)
        is_refresh = asks_for_release and output.latest.exists() and output.last_build().get("inputs_stamp") != stamp
        return bool(run.parent_run_id) or is_refresh

    def _delegate(
        self,
        context: dg.InitResourceContext,
        cause: str,
        job: str,
        partitions: dict[str, str],
        assets: list[dg.AssetKey] | None = None,
    ) -> None:
        """Execute another run with this one's settings, and wait for it."""
        assert context.instance and context.log
        what = ", ".join(key.path[-1] for key in assets) if assets else "its steps"
        context.log.info(f"{cause}, so a run of its own does {what} first. Follow it in the runs of {job}.")
        settings = {name: getattr(context.resources, name).model_dump(exclude_none=True) for name in _SETTINGS}
        config = {name: {"config": values} for name, values in settings.items()}
        execute_in_process(self.job_named(job), context.instance, partitions, config, asset_selection=assets)


def _planned_assets(instance: dg.DagsterInstance, run: dg.DagsterRun) -> set[dg.AssetKey]:
    """Return the assets that the run is to materialize, whichever way they were selected."""
    records = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    return {record.asset_key for record in records.records if record.asset_key}
