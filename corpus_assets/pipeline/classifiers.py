"""Names each classifier that a recipe trains, keeps that of the previous release if it fits, and trains the others."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.readers.registry import reader_versions
from corpus_assets.recipe.sources import Source
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import CLASSIFIERS
from corpus_assets.release.manifest import ClassifierEntry, ClassifierReport
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.store import Store
from corpus_assets.stages.classifiers.declared import Classifier
from corpus_assets.stages.classifiers.examples import Supply, draw
from corpus_assets.stages.classifiers.training import Quotations, StoredQuotations, TrainedClassifier, train_classifier
from corpus_assets.stages.classifiers.warnings import ScreenedExamples, report_warnings
from corpus_assets.stages.clean.screen_index import ScreenIndex
from corpus_assets.stages.clean.steps import identity_of
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.checksums import Checksums
from corpus_assets.stages.ingest.source_files import ListedSource
from corpus_assets.steps.annotators.classify import Classify
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.registry import operators_among, spell_step
from corpus_assets.steps.support.ngram_model import SUFFIX
from corpus_assets.tokenizer.chat_template import ChatFormat

TRAINING_VERSION = 1


class Model(NamedTuple):
    """A classifier that is ready to score."""

    file: Path
    report: ClassifierReport
    kept_from: str | None = None  # the id of the release that has it


class Classifiers:
    """The trained classifiers of a build. `previous` is the release whose classifiers it may keep."""

    def __init__(
        self,
        context: Context,
        inputs: Inputs,
        checksums: Checksums,
        previous: ReleaseFolder | None,
        chat_of: Callable[[Source], ChatFormat | None],
    ) -> None:
        pilot = context.recipe.pilot
        # A pilot scores with the very model of the full build, so that a threshold chosen in it carries over.
        store = Store(pilot.full.cache_folder) if pilot else context.store
        self._context = replace(context, store=store.within(fingerprint("classifiers", TRAINING_VERSION)))
        self._inputs, self._checksums, self._previous = inputs, checksums, previous
        self._chat_of, self.declared = chat_of, inputs.classifiers

    def _located(self, steps: list[Operator]) -> list[Operator]:
        return [step.located_in(self._inputs.base) for step in steps]

    def _own_steps(self, classifier: Classifier) -> list[Operator]:
        return self._located(operators_among(classifier.train.steps))

    def _files(self, classifier: Classifier) -> dict[str, Supply]:
        listed = self._inputs.examples[classifier.name]
        return {source.settings.name: Supply(source, self._own_steps(classifier)) for source in listed}

    def _earlier(self, classifier: Classifier) -> list[tuple[ListedSource, list[Operator]]]:
        """Return the sources that the classifier scores, each with the steps before it."""
        sources, shared = self._inputs.sources, self._context.recipe.steps
        return [
            (sources[code], self._located(operators_among([*sources[code].settings.steps, *shared])[:position]))
            for code, position in classifier.positions.items()
        ]

    def _sources(self, classifier: Classifier) -> list[Supply]:
        return [
            Supply(source, self.with_models(source.code, steps), self._chat_of(source.settings))
            for source, steps in self._earlier(classifier)
        ]

    def _earlier_steps(self, classifier: Classifier) -> dict[str, str]:
        return {
            source.settings.name: fingerprint(list(map(spell_step, steps)))
            for source, steps in self._earlier(classifier)
        }

    def _trained_by(self, classifier: Classifier) -> str:
        """Fingerprint what the user chose for the classifier. The source's files and our own versions have no part."""
        examples = [list(map(self._checksums.of_content, s.files)) for s in self._inputs.examples[classifier.name]]
        return fingerprint(
            classifier.train.model_dump(
                mode="json", exclude_defaults=True, exclude=set(classifier.train.example_files)
            ),
            [step.ingredients() for step in self._own_steps(classifier)],
            examples,
            self._context.recipe.seed,
        )

    def _kept(self, classifier: Classifier) -> Model | None:
        """Return the previous release's model of the same settings, examples and earlier steps, if it has one."""
        if not (previous := self._previous):
            return None
        trained_by, steps = self._trained_by(classifier), self._earlier_steps(classifier)
        for entry in previous.manifest.classifiers:
            if entry.trained_by != trained_by:
                continue
            if names := entry.earlier_steps.keys() & steps.keys():
                fits = all(entry.earlier_steps[name] == steps[name] for name in names)
            else:  # a source with another name is the same one if it has files of the old one
                before = {file.key for file in previous.manifest.inputs if file.source in entry.earlier_steps}
                files = (file.lasting_name for source, _ in self._earlier(classifier) for file in source.files)
                fits = set(entry.earlier_steps.values()) == set(steps.values()) and not before.isdisjoint(files)
            if fits:
                return Model(previous.folder / entry.file, entry.report, previous.id)
        return None

    def _entry(self, classifier: Classifier) -> TrainedClassifier:
        supplies = [
            (
                [source.settings.reading(), source.settings.max_documents, list(map(identity_of, steps)), chat],
                [(file.name, file.stamp, reader_versions(file.format)) for file in source.files],
            )
            for source, steps, chat in [*self._sources(classifier), *self._files(classifier).values()]
        ]
        versions = [step.version for step in self._own_steps(classifier)]
        return self._context.store.entry(TrainedClassifier, self._trained_by(classifier), versions, supplies)

    def _quotations(self, model: Path) -> StoredQuotations:
        return self._context.store.entry(StoredQuotations, remembered_sha256(model))

    def _screened(self, classifier: Classifier, index: ScreenIndex) -> ScreenedExamples:
        return self._context.store.entry(ScreenedExamples, self._trained_by(classifier), index.key)

    def _missing(self, classifier: Classifier) -> CorpusError:
        asset = f"{self._context.recipe.name}/{classifier.asset}"
        return CorpusError(f"{asset} is missing or stale; materialize it, or build everything")

    def complete(self, classifier: Classifier, index: ScreenIndex | None) -> None:
        """Train the classifier unless it is kept or stored, and search its wanted examples for the screens' items."""
        context, files, train = self._context, self._files(classifier), classifier.train
        listed = [(file, source.settings) for source, *_ in files.values() for file in source.files]
        self._checksums.compute(context, listed)
        if not self._kept(classifier):
            if not (entry := self._entry(classifier)).ready():
                train_classifier(entry, context, train, self._own_steps(classifier), files, self._sources(classifier))
            if not (quotations := self._quotations(entry.model)).ready():
                with quotations.create() as draft:
                    draft.info = entry.info.quotations
        wanted = files.get("positive") or files.get("files")
        if index and wanted and not (screened := self._screened(classifier, index)).ready():
            context.run("Screening examples", screened.write, [(draw(context, [wanted], train.sample), index)])

    def model(self, classifier: Classifier) -> Model:
        """Return the classifier's model. Raise, naming its asset, if it is yet to be trained."""
        if kept := self._kept(classifier):
            return kept
        if not (entry := self._entry(classifier)).ready():
            raise self._missing(classifier)
        return Model(entry.model, entry.info.report)

    def are_ready(self) -> bool:
        return all(self._kept(classifier) or self._entry(classifier).ready() for classifier in self.declared)

    def checksums(self) -> list[str]:
        """Return the models' checksums for the release's id, since a sample may have met files that proved damaged."""
        return [remembered_sha256(self.model(classifier).file) for classifier in self.declared]

    def quotations(self, model: Model) -> Quotations:
        """Return the model's telling n-grams and example documents, or none if the work folder has lost them."""
        stored = self._quotations(model.file)
        return stored.info if stored.ready() else Quotations()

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
            model = self.model(classifier)
            self._quotations(model.file)  # naming an entry keeps it from `corpus gc`
            entry = ClassifierEntry(
                name=classifier.name,
                file=f"{CLASSIFIERS}/{classifier.name}{SUFFIX}",
                sha256=remembered_sha256(model.file),
                trained_by=self._trained_by(classifier),
                earlier_steps=self._earlier_steps(classifier),
                report=model.report,
            )
            entries.append((entry, model.file))
        return entries
