"""Lists the releases that the explorer serves. A URL only selects among them, and never becomes a path."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.address import RELEASED
from corpus_assets.explorer.view import NotFound, ReleaseView
from corpus_assets.pipeline.release.output_folder import pilot_came_last
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.pilot import pilot_folders
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import CHECKSUMS, MANIFEST
from corpus_assets.runtime.files import stamp
from corpus_assets.runtime.places import is_within

_OPEN_RELEASES = 4


class Listed(NamedTuple):
    name: str
    id: str
    folder: Path
    recipe: Recipe | None = None

    @property
    def is_pilot(self) -> bool:
        return bool(self.recipe and is_within(self.folder, pilot_folders(self.recipe).output_folder.resolve()))


class Catalog:
    """Finds and opens releases. A recipe stands for all of its releases and pilots, even those built later."""

    def __init__(self, recipes: Sequence[Recipe], releases: Sequence[Listed] = ()) -> None:
        self._known, self._releases = list(recipes), releases
        self._stamps = {recipe.file: stamp(recipe.file) for recipe in recipes}
        self._open = lru_cache(_OPEN_RELEASES)(self._opened)

    @property
    def _recipes(self) -> list[Recipe]:
        """Return the recipes, adding one for a file whose name or folders have changed. The earlier one stays."""
        for file, before in self._stamps.items():
            if (now := stamp(file)) != before:
                self._stamps[file] = now
                with suppress(CorpusError):
                    edited = load_recipe(file)
                    if _place_of(edited) not in map(_place_of, self._known):
                        self._known.append(edited)
        return self._known

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(item.name for items in (self._recipes, self._releases) for item in items))

    @classmethod
    def of(cls, targets: Iterable[Path]) -> "Catalog":
        """Create a catalog from paths to recipes, releases or output folders. An output folder adds its releases."""
        recipes, releases = [], []
        for target in (target.expanduser() for target in targets):
            if not target.is_dir():
                recipes.append(load_recipe(target))
                continue
            opened = ReleaseFolder.open(target)
            name = opened.manifest.name
            releases += [] if (target / MANIFEST).exists() else _built_in(target, name)
            releases.append(Listed(name, opened.id, opened.folder))
        return cls(recipes, releases)

    def releases(self, name: str | None = None) -> list[Listed]:
        """List the releases, or only those of `name`. The latest of each name comes last."""
        found = list(self._releases)
        for recipe in self._recipes:
            for variant in [pilot_folders(recipe), recipe][:: -1 if pilot_came_last(recipe) else 1]:
                found += _built_in(variant.output_folder, recipe.name, recipe)
        distinct = {(listed.name, listed.id): listed for listed in reversed(found)}
        return [listed for listed in reversed(distinct.values()) if name in (None, listed.name)]

    def view(self, name: str | None, id: str) -> ReleaseView:
        """Open a release by its recipe's name and its id, `latest` or `released`. Raise NotFound if there is none."""
        if name is not None and name not in self.names:
            raise NotFound(f"this explorer serves {', '.join(self.names)}; start one for {name} with `corpus explore`")
        if not (listed := self.releases(name)):
            raise NotFound(f"{name}: nothing has been built; run `corpus build`, or materialize it in `corpus ui`")
        if id == RELEASED:
            id = ([release for release in listed if not release.is_pilot] or listed)[-1].id
        if not (found := [release for release in listed if id in ("latest", release.id)]):
            raise NotFound(f"there is no release {id}; `corpus gc` may have deleted it")
        return self._open(found[-1].folder, self._recipes.index(found[-1].recipe) if found[-1].recipe else None)

    def _opened(self, folder: Path, recipe: int | None) -> ReleaseView:
        opened = ReleaseFolder.open(folder)
        outputs = opened.manifest.outputs
        named = [
            *(part.file for output in outputs for part in output.parts),
            *(output.order or "" for output in outputs),
        ]
        for file in [*(folder / name for name in named), *folder.rglob("*")]:
            if not file.resolve().is_relative_to(opened.folder):
                raise CorpusError(f"{file}: it leads out of the release; copy the release with its links resolved")
        return ReleaseView(opened, None if recipe is None else self._recipes[recipe])


def _place_of(recipe: Recipe) -> tuple[str, Path, Path]:
    return recipe.name, recipe.output_folder, recipe.work_folder


def _built_in(output: Path, name: str, recipe: Recipe | None = None) -> list[Listed]:
    latest = (output / "latest").resolve()
    folders = [file.parent.resolve() for file in (output / "releases").glob(f"[0-9]*/{CHECKSUMS}")]
    return [
        Listed(name, folder.name, folder, recipe)
        for folder in sorted(folders, key=lambda folder: (folder == latest, folder.name))
    ]
