"""The Dagster code location: the recipes listed in CORPUS_RECIPES, separated as in PATH, or else the demo's."""

import os
from pathlib import Path

import dagster as dg

from corpus_assets.defs.jobs import code_location, recipe_definitions
from corpus_assets.defs.served import served_definitions
from corpus_assets.demo import DEFAULT_FOLDER
from corpus_assets.demo.folder import demo_recipe, prepare_demo

__all__ = ["defs"]


def _load() -> dg.Definitions:
    if listed := [Path(path).expanduser() for path in os.environ.get("CORPUS_RECIPES", "").split(os.pathsep) if path]:
        return served_definitions(listed)
    folder = DEFAULT_FOLDER.absolute()
    return code_location([recipe_definitions(demo_recipe(folder), first=lambda: prepare_demo(folder))])


defs = _load()
