"""Lists and fingerprints the current state of everything outside the recipe that a build depends on."""

from functools import cached_property
from typing import Any

from corpus_assets.readers.chat import RENDERING_VERSION
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.registry import reader_versions
from corpus_assets.recipe.exclusions import Exclusions, read_exclusions
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import FORMAT_VERSION, Json
from corpus_assets.release.manifest import Manifest
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.classifiers.declared import Classifier, classifiers_of
from corpus_assets.stages.clean.screen_index import ScreenFiles
from corpus_assets.stages.ingest.source_files import ListedSource, list_files, list_sources
from corpus_assets.tokenizer.pretrained import tokenizer_identity


class Inputs:
    """Lists a recipe's input files, code and models. Listing reads no data, so a schedule can do it at every tick.

    With `sampled`, only a sample is listed of files that cost a request each. `stamp` is the same either way.
    """

    def __init__(self, recipe: Recipe, sampled: bool = False) -> None:
        self.recipe, self._sampled = recipe, sampled
        self.base = recipe.file.parent

    @cached_property
    def sources(self) -> list[ListedSource]:
        return list_sources(self.recipe, self._sampled)

    @cached_property
    def screens(self) -> ScreenFiles:
        return [list_files(self.base, screen, f"screen[{number}]") for number, screen in enumerate(self.recipe.screen)]

    @cached_property
    def classifiers(self) -> list[Classifier]:
        return classifiers_of(self.recipe)

    @cached_property
    def examples(self) -> dict[str, list[ListedSource]]:
        """List, by each classifier's name, its sets of example files. Each is named by its key, such as `positive`."""
        return {
            classifier.name: [
                ListedSource(0, *list_files(self.base, classifier.example_source(key), f"classify.train.{key}"))
                for key in classifier.train.example_files
            ]
            for classifier in self.classifiers
        }

    @property
    def side_files(self) -> list[InputFile]:
        """List the files that a build reads besides its sources: those of the screens, and then the examples."""
        examples = [file for sets in self.examples.values() for source in sets for file in source.files]
        return [file for _, files in self.screens for file in files] + examples

    def list_sources(self) -> None:
        """List the sources' files again, replacing the cached listing."""
        self.sources = list_sources(self.recipe)

    def list_screens(self) -> None:
        self.screens = Inputs(self.recipe).screens

    @cached_property
    def exclusions(self) -> Exclusions:
        return read_exclusions(self.recipe)

    @cached_property
    def ingredients(self) -> Json:
        """Return the identities of what the recipe names besides data: tokenizers, code and models."""
        recipe, tokenizer, trash = self.recipe, self.recipe.tokenizer, self.recipe.clean.trash
        steps = [*recipe.steps, *(step for source in recipe.sources for step in source.steps)]
        # Version 1 is left out, so that releases from before formats had versions keep their ids.
        versions = {output.format: output.version for output in recipe.outputs if output.version > 1}
        optional = {
            "output_versions": versions,
            "steps": [step.located_in(self.base).ingredients() for step in steps],
            "corpus_steps": [step.ingredients() for step in recipe.located_corpus_steps],
        }
        return {key: value for key, value in optional.items() if value} | {
            "tokenizer": tokenizer_identity(self.base, tokenizer.load) if tokenizer and tokenizer.load else None,
            "trash": trash and trash.named_identity(self.base),
            "custom": [step.located_in(self.base).ingredients() for step in recipe.clean.custom],
        }

    @cached_property
    def listed_ingredients(self) -> Json:
        """Return the further ingredients that only a listing shows: the sources' own tokenizers, and their readers."""
        named = [source.settings.tokenizer for source in self.sources]
        # The trash filter's own tokenizer samples the pieces, and earlier releases never divided a WARC file.
        samples_warcs = self.recipe.clean.needs_own_tokenizer and any(
            file.format in ("warc", None) for source in self.sources for file in source.files
        )
        return ({"divided_warcs": True} if samples_warcs else {}) | {
            "source_tokenizers": [tokenizer_identity(self.base, name) for name in named if name],
            "readers": {source.settings.name: _reading_versions(source) for source in self.sources},
        }

    def read_differently(self, previous: Manifest) -> set[str]:
        """Return the sources whose records may give another text than they did for that release."""
        if (before := previous.ingredients.get("readers")) is None:  # the readers that were corrected since
            return {
                source.settings.name
                for source in self.sources
                if source.settings.chat or source.settings.whole_files or "warc" in _reading_versions(source)
            }
        return {
            name
            for name, versions in self.listed_ingredients["readers"].items()
            if any(before.get(name, {}).get(part, version) != version for part, version in versions.items())
        }

    def identity(self, lineage: str, files: Any) -> str:
        """Fingerprint all that a release is built from: the stages' `lineage`, the ingredients and `files`."""
        return fingerprint(
            FORMAT_VERSION,
            lineage,
            self.ingredients | self.listed_ingredients,
            self.exclusions.digest,
            files,
            *([self.recipe.pilot.share] if self.recipe.pilot else []),
        )

    def stamp(self, lineage: str) -> str:
        """Return a fingerprint that changes if any input file is touched, even if its content stays the same."""
        stamps = [stamp for source in self.sources for stamp in source.watched_stamps()]
        stamps += [(file.name, file.stamp, file.index and file.index.stamp) for file in self.side_files]
        extended = self.recipe.extends and str(self.recipe.resolve(self.recipe.extends).resolve())
        return self.identity(lineage, [extended, stamps])


def _reading_versions(source: ListedSource) -> Json:
    """Return the version of each reader, library and rendering that turns the source's files into text."""
    versions: Json = {"chat": RENDERING_VERSION} if source.settings.chat else {}
    for format in {file.format for file in source.files}:
        versions |= reader_versions(format)
    return dict(sorted(versions.items()))
