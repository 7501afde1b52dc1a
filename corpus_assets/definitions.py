"""The Dagster code location: the recipes listed in CORPUS_RECIPES, separated as in PATH, or else the demo's."""

import os
from pathlib import Path

import dagster as dg

from corpus_assets.defs.jobs import definitions_for, merged, recipe_definitions
from corpus_assets.demo import DEFAULT_FOLDER
from corpus_assets.demo.folder import demo_recipe, prepare_demo

__all__ = ["defs"]


def _load() -> dg.Definitions:
    if listed := [Path(path).expanduser() for path in os.environ.get("CORPUS_RECIPES", "").split(os.pathsep) if path]:
        return definitions_for(listed)
    folder = DEFAULT_FOLDER.absolute()
    return merged([recipe_definitions(demo_recipe(folder), lambda: prepare_demo(folder))])


defs = _load()
