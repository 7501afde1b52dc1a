"""Builds the assets' links to the explorer. They use HTTP, since browsers follow no `file:` link from a page."""

import os

import dagster as dg

from corpus_assets.explorer.address import ADDRESS_VARIABLE, USUAL_ADDRESS
from corpus_assets.recipe.model import Recipe


def explorer_link(recipe: Recipe, release: str = "latest", page: str = "") -> dg.MetadataValue:
    return dg.MetadataValue.url(f"{os.environ.get(ADDRESS_VARIABLE, USUAL_ADDRESS)}/{recipe.name}/{release}/{page}")
