"""Defines the context that every stage is given: the recipe, the store, the workers and the progress observer."""

from dataclasses import dataclass
from typing import Self

from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Store
from corpus_assets.runtime.workers import Workers


@dataclass(frozen=True)
class Context(Runner):
    recipe: Recipe
    store: Store

    @classmethod
    def of(cls, recipe: Recipe, workers: Workers, observer: Observer) -> Self:
        return cls(workers, observer, recipe, Store(recipe.cache_folder))
