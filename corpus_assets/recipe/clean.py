"""Defines the recipe's `clean` section, a shorthand for the commonest steps."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Section, Switch
from corpus_assets.steps.filters.trash import Trash
from corpus_assets.steps.mappers.normalize import Form
from corpus_assets.steps.protocol import BaseStep
from corpus_assets.steps.registry import MAX_STEPS, parse_step
from corpus_assets.steps.user_steps import Custom

_EDITS = ("repair", "line_ends", "control_chars", "normalize", "remove_whitespace")
_FILTERS = ("min_chars", "max_chars", "keyboard_mash")


class Clean(Section):
    """Names the commonest steps, which run in a fixed order: the edits, `custom`, the filters, and `trash` last."""

    repair: bool = False
    """Undoes mojibake with ftfy."""
    normalize: Form | None = None
    """Puts text in this Unicode normalization form."""
    line_ends: bool = False
    """Turns every kind of line break into LF."""
    control_chars: bool = False
    """Deletes control characters other than tab, LF and CR."""
    remove_whitespace: bool = False
    """Deletes all whitespace."""
    min_chars: Count | None = None
    """Removes documents of fewer code points, as `too_short`."""
    max_chars: Count | None = None
    """Removes documents of more code points, as `too_long`."""
    keyboard_mash: bool = False
    """Removes text that is mostly random typing."""
    trash: Annotated[Trash | None, Switch] = None
    """Removes text that takes too many tokens per character."""
    custom: Annotated[tuple[Custom, ...], Field(max_length=MAX_STEPS)] = ()
    """Your own functions that filter or edit texts."""

    @model_validator(mode="after")
    def _check_length_limits(self) -> Self:
        if self.min_chars and self.max_chars and self.min_chars > self.max_chars:
            raise ValueError(f"min_chars ({self.min_chars}) is above max_chars ({self.max_chars})")
        return self

    @property
    def needs_own_tokenizer(self) -> bool:
        """Tell whether a step counts with the recipe's tokenizer, which cleaning then depends on."""
        return bool(self.trash and not self.trash.named_tokenizer)

    def steps(self, trash_tokenizer: Path | None = None) -> list[BaseStep]:
        """Return the enabled steps in the order they run: the edits, the user's steps, the filters, and `trash`.

        `trash_tokenizer` is the folder of the tokenizer that the build has chosen for that filter.
        """

        def enabled(keys: tuple[str, ...]) -> list[BaseStep]:
            return [parse_step({key: getattr(self, key)}) for key in keys if getattr(self, key)]

        steps = [*enabled(_EDITS), *self.custom, *enabled(_FILTERS)]
        return [*steps, self.trash.counting_with(trash_tokenizer)] if self.trash else steps
