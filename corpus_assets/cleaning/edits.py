"""The edits of the `clean` section. Each first finds, in bulk, the few texts that it could change."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sections import Clean

_LINE_ENDS = r"\r\n?|[\x{85}\x{2028}\x{2029}]"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}]"


def apply_edits(texts: pa.Array, settings: Clean, edits: Counter[str]) -> pa.Array:
    def edit(name: str, candidates: np.ndarray, change: Callable[[pa.Array], pa.Array]) -> None:
        nonlocal texts
        if candidates.any():
            texts = with_changes(texts, candidates, change(texts.filter(candidates)), name, edits)

    if settings.repair:
        from ftfy import fix_encoding

        edit("repair", _matching(texts, _not_ascii(texts), _mojibake_pattern()), _each(fix_encoding))
    if settings.line_ends:
        suspects = _not_ascii(texts) | _holding(texts, lambda values: values == 13)
        edit("line_ends", _matching(texts, suspects, _LINE_ENDS), _replacing(_LINE_ENDS, "\n"))
    if settings.control_chars:
        suspects = _holding(texts, lambda values: ((values < 32) & (values != 10)) | (values == 127) | (values == 0xC2))
        edit("control_chars", _matching(texts, suspects, _CONTROLS), _replacing(_CONTROLS, ""))
    if form := settings.normalize:
        edit("normalize", _not_ascii(texts), _each(lambda text: unicodedata.normalize(form, text)))
    if settings.remove_whitespace:
        edit("remove_whitespace", np.ones(len(texts), bool), _without_whitespace)
    return texts


def with_changes(texts: pa.Array, rows: np.ndarray, changed: pa.Array, name: str, edits: Counter[str]) -> pa.Array:
    """`texts` with `changed` in the masked `rows`. Counts those that differ."""
    count = pc.sum(pc.not_equal(texts.filter(rows), changed)).as_py() or 0
    edits[name] += count
    return pc.replace_with_mask(texts, pa.array(rows), changed) if count else texts


def _not_ascii(texts: pa.Array) -> np.ndarray:
    return ~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False)


def _holding(texts: pa.Array, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    rows = Ragged.from_strings(texts)
    return rows.sum_by_row(np.flatnonzero(wanted(rows.values))) > 0


def _matching(texts: pa.Array, suspects: np.ndarray, pattern: str) -> np.ndarray:
    found = suspects.copy()
    found[suspects] = pc.match_substring_regex(texts.filter(suspects), pattern).to_numpy(zero_copy_only=False)
    return found


def _each(change: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pa.array(map(change, texts.to_pylist()), pa.large_string())


def _replacing(pattern: str, replacement: str) -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pc.replace_substring_regex(texts, pattern, replacement)


def _without_whitespace(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(squeeze(Ragged.from_strings(texts))[0].strings(), " ", "")


@cache
def _mojibake_pattern() -> str:
    """A UTF-8 lead byte and what may follow it, as each code page that ftfy knows would show them."""
    from ftfy.chardata import CHARMAP_ENCODINGS

    def shown(values: bytes | range, encoding: str) -> str:
        return "".join(rf"\x{{{ord(character):x}}}" for character in bytes(values).decode(encoding, "ignore"))

    choices = [r"[\x{80}-\x{9f}]"]
    for encoding in CHARMAP_ENCODINGS:
        lead, rest = shown(range(0xC2, 0xF5), encoding), shown(range(0x80, 0xC0), encoding)
        # A continuation byte may have been lost as a question mark, or 0xA0 turned into a space.
        before_space = shown(b"\xc2\xc3\xc5\xce\xd0\xd9", encoding)
        choices += [rf"[{lead}] ?[{rest}?\x1a\x{{fffd}}]", f"[{before_space}] "]
    return "|".join(choices)
