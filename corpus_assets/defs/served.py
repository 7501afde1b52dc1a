"""Serves recipe files, so that a job outlives a mistake or an edit in its recipe.

Dagster loads the definitions in a server, and again in the process of each run, and fails obscurely where the two
differ. The server therefore keeps a copy of each recipe as it loaded it. Its runs define the copy's graph, and build
the file as it is then, or else say why they cannot.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import dagster as dg

from corpus_assets.defs.graph import RELOAD, outdated_graph
from corpus_assets.defs.jobs import code_location, recipe_definitions
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.files import replacing
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.home import dagster_home

_SERVED = "CORPUS_SERVED"  # runs inherit it from their server, which puts its `Copies` there

Copies = dict[str, str | None]  # for each recipe file, the copy that is served, or None if it has never loaded


def served_definitions(files: Iterable[Path]) -> dg.Definitions:
    """Return the definitions of these recipes. One that has never loaded becomes an asset that says why."""
    copies: Copies = json.loads(os.environ.get(_SERVED, "{}"))
    parts = []
    names: dict[str, Path] = {}
    for number, file in enumerate(dict.fromkeys(file.absolute() for file in files)):
        try:
            if str(file) not in copies:
                copies[str(file)] = _keep_copy(file)
            recipe, refusal = _as_served(file, copies[str(file)])
            if names.setdefault(recipe.name, file) != file:
                raise CorpusError(f"{file}: name: {recipe.name} is taken by {names[recipe.name]}; choose another")
            parts.append(recipe_definitions(recipe, partial(_refuse, refusal) if refusal else lambda: None))
        except CorpusError as error:
            parts.append(_broken(f"{re.sub(r'[^A-Za-z0-9_]', '_', file.stem)}_{number}", str(error)))
    os.environ[_SERVED] = json.dumps(copies)
    return code_location(parts)


def _refuse(message: str) -> NoReturn:
    raise CorpusError(message)


def _load(file: Path, copy: Path | None = None) -> Recipe:
    """Load a recipe, or a copy as if it lay in the recipe's place. Raise unless Dagster can define it."""
    recipe = load_recipe(copy or file)
    recipe._file = file
    recipe_definitions(recipe)
    return recipe


def _keep_copy(file: Path) -> str | None:
    """Copy the recipe if it loads, in place of its earlier copy. Return the copy's path, or None if it has none."""
    folder = dagster_home() / "recipes" / fingerprint(str(file))
    if not os.access(dagster_home(), os.W_OK):  # loading definitions creates no home, so the file stands for itself
        return str(file)
    with suppress(CorpusError, OSError):
        _load(file)  # which refuses a huge file before it is copied
        content = file.read_bytes()
        with replacing(newest := folder / f"{fingerprint(content.hex())}.yaml") as copy:
            copy.touch(0o600)  # it may hold credentials
            copy.write_bytes(content)
            _load(file, copy)
        for earlier in set(folder.glob("*.yaml")) - {newest}:
            earlier.unlink()
    return next(map(str, folder.glob("*.yaml")), None)


def _as_served(file: Path, copy: str | None) -> tuple[Recipe, str | None]:
    """Return the recipe to define, and the reason why its runs must fail, if there is one."""
    if copy is None:
        _load(file)
        raise CorpusError(f"{file}: it has been corrected; {RELOAD}")
    try:
        now = _load(file)
    except CorpusError as error:
        with suppress(CorpusError):
            return _load(file, Path(copy)), str(error)
        raise
    try:
        served = _load(file, Path(copy))
    except CorpusError:  # the copy is gone
        return now, None
    if refusal := outdated_graph(served, now):
        return served, refusal
    return now.model_copy(update={"partitions": served.partitions}), None  # which never change a release


def _broken(name: str, message: str) -> dg.Definitions:
    # Descriptions are Markdown, where an indented block is literal.
    description = (
        f"This recipe does not load. Correct it and reload the definitions.\n\n    {' '.join(message.split())}"
    )

    @dg.asset(key=["broken_recipes", name], group_name="broken_recipes", description=description)
    def broken() -> None:
        raise dg.Failure(message)

    return dg.Definitions(assets=[broken])
