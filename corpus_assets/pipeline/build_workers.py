"""Opens the workers of a build. A command starts them before Dagster, so that they are ready when it is."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.lexer import as_sets, lex, shingle, squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.similarity import join_similar
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets.pipeline.stages import inputs_stamp
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.places import stored
from corpus_assets.runtime.workers import Workers, open_workers
from corpus_assets.steps.user_steps import NamedUserCode


@contextmanager
def workers_for(recipe: Recipe, count: int | None, cluster: str | None, at_once: bool = False) -> Iterator[Workers]:
    """Yield the recipe's workers, which start with the first task or else `at_once`.

    Only a process that has run no other code may start them at once, since it forks them.
    """
    per_core = 2 if stored(recipe.work_folder) else 1  # one computes while the other waits for its upload
    warm_up = partial(_warm_up, bool(recipe.dedup.near), bool(recipe.tokenizer)) if at_once else None
    with open_workers(recipe.memory, count, cluster, at_once, per_core, warm_up) as workers:
        if at_once and recipe.dedup.near and workers.are_local:
            workers.executor.submit(_compile_join)
        yield workers


def seems_unchanged(recipe: Recipe) -> bool:
    """Guess from local files alone that a build has nothing to do. A wrong guess only costs a second."""
    # The stamp would import the user's modules, whose libraries may start threads that a fork does not survive.
    steps = [*recipe.corpus_steps, *recipe.steps, *(step for source in recipe.sources for step in source.steps)]
    has_user_code = recipe.clean.custom or any(isinstance(step, NamedUserCode) for step in steps)
    if has_user_code or recipe.has_remote_files or stored(recipe.work_folder):
        return False
    with suppress(CorpusError, OSError):  # the build says what is wrong
        if last_stamp := OutputFolder.of(recipe).last_build().get("inputs_stamp"):
            return bool(last_stamp == inputs_stamp(Inputs(recipe, sampled=True)))
    return False


def _warm_up(signs: bool, encodes: bool) -> None:
    """Load the tables, kernels and libraries that the first tasks need. After installing, this compiles the kernels."""
    text = Ragged.from_texts(["a b"])
    squeeze(text)
    if signs:
        shingle(lex(text), 1)
    if encodes:
        importlib.import_module("gigatoken")


def _compile_join() -> None:
    """Compile the slowest kernel on one worker, while the others clean. Once it is cached, this takes no time."""
    sets = as_sets(lex(Ragged.from_texts(["a"])))
    join_similar(sets, np.arange(2), np.zeros(1, np.uint8), np.zeros(1, bool), 1.0)
