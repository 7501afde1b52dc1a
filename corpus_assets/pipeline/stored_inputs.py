"""Stores the lists of input files that the first assets make, so that all later assets see the same files."""

from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter

from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.partitions import require_partitions
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.settings import Files
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.fingerprint import CACHE_VERSION, fingerprint
from corpus_assets.stages.clean.screen_index import ScreenFiles
from corpus_assets.stages.ingest.source_files import ListedSource

Settings = TypeVar("Settings", bound=Files)
Listed = list[tuple[Settings, list[InputFile]]]
_FORMAT = 2
_FILES = TypeAdapter(list[InputFile])
# These act on a source's documents, and have no say in which files it has.
_NOT_LISTING = {"steps", "terms", "max_unreadable", "repeat"}


class StoredInputs(Inputs):
    """Inputs whose file lists are read from the work folder.

    The asset `raw_sources` lists and stores the sources' files, and `cleaned_text` the screens'.
    """

    def list_sources(self) -> None:
        super().list_sources()
        rest = [[source.missing, source.unseen, source.sample_stamp] for source in self.sources]
        self._save("sources", self.recipe.sources, [(source.settings, source.files) for source in self.sources], rest)

    def list_screens(self) -> None:
        super().list_screens()
        self._save("screens", self.recipe.screen, self.screens)

    @cached_property
    def sources(self) -> list[ListedSource]:
        listed, rest = self._load("sources", self.recipe.sources, "raw_sources")
        return [ListedSource(code, settings, files, *rest[code]) for code, (settings, files) in enumerate(listed)]

    @cached_property
    def screens(self) -> ScreenFiles:
        return self._load("screens", self.recipe.screen, "cleaned_text")[0] if self.recipe.screen else []

    def _key(self, given: tuple[Settings, ...]) -> str:
        """Fingerprint the settings that decide which files are listed."""
        return fingerprint(
            CACHE_VERSION,
            _FORMAT,
            str(self.base.resolve()),
            [settings.model_dump(mode="json", exclude=_NOT_LISTING) for settings in given],
        )

    def _save(self, name: str, given: tuple[Settings, ...], listed: Listed[Settings], rest: Any = None) -> None:
        """Store the listed files, and only those settings that were inferred from them: others may hold credentials."""
        stored = [
            [
                {key: value for key, value in settings if value != getattr(original, key, None)},
                _FILES.dump_python(files),
            ]
            for original, (settings, files) in zip(given, listed, strict=True)
        ]
        write_sealed(self.recipe.work_folder / f"{name}.json", [self._key(given), [stored, rest]])

    def _load(self, name: str, given: tuple[Settings, ...], asset: str) -> tuple[Listed[Settings], Any]:
        """Read what `_save` stored. Raise, naming `asset`, if it is missing or was made under other settings."""
        key, saved = read_sealed(self.recipe.work_folder / f"{name}.json") or (None, [])
        if key != self._key(given):
            require_partitions(self.recipe, asset, range(self.recipe.partitions))
        stored, rest = saved
        listed = [
            (
                original.model_copy(update={key: _frozen(value) for key, value in decided.items()}),
                _FILES.validate_python(files),
            )
            for original, (decided, files) in zip(given, stored, strict=True)
        ]
        return listed, rest


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
