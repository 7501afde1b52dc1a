"""The assets of the classifiers that a recipe trains, such as `classifier_quality`."""

from itertools import zip_longest
from typing import Any

from corpus_assets.defs.asset import Asset
from corpus_assets.defs.report import NO_PREVIEW, Report
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.stage import Stage
from corpus_assets.pipeline.stages import classifier_stages
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.stages.classifiers.declared import Classifier, classifiers_of
from corpus_assets.stages.classifiers.training import Quotations


def classifier_assets(recipe: Recipe) -> list[Asset]:
    return list(map(_asset, classifier_stages(recipe), classifiers_of(recipe)))


def _asset(stage: Stage, classifier: Classifier) -> Asset:
    def train(build: Build, keys: set[int]) -> Report:
        """Trains a classifier for the step `classify`, or keeps the last release's, and reports what it learned."""
        build.inputs.list_screens()
        build.run(stage, keys)
        model = build.classifiers.model(classifier)
        report, warnings = model.report, build.classifiers.warnings(classifier, build.cleaner.signer.screen)
        origin = f"kept from release {model.kept_from}" if model.kept_from else "trained"
        build.context.observer.inform(f"Classifier {classifier.name} was {origin}: {report.summary}")
        # Takedowns are applied later, so any document or name here may be one that must not be shown.
        quoted = Quotations() if build.inputs.exclusions else build.classifiers.quotations(model)
        if quoted.raising:
            build.context.observer.inform(f"Its score rises most with: {' · '.join(quoted.raising)}")
            build.context.observer.inform(f"It falls most with: {' · '.join(quoted.lowering)}")
        ngrams = zip_longest(quoted.raising, quoted.lowering, fillvalue="")
        values: dict[str, Any] = {
            "model": origin,
            **{f"{kind} examples": count for kind, count in report.examples.items()},
            **{f"{name} on unseen examples": value for name, value in report.quality.items()},
            **{f"share of the score that {cause} explains": share for cause, share in report.explained_by.items()},
            "telling n-grams": [{"raises the score": up, "lowers the score": down} for up, down in ngrams],
            "documents": NO_PREVIEW if build.inputs.exclusions else quoted.excerpts,
            "warnings": [{"warning": warning} for warning in warnings],
        }
        return Report(remembered_sha256(model.file), values)

    return Asset(train, stage)
