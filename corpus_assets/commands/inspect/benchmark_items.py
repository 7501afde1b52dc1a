"""Reads the benchmark item that a document matched from the screen's file."""

from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Screen
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import Manifest
from corpus_assets.stages.clean.screen_items import read_items
from corpus_assets.stages.ingest.checksums import checksum_of
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.source_files import list_files


class Item(NamedTuple):
    text: str
    parts: list[str]  # its question and each of its choices, which a document may hold apart


def screen_of(manifest: Manifest, match: Json) -> int:
    """Return the position of the screen that a row of the contamination table belongs to."""
    return next(
        number
        for number, screen in enumerate(manifest.screens)
        if screen.name == match["benchmark"] and match["item_file"] in screen.files
    )


def read_item(recipe: Recipe | None, manifest: Manifest, match: Json) -> Item:
    """Read the item of a row of the contamination table. Raise CorpusError if its file has changed or is gone."""
    if not recipe:
        raise CorpusError("only the benchmark's file has it; give the recipe instead of the release")
    number, name = screen_of(manifest, match), match["item_file"]
    built, entry = Screen.model_validate(manifest.settings["screen"][number]), manifest.screens[number]
    # Credentials are never stored, so they come from today's recipe.
    options = next((screen.storage_options for screen in recipe.screen if screen.files == built.files), {})
    screen, files = list_files(recipe.file.parent, built.model_copy(update={"storage_options": options}), "screen")
    file = next((file for file in files if file.name == name), None)
    if not file or checksum_of(file, screen) != entry.checksums[entry.files.index(name)]:
        raise CorpusError(f"{name} has changed since the build")
    return with_retries(file, screen, lambda: _item_at(file, screen, match["item_row"]))


def _item_at(file: InputFile, screen: Screen, row: int) -> Item:
    for items in read_items(file, screen):
        if row < len(items.whole):
            return Item(items.whole[row].as_py(), [items.question[row].as_py(), *items.choices[row].as_py()])
        row -= len(items.whole)
    raise CorpusError(f"{file.name} has changed since the build")
