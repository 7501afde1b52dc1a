"""Replaces the spans that a Python function finds, in the few texts that a fast pattern suspects."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.operators.text_masks import edit_each

Span = tuple[int, int, str]  # start, end and replacement


def replaced(text: str, spans: Iterable[Span]) -> tuple[str, int]:
    """`text` with the spans replaced, and their number. Spans that overlap become one."""
    parts, done = [], 0
    for start, end, replacement in sorted(spans):
        if start >= done:
            parts += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*parts, text[done:]]), len(parts) // 2


def replace_spans(texts: pa.Array, hint: str, find: Callable[[str], Iterator[Span]]) -> tuple[pa.Array, np.ndarray]:
    """The texts, and the number of replacements in each. `find` sees only those that hold the RE2 pattern `hint`."""
    suspects = pc.match_substring_regex(texts, hint).to_numpy(zero_copy_only=False)
    found = []

    def edit(text: str) -> str:
        text, count = replaced(text, find(text))
        found.append(count)
        return text

    edited, counts = edit_each(texts, suspects, edit), np.zeros(len(texts), np.int64)
    counts[suspects] = found
    return edited, counts
