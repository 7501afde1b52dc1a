"""Finds, in bulk, the few texts of a batch that an edit could change, and edits only those."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged


def not_ascii(texts: pa.Array) -> np.ndarray:
    return ~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False)


def holding_bytes(texts: pa.Array, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Tell which texts contain a byte that the function `wanted` selects."""
    rows = Ragged.from_strings(texts)
    return rows.sum_by_row(np.flatnonzero(wanted(rows.values))) > 0


def matching(texts: pa.Array, suspects: np.ndarray, pattern: str) -> np.ndarray:
    """Narrow the mask `suspects` to the texts that match a regular expression."""
    found = suspects.copy()
    found[suspects] = pc.match_substring_regex(texts.filter(suspects), pattern).to_numpy(zero_copy_only=False)
    return found


def edit_each(texts: pa.Array, rows: np.ndarray, edit: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the texts that the mask `rows` selects, and return all texts."""
    return _with_rows(texts, rows, pa.array(map(edit, texts.filter(rows).to_pylist()), texts.type))


def replace_in(texts: pa.Array, suspects: np.ndarray, pattern: str, replacement: str) -> pa.Array:
    """Replace a regular expression in the texts that the mask `suspects` selects, and return all texts."""
    rows = matching(texts, suspects, pattern)
    return _with_rows(texts, rows, pc.replace_substring_regex(texts.filter(rows), pattern, replacement))


def _with_rows(texts: pa.Array, rows: np.ndarray, changed: pa.Array) -> pa.Array:
    return pc.replace_with_mask(texts, pa.array(rows), changed) if len(changed) else texts
