"""The Dagster code location: the recipes listed in CORPUS_RECIPES, separated as in PATH, or else the demo's."""

import os
from pathlib import Path

import dagster as dg

from corpus_assets.defs.jobs import code_location, definitions_for, recipe_definitions
from corpus_assets.defs.sources import SourceObserver
from corpus_assets.demo import DEFAULT_FOLDER
from corpus_assets.demo.folder import demo_recipe, prepare_demo

__all__ = ["defs"]


class DemoObserver(SourceObserver):
    """First writes the demo's recipe and data, if they are missing."""

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        prepare_demo(Path(self.recipe).parent)
        super().setup_for_execution(context)


def _load() -> dg.Definitions:
    if listed := [Path(path).expanduser() for path in os.environ.get("CORPUS_RECIPES", "").split(os.pathsep) if path]:
        return definitions_for(listed)
    return code_location([recipe_definitions(demo_recipe(DEFAULT_FOLDER.absolute()), DemoObserver)])


defs = _load()
