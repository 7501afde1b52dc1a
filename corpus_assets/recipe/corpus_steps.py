"""Checks a recipe's corpus steps once the user's own are imported, and finds where tokenizing falls among them."""

from collections.abc import Sequence

from corpus_assets.errors import CorpusError
from corpus_assets.steps.corpus_protocol import TOKENS, CorpusStep


def unknown_source(key: str, step: CorpusStep, source_names: Sequence[str]) -> str | None:
    """Return the message for a step at `key` whose `sources` has a name that no source has, or None."""
    if unknown := set(step.sources or ()) - set(source_names):
        return f"{key}.sources: there is no source {min(unknown)!r}; they are {', '.join(source_names)}"
    return None


def count_before_tokenizing(steps: Sequence[CorpusStep], source_names: Sequence[str]) -> int:
    """Count the steps up to the last one that edits text. Raise if a step asks for what it cannot be given."""
    count, reading_tokens = 0, []
    for number, step in enumerate(steps, 1):
        with step.loaded() as loaded:
            edits, columns = loaded.edits, loaded.columns()
        if message := unknown_source(f"corpus_steps.{step.name}", loaded, source_names):
            raise CorpusError(message)
        if TOKENS in columns:
            reading_tokens.append(step.name)
        if edits and reading_tokens:
            raise CorpusError(
                f"corpus_steps: {reading_tokens[0]} reads `tokens`, which are counted only after {step.name} has "
                "edited the text; list the steps that edit first, and measure `text` in those"
            )
        count = number if edits else count
    return count
