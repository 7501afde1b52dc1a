"""Makes the asset that runs an ablation downstream of recipes' releases."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from corpus_assets.commands.ablate.extra import require_extra
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.defs.report import as_metadata
from corpus_assets.defs.run_log import RunLog
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline import stages
from corpus_assets.release.reader import Release
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.progress import Observer


def ablation_definition(
    name: str, recipes: Sequence[str], baselines: Sequence[Path], settings: Settings
) -> dg.AssetsDefinition:
    """Return an asset that compares the `baselines` and then the latest releases of the recipes with these names."""
    if not (recipes or baselines):
        raise CorpusError(f"the asset {name} has no release to train on; give the names of recipes, or baselines")
    inputs = {
        f"release_{number}": dg.AssetIn([recipe, stages.verification_report.name])
        for number, recipe in enumerate(recipes)
    }

    @dg.asset(name=name, ins=inputs)
    def ablation(context: dg.AssetExecutionContext, **releases: Release) -> dg.MaterializeResult:
        """Trains the same small model on each release, and compares the models in bits per byte."""
        folders = [*baselines, *(releases[key].path for key in inputs)]
        try:
            require_extra()
            from corpus_assets.commands.ablate.ablation import run_ablation
            from corpus_assets.commands.ablate.page import write_page

            result = run_ablation(folders, settings, RunLog(context, Observer()))
        except CorpusError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        values = {
            "setup": result.setup,
            "verdicts": [{"set": scored.name, "verdict": result.verdict(scored)} for scored in result.sets],
            "scores": [dict(zip(result.headings, row, strict=True)) for row in result.rows()],
            "warnings": [{"warning": warning} for warning in result.warnings],
            "page": dg.MetadataValue.path(write_page(result, settings.cache_folder)),
        }
        scores = result.as_json()
        version = dg.DataVersion(fingerprint(scores))
        return dg.MaterializeResult(value=scores, metadata=as_metadata(values), data_version=version)

    return ablation
