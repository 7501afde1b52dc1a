"""Prepares the folder that a demo is built in, with its recipe and its data."""

import shutil
from pathlib import Path

from corpus_assets.demo import KINDS
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe

_SHIPPED = Path(__file__).with_name("recipes")
_MARK = ".corpus-demo"


def _recipe_file(folder: Path, kind: str) -> Path:
    return folder / ("recipe.yaml" if kind == KINDS[0] else f"{kind}.yaml")


def demo_recipe(folder: Path, kind: str = KINDS[0]) -> Recipe:
    """Load the demo's recipe: the user's copy if there is one, or else the one that `prepare_demo` will put there."""
    file = _recipe_file(folder, kind).absolute()
    recipe = load_recipe(file if file.exists() else _SHIPPED / f"{kind}.yaml")
    recipe._file = file
    return recipe


def prepare_demo(folder: Path, kind: str = KINDS[0]) -> None:
    """Write the demo's recipe and data to `folder`, unless they are already there."""
    from corpus_assets.demo import data

    file = _recipe_file(folder, kind)
    if not (folder / _MARK).exists() and (file.exists() or (folder / "data").exists()):
        raise CorpusError(f"{folder}: it has a recipe or a data folder of its own; give the demo a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    if not file.exists():
        shutil.copyfile(_SHIPPED / f"{kind}.yaml", file)
    data.write_once(folder / "data", data.write_text_sources)
    if kind == "merge":
        data.write_once(folder / "data/tokens", data.write_token_sources)
