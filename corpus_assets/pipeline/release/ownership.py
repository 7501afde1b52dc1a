"""Keeps a recipe out of another's output and work folders, where it would take over its heldouts and `latest`."""

import os
from contextlib import suppress
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.places import stored
from corpus_assets.runtime.progress import Observer

_MARK = ".recipe"  # the path from the folder to the recipe that built there last


def _folders(recipe: Recipe) -> dict[str, Path]:
    full = recipe.pilot.full if recipe.pilot else recipe
    return {"output": full.output_folder.resolve()} | ({"work": full.work_folder.resolve()} if full.work else {})


def _other_owner(recipe: Recipe, folder: Path) -> Recipe | None:
    """Return the recipe that built in the folder last, if that is another file and still names the folder."""
    if stored(folder):  # its mark is a name, since recipes lie on other machines
        return None
    if (path := read_sealed(folder / _MARK)) and (file := (folder / path).resolve()) != recipe.file.resolve():
        with suppress(CorpusError):
            owner = load_recipe(file)
            if folder in (owner.output_folder.resolve(), owner.work_folder.resolve()):
                return owner
    return None


def require_own_folders(recipe: Recipe) -> None:
    """Raise `CorpusError` if a recipe of another name builds in this one's output or work folder."""
    for key, folder in _folders(recipe).items():
        if stored(folder) and (name := read_sealed(folder / _MARK)) not in (None, recipe.name):
            raise CorpusError(
                f"{key}: {folder} belongs to the recipe {name}. Choose another folder, and name that recipe's release "
                f"under `extends` to share its heldouts; or, if this is that recipe renamed, delete {folder / _MARK}"
            )
        if (owner := _other_owner(recipe, folder)) and owner.name != recipe.name:
            raise CorpusError(
                f"{key}: {folder} belongs to the recipe {owner.name} in {owner.file}. Choose another folder, and name "
                "that recipe's release under `extends` to share its heldouts; or remove the folder from that recipe"
            )


def claim_folders(recipe: Recipe, observer: Observer) -> None:
    """Mark the folders as this recipe's. Another file with the same name counts as a version of it, with a warning."""
    require_own_folders(recipe)
    for key, folder in {} if recipe.pilot else _folders(recipe).items():
        if owner := _other_owner(recipe, folder):
            observer.warn(
                f"{owner.file} has the same name and {key}, so this build continues its releases and moves its "
                "`latest`; give a separate corpus its own name and output"
            )
        mark = recipe.name if stored(folder) else os.path.relpath(recipe.file.resolve(), folder)
        if read_sealed(folder / _MARK) != mark:
            write_sealed(folder / _MARK, mark)
