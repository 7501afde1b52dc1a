"""Names each classifier that a recipe trains, keeps that of the previous release if it fits, and trains the others."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import CLASSIFIERS
from corpus_assets.release.manifest import ClassifierEntry, ClassifierReport
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.store import Store
from corpus_assets.stages.classifiers.declared import Classifier
from corpus_assets.stages.classifiers.examples import Supply, draw
from corpus_assets.stages.classifiers.training import TrainedClassifier, train_classifier
from corpus_assets.stages.classifiers.warnings import ScreenedExamples, report_warnings
from corpus_assets.stages.clean.screen_index import ScreenIndex
from corpus_assets.stages.clean.steps import identity_of
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.checksums import Checksums
from corpus_assets.steps.annotators.classify import Classify
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.registry import operators_among, spell_step
from corpus_assets.steps.support.ngram_model import SUFFIX

TRAINING_VERSION = 1


class Model(NamedTuple):
    """A classifier that is ready to score."""

    file: Path
    report: ClassifierReport
    excerpts: list[dict[str, str | float]]  # a release holds none, since a takedown could not reach them there
    kept_from: str | None = None  # the id of the release that has it


class Classifiers:
    """The trained classifiers of a build. `previous` is the release whose classifiers it may keep."""

    def __init__(self, context: Context, inputs: Inputs, checksums: Checksums, previous: ReleaseFolder | None) -> None:
        pilot = context.recipe.pilot
        # A pilot scores with the very model of the full build, so that a threshold chosen in it carries over.
        store = Store(pilot.full.cache_folder) if pilot else context.store
        self._context = replace(context, store=store.within(fingerprint("classifiers", TRAINING_VERSION)))
        self._inputs, self._checksums, self._previous = inputs, checksums, previous
        self.declared = inputs.classifiers

    def _located(self, steps: list[Operator]) -> list[Operator]:
        return [step.located_in(self._inputs.base) for step in steps]

    def _own_steps(self, classifier: Classifier) -> list[Operator]:
        return self._located(operators_among(classifier.train.steps))

    def _files(self, classifier: Classifier) -> dict[str, Supply]:
        listed = self._inputs.examples[classifier.name]
        return {source.settings.name: Supply(source, self._own_steps(classifier)) for source in listed}

    def _sources(self, classifier: Classifier) -> list[Supply]:
        """Return the sources that the classifier scores, each with the steps before it."""
        supplies = []
        for code, position in classifier.positions.items():
            source = self._inputs.sources[code]
            earlier = self._located(operators_among([*source.settings.steps, *self._context.recipe.steps])[:position])
            supplies.append(Supply(source, self.with_models(code, earlier)))
        return supplies

    def _trained_by(self, classifier: Classifier) -> str:
        """Fingerprint what the user chose for the classifier. The source's files and our own versions have no part."""
        examples = [list(map(self._checksums.of_content, s.files)) for s in self._inputs.examples[classifier.name]]
        return fingerprint(
            classifier.train.model_dump(
                mode="json", exclude_defaults=True, exclude=set(classifier.train.example_files)
            ),
            [step.ingredients() for step in self._own_steps(classifier)],
            examples,
            list(map(spell_step, classifier.earlier)),
            self._context.recipe.seed,
        )

    def _kept(self, classifier: Classifier) -> Model | None:
        """Return the previous release's model of the same settings: that of this name, or else a renamed one."""
        if not (previous := self._previous):
            return None
        trained_by, names = self._trained_by(classifier), {other.name for other in self.declared}
        alike = [entry for entry in previous.manifest.classifiers if entry.trained_by == trained_by]
        fitting = [e for e in alike if e.name == classifier.name] or [e for e in alike if e.name not in names]
        return Model(previous.folder / fitting[0].file, fitting[0].report, [], previous.id) if fitting else None

    def _entry(self, classifier: Classifier) -> TrainedClassifier:
        sources = [
            (
                [source.settings.reading(), source.settings.max_documents, list(map(identity_of, steps))],
                [(file.name, file.stamp) for file in source.files],
            )
            for source, steps in self._sources(classifier)
        ]
        versions = [step.version for step in self._own_steps(classifier)]
        return self._context.store.entry(TrainedClassifier, self._trained_by(classifier), versions, sources)

    def _screened(self, classifier: Classifier, index: ScreenIndex) -> ScreenedExamples:
        return self._context.store.entry(ScreenedExamples, self._trained_by(classifier), index.key)

    def _missing(self, classifier: Classifier) -> CorpusError:
        asset = f"{self._context.recipe.name}/{classifier.asset}"
        return CorpusError(f"{asset} is missing or stale; materialize it, or build everything")

    def complete(self, classifier: Classifier, index: ScreenIndex | None) -> None:
        """Train the classifier unless it is kept or stored, and search its wanted examples for the screens' items."""
        context, files, train = self._context, self._files(classifier), classifier.train
        listed = [(file, source.settings) for source, _ in files.values() for file in source.files]
        self._checksums.compute(context, listed)
        if not self._kept(classifier) and not (entry := self._entry(classifier)).ready():
            train_classifier(entry, context, train, self._own_steps(classifier), files, self._sources(classifier))
        wanted = files.get("positive") or files.get("files")
        if index and wanted and not (screened := self._screened(classifier, index)).ready():
            context.run("Screening examples", screened.write, [(draw(context, [wanted], train.sample), index)])

    def model(self, classifier: Classifier) -> Model:
        """Return the classifier's model. Raise, naming its asset, if it is yet to be trained."""
        if kept := self._kept(classifier):
            return kept
        if not (entry := self._entry(classifier)).ready():
            raise self._missing(classifier)
        return Model(entry.model, entry.info.report, entry.info.excerpts)

    def with_models(self, code: int, steps: list[Operator]) -> list[Operator]:
        """Return the steps of a source, or its first few, with each `classify.train` given its model."""
        placed = {classifier.positions.get(code): classifier for classifier in self.declared}
        return [
            step.trained(self.model(placed[position]).file) if isinstance(step, Classify) and step.train else step
            for position, step in enumerate(steps)
        ]

    def warnings(self, classifier: Classifier, index: ScreenIndex | None) -> list[str]:
        found = report_warnings(self.model(classifier).report)
        if index and classifier.train.example_files:
            if not (screened := self._screened(classifier, index)).ready():
                raise self._missing(classifier)
            found += screened.warnings([screen.name or screen.files[0] for screen in self._context.recipe.screen])
        return [f"classifier {classifier.name}: {warning}" for warning in found]

    def released(self) -> list[tuple[ClassifierEntry, Path]]:
        """Return the manifest's entry for each classifier, with the file to copy into the release."""
        entries = []
        for classifier in self.declared:
            model, name, trained_by = self.model(classifier), classifier.name, self._trained_by(classifier)
            file = f"{CLASSIFIERS}/{name}{SUFFIX}"
            entries.append(
                (ClassifierEntry(name=name, file=file, trained_by=trained_by, report=model.report), model.file)
            )
        return entries
