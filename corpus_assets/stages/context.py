"""What every stage is given: the recipe, the cache, the workers, and somewhere to report progress."""

from dataclasses import dataclass
from typing import Self

from corpus_assets.execution.observer import Observer
from corpus_assets.execution.runner import Runner
from corpus_assets.execution.workers import Workers
from corpus_assets.recipe.model import Recipe
from corpus_assets.store.cache import Cache


@dataclass(frozen=True)
class Context(Runner):
    recipe: Recipe
    cache: Cache

    @classmethod
    def of(cls, recipe: Recipe, workers: Workers, observer: Observer) -> Self:
        return cls(workers, observer, recipe, Cache(recipe.cache_folder))
