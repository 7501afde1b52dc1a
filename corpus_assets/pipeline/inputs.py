"""Everything outside the recipe that a build depends on, as found at its start."""

from functools import cached_property
from typing import Any

from corpus_assets.decontam.screen_index import ScreenFiles
from corpus_assets.ingest.source_files import ListedSource, list_files, list_sources
from corpus_assets.operators.user_code import code_digest
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import FORMAT_VERSION, Json
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.tokens.vocabularies import tokenizer_identity


class Inputs:
    """Listing reads no data, so a schedule can afford it at every tick."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.base = recipe.file.parent

    @cached_property
    def sources(self) -> list[ListedSource]:
        return list_sources(self.recipe)

    @cached_property
    def screens(self) -> ScreenFiles:
        return [list_files(self.base, screen, f"screen[{number}]") for number, screen in enumerate(self.recipe.screen)]

    @cached_property
    def ingredients(self) -> Json:
        """What the recipe names besides data: tokenizers and code."""
        tokenizer, trash = self.recipe.tokenizer, self.recipe.clean.trash
        return {
            "tokenizer": tokenizer_identity(self.base, tokenizer.load) if tokenizer and tokenizer.load else None,
            "trash": trash
            and ("self" if trash.tokenizer == "self" else tokenizer_identity(self.base, trash.tokenizer)),
            "custom": [code_digest(step, self.base) for step in self.recipe.clean.custom],
            "source_tokenizers": [
                tokenizer_identity(self.base, source.settings.tokenizer)
                for source in self.sources
                if source.settings.tokenizer
            ],
        }

    def identity(self, files: Any) -> str:
        return fingerprint(FORMAT_VERSION, self.recipe.settings(), self.ingredients, files)

    def stamp(self) -> str:
        """Changes if any file is touched, even if its content stays the same."""
        files = [file for source in self.sources for file in source.files] + [
            file for _, own in self.screens for file in own
        ]
        extended = self.recipe.extends and str(self.recipe.resolve(self.recipe.extends).resolve())
        return self.identity([extended, [(file.name, file.stamp, file.index and file.index.stamp) for file in files]])
