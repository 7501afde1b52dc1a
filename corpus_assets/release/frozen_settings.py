"""The settings that decided a release's heldouts and tokenizer, against which a refresh checks its recipe."""

from typing import Any

from pydantic import ConfigDict, SerializerFunctionWrapHandler, model_serializer, model_validator

from corpus_assets.release.layout import Json
from corpus_assets.runtime.info import Info

# manifest.json stores the sources' settings flat, under keys such as "group of source web".
_OF_SOURCE = " of source "


class FrozenSource(Info):
    """The settings that decide a source's texts and how they are related. None stands for a key's default."""

    model_config = ConfigDict(extra="ignore")

    text: Any = None
    token_ids: Any = None
    chat: Any = None
    separator: Any = None
    join: Any = None
    group: Json | None = None
    solution: Any = None
    derived_from: Any = None

    def edited_keys(self, other: "FrozenSource") -> list[str]:
        """List the keys whose values differ between this source and `other`."""
        return [key for key, value in self if value != getattr(other, key)]


class FrozenSettings(Info):
    """The recipe's settings that a refresh must not change while it keeps the heldouts or the tokenizer.

    Each section is as in `Recipe.settings()`, with fingerprints in the place of the files and code that it names.
    """

    model_config = ConfigDict(extra="ignore")

    tokenizer: Json
    clean: Json  # covers `steps` too
    seed: int | None
    dedup: Json | None
    families: Json | None
    split: Json | None
    sources: dict[str, FrozenSource]  # a source that has left the recipe stays here, in case it comes back
    near: Json | None = None  # the last `dedup.near` under these heldouts, by which their near copies are found
    markup: dict[str, Json] = {}  # `Recipe.markup()` as it was when the heldouts were chosen

    def source(self, name: str) -> FrozenSource:
        """Return a source's settings, or the defaults if there is no such source."""
        return self.sources.get(name, FrozenSource())

    def edited_keys(self, now: "FrozenSettings") -> list[str]:
        """List the sections that `now` changes, then the changed keys of each source that both have."""
        sections = ("tokenizer", "clean", "seed", "dedup", "families", "split")
        edited = [section for section in sections if getattr(self, section) != getattr(now, section)]
        for name, source in now.sources.items():
            edited += [f"{key}{_OF_SOURCE}{name}" for key in self.sources.get(name, source).edited_keys(source)]
        return edited

    @property
    def repository_markers(self) -> dict[str, list[str]]:
        """Return the two markers of each source that joined repositories when the heldouts were chosen."""
        return {name: markup["repositories"] for name, markup in self.markup.items() if "repositories" in markup}

    @model_validator(mode="before")
    @classmethod
    def _from_stored_form(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "sources" in stored:
            return stored
        sources: dict[str, Json] = {}
        for stored_key, value in stored.items():
            key, of_source, name = stored_key.partition(_OF_SOURCE)
            if of_source:
                sources.setdefault(name, {})[key] = value
        return stored | {"sources": sources}

    @model_serializer(mode="wrap")
    def _to_stored_form(self, serialize: SerializerFunctionWrapHandler) -> Json:
        sections = {key: value for key, value in serialize(self).items() if key != "sources"}
        return sections | {
            f"{key}{_OF_SOURCE}{name}": value for name, source in self.sources.items() for key, value in source
        }
