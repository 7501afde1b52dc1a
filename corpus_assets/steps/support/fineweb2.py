"""Looks up FineWeb-2's published thresholds by a document's language. `fineweb2.tsv` holds them, with their source."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import split_words

# What FineWeb-2's pipeline sets for every language.
_COMMON_LIMITS = {
    "max_repeated_paragraphs": None,
    "max_repeated_paragraph_chars": None,
    "max_repeated_line_chars": None,
    "max_short_lines": None,
    "max_duplicate_line_chars": 0.1,
}
# Its Korean words are morphemes, measured in syllables. Ours have their particles, and are measured in letters.
_KOREAN = "kor_Hang"
# Its word splitters for these languages, as datatrove 0.10.1 assigns them, do not cut at a hyphen between letters.
_KEEPING_HYPHENS = "bak bos cat cos dan deu div ell fin hun kat kir ltz nld nno nob por ron spa srp swe tat ydd"
_ALEMANNIC = "als"  # to Wikipedia and the step `language`; to ISO 639-3 it is Tosk Albanian
_SCRIPT_SAMPLE_CHARS = 2000


class Thresholds(NamedTuple):
    language: str  # with its script, such as rus_Cyrl
    limits: dict[str, float | None]  # by the filters' keys
    stop_words: tuple[str, ...]
    keeps_hyphens: bool  # its figures count `well-known` as one word, and not as three


@cache
def _by_code() -> dict[str, list[Thresholds]]:
    table = files(__package__).joinpath("fineweb2.tsv").read_text("utf-8")
    header, *rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    by_code: dict[str, list[Thresholds]] = {}
    for language, codes, *figures, stop_words in rows:
        limits = _COMMON_LIMITS | dict(zip(header[2:-1], map(float, figures), strict=True))
        iso_code, listed = language.partition("_")[0], _single_words(stop_words.split("|"))
        if language == _KOREAN:
            del limits["min_mean_word_length"], limits["max_mean_word_length"]
            listed = ()
        thresholds = Thresholds(language, limits, listed, iso_code in _KEEPING_HYPHENS.split())
        for code in [iso_code, *codes.split()]:
            by_code.setdefault(code, []).append(thresholds)
    return by_code


def _single_words(listed: list[str]) -> tuple[str, ...]:
    """Leave out the stop words that our splitter cuts up, such as `l'`, since each part would count as one.

    Return none if that is most of them, as it is in Thai.
    """
    spelled = Ragged.from_texts(listed)
    lengths = split_words(spelled, classify(spelled)).lengths
    single = tuple(word for word, length in zip(listed, lengths, strict=True) if length == 1)
    return single if 2 * len(single) >= len(listed) else ()


def thresholds_for(language: str) -> list[Thresholds]:
    """Return the thresholds for a code such as `ru`, `rus`, `ru-RU` or `rus_Cyrl`: a set for each of its scripts."""
    code, *subtags = language.lower().replace("_", "-").split("-")
    if code == _ALEMANNIC and not subtags:
        return []
    found = _by_code().get(code, [])
    script = next((subtag for subtag in subtags if len(subtag) == 4), None)
    if script in (None, "hans", "hant", "kore"):  # FineWeb-2 calls these Hani and Hang
        return found
    return [thresholds for thresholds in found if thresholds.language.lower().endswith(f"_{script}")]


def rows_by_thresholds(languages: pa.Array, texts: pa.Array) -> Iterator[tuple[np.ndarray, str, Thresholds | None]]:
    """Yield the rows that share a language and its thresholds, with both. The thresholds are None if it has none."""
    encoded = languages.dictionary_encode()
    indices = encoded.indices.to_numpy()
    for index, language in enumerate(encoded.dictionary.to_pylist()):
        rows, found = np.flatnonzero(indices == index), thresholds_for(language)
        if len(found) < 2:
            yield rows, language, found[0] if found else None
            continue
        cyrillic = _is_cyrillic(texts.take(rows))  # Serbian and Uzbek, whose other script is Latin
        for thresholds in found:
            if len(in_script := rows[cyrillic == thresholds.language.endswith("_Cyrl")]):
                yield in_script, language, thresholds


def _is_cyrillic(texts: pa.Array) -> np.ndarray:
    starts = pc.utf8_slice_codeunits(texts, 0, _SCRIPT_SAMPLE_CHARS)
    cyrillic, latin = (pc.count_substring_regex(starts, kind).to_numpy() for kind in ("[\u0400-\u04ff]", "[A-Za-z]"))
    return 2 * cyrillic > latin  # Cyrillic text quotes Latin names and code far more often than the reverse
