"""Finds the classifiers that a recipe trains, and where each one stands among the steps of its sources."""

from dataclasses import dataclass

from pydantic import ValidationError

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.settings import first_mistake, identifiers
from corpus_assets.steps.annotators.classify import Classify
from corpus_assets.steps.registry import operators_among
from corpus_assets.steps.support.training import Training


@dataclass(frozen=True)
class Classifier:
    """One `classify.train` of a recipe. In the recipe's own `steps`, it is one model for all sources."""

    name: str  # the source's name, if it belongs to one, and the column's
    train: Training
    positions: dict[int, int]  # by a source's code, its place among all of that source's steps

    @property
    def asset(self) -> str:
        return f"classifier_{self.name}"

    def example_source(self, key: str) -> Source:
        """Return the settings that read the files of `positive`, `negative` or `files`."""
        train = self.train
        reading = train.model_dump(include={"text", "format", "separator", "encoding"})
        try:
            return Source(
                name=key, files=train.example_files[key], keep=(train.score,) if train.score else None, **reading
            )
        except ValidationError as error:
            raise CorpusError(first_mistake("steps: classify.train", error)) from None


def classifiers_of(recipe: Recipe) -> list[Classifier]:
    """List the recipe's classifiers, each after those whose scores its sample passes through."""
    own = {code: operators_among(source.steps) for code, source in enumerate(recipe.sources) if not source.pretokenized}
    lists = [(f"{recipe.sources[code].name}_", steps, {code: 0}) for code, steps in own.items()]
    lists.append(("", operators_among(recipe.steps), {code: len(steps) for code, steps in own.items()}))
    found = [
        (prefix + step.column, step.train, {code: start + place for code, start in starts.items()})
        for prefix, steps, starts in lists
        for place, step in enumerate(steps)
        if isinstance(step, Classify) and step.train
    ]
    names = identifiers(stem for stem, *_ in found)
    return [Classifier(name, *fields[1:]) for name, fields in zip(names, found, strict=True)]
