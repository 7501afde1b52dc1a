"""Defines the context that every stage is given: the recipe, the store, the workers and the progress observer."""

from dataclasses import dataclass
from typing import Self

from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.places import local_twin, stored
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
        # Only workers on other machines need the scratch entries of a stored work folder to be uploaded.
        stays_here = stored(recipe.cache_folder) and workers.are_local
        scratch = local_twin(recipe.cache_folder) / "scratch" if stays_here else None
        return cls(workers, observer, recipe, Store(recipe.cache_folder, scratch=scratch))
