"""The `clean` section: a short way to name the commonest steps, which run in a fixed order."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Section, Switch
from corpus_assets.steps.filters.trash import Trash
from corpus_assets.steps.mappers.normalize import Form
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.registry import MAX_STEPS, parse_step
from corpus_assets.steps.user_steps import Custom

_EDITS = ("repair", "line_ends", "control_chars", "normalize", "remove_whitespace")
_FILTERS = ("min_chars", "max_chars", "keyboard_mash")


class Clean(Section):
    repair: bool = False
    normalize: Form | None = None
    line_ends: bool = False
    control_chars: bool = False
    remove_whitespace: bool = False
    min_chars: Count | None = None
    max_chars: Count | None = None
    keyboard_mash: bool = False
    trash: Annotated[Trash | None, Switch] = None
    custom: Annotated[tuple[Custom, ...], Field(max_length=MAX_STEPS)] = ()

    @model_validator(mode="after")
    def _lengths(self) -> Self:
        if self.min_chars and self.max_chars and self.min_chars > self.max_chars:
            raise ValueError(f"min_chars ({self.min_chars}) is above max_chars ({self.max_chars})")
        return self

    def steps(self) -> list[Operator]:
        """The edits, the user's own steps, and then the filters, `trash` last."""

        def named(keys: tuple[str, ...]) -> list[Operator]:
            return [parse_step({key: getattr(self, key)}) for key in keys if getattr(self, key)]

        return [*named(_EDITS), *self.custom, *named(_FILTERS), *filter(None, [self.trash])]
