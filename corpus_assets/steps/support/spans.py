"""Replaces the spans that a Python function finds, in the few texts that a fast pattern suspects."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.steps.text_masks import edit_each, matching

Span = tuple[int, int, str]  # start, end and replacement
Finder = Callable[[str], Iterable[Span]]


def replaced(text: str, spans: Iterable[Span]) -> tuple[str, int]:
    """Replace spans of a text, merging those that overlap. Return the new text and the number of replacements."""
    parts, done = [], 0
    for start, end, replacement in sorted(spans):
        if start >= done:
            parts += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*parts, text[done:]]), len(parts) // 2


def replace_spans(texts: pa.Array, finders: Mapping[str, Finder]) -> tuple[pa.Array, np.ndarray]:
    """Replace the spans that the finders report, and return the edited texts and the number of replacements in each.

    Each finder's key is an RE2 pattern, and the finder sees only the texts that match it.
    """
    suspects = pc.match_substring_regex(texts, "|".join(finders)).to_numpy(zero_copy_only=False)
    hinted = [matching(texts, suspects, hint) for hint in finders] if len(finders) > 1 else [suspects]
    rows, counts = iter(np.flatnonzero(suspects)), np.zeros(len(texts), np.int64)

    def edit(text: str) -> str:
        row = next(rows)
        chosen = (find for find, mask in zip(finders.values(), hinted, strict=True) if mask[row])
        text, counts[row] = replaced(text, (span for find in chosen for span in find(text)))
        return text

    return edit_each(texts, suspects, edit), counts
