"""Gives each character the class by which words are cut and recognized, and its form after a tokenizer's normalizer.

Outside ASCII, the tokenizer itself is asked about each character when it is first met. One that might act otherwise in
another context keeps a class that no plain word has, so that its words go to `tokenizers`.
"""

import string
from functools import cache

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.kernels import unicode
from corpus_assets.kernels.lexer import CODE_POINTS, wide_characters
from corpus_assets.kernels.ragged import Ragged, read_only
from corpus_assets.kernels.word_cache import ATTACHED, LETTER, UNKNOWN, spell_out

# WIDE is a character that is no whitespace, and NUMERIC one of those that may be a number. ALONE is always a pre-token.
DIGIT, SPACE, TAB, BREAK, APOSTROPHE, UNDERSCORE, MARK, WIDE, NUMERIC, ALONE = range(LETTER + 1, LETTER + 11)
_JUDGED = 0xFFFF  # the code points below this
_FORM_BYTES = 9  # a decomposed Hangul syllable
_INDIC_AND_THAI, _VIRAMA, _HANGUL_PARTS = range(0x0900, 0x0F00), 9, range(0x1160, 0x1200)
_STAND_INS = np.zeros(16, np.uint8)
_STAND_INS[[LETTER, MARK]] = list(b"a!")


@cache
def classes_by_first_byte() -> np.ndarray:
    """Return the class of each code point, as far as its first byte in UTF-8 tells it for any tokenizer."""
    by_byte = np.full(256, UNKNOWN, np.uint8)
    by_byte[0xC3:0xE1] = by_byte[0xE4:0xF5] = WIDE
    by_byte[[0xD9, 0xDB, 0xDF, 0xE0, 0xEA, 0xEF, 0xF0]] = NUMERIC
    kinds = [LETTER, DIGIT, MARK, SPACE, TAB, BREAK, APOSTROPHE, UNDERSCORE]
    members = [string.ascii_letters, string.digits, string.punctuation, " ", "\t", "\r\n", "'", "_"]
    for kind, characters in zip(kinds, members, strict=True):
        by_byte[list(characters.encode())] = kind
    points = np.arange(CODE_POINTS, dtype=np.uint32)
    firsts = [points[:0x80], 0xC0 | points[0x80:0x800] >> 6, 0xE0 | points[0x800:0x10000] >> 12]
    return read_only(by_byte[np.concatenate([*firsts, 0xF0 | points[0x10000:] >> 18])])


class CharacterClasses:
    """Holds what one tokenizer does with each character. Call `judge` on a text before `classes` is used on it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._pre_tokens, self._normalizes = tokenizer.pre_tokenizer.pre_tokenize_str, bool(tokenizer.normalizer)
        self._normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
        self.classes, self._is_judged = classes_by_first_byte().copy(), np.zeros(_JUDGED, bool)
        self._forms = np.zeros((_JUDGED + 1, _FORM_BYTES), np.uint8)
        self._forms[:0x80, 0] = np.arange(0x80)
        if self._normalize("A") == "a":
            self._forms[ord("A") : ord("Z") + 1, 0] = list(string.ascii_lowercase.encode())

    def judge(self, texts: Ragged) -> None:
        points = wide_characters(texts)
        points = points[points < _JUDGED]
        for point in points[~self._is_judged[points]].tolist():
            form = self._normalize(chr(point))
            if kind := self._class_of(chr(point), form):
                self.classes[point] = kind
                if kind != ALONE:
                    self._forms[point] = list(form.encode().ljust(_FORM_BYTES, b"\0"))
        self._is_judged[points] = True

    def spelled_out(self, words: Ragged) -> tuple[Ragged, Ragged]:
        """Return the words' shapes, with `a` for a wide letter and `!` for a wide mark, and the words as normalized."""
        tables = map(read_only, (self.classes, _STAND_INS, self._forms))
        shapes, shape_ends, normalized, ends = spell_out(words.values, words.offsets, *tables)
        return Ragged(shapes, shape_ends), Ragged(normalized, ends)

    def _class_of(self, character: str, form: str) -> int:
        def pre_tokens(text: str) -> int:
            return len(self._pre_tokens(self._normalize(text)))

        attaches = self._normalizes and unicode.category(character)[0] == "M"
        is_inert = _never_composes(character) if attaches else _starts_anew(character, self._normalizes) and form
        if not is_inert:
            return UNKNOWN
        if not attaches and pre_tokens(f"a{character * 2}a") == 4:
            return ALONE
        # Some normalizers replace doubled quotes and spaces.
        if len(form.encode()) > _FORM_BYTES or set(form) & set("`' \u2581"):
            return UNKNOWN
        if pre_tokens(f"a{character}a") == 1:
            return ATTACHED if attaches else LETTER
        return MARK if not attaches and pre_tokens(f"!{character}!") == 1 else UNKNOWN


def _starts_anew(character: str, normalizes: bool) -> bool:
    """Tell whether the character is printed, and no normalizer can join it to the one before it."""
    first = unicode.normalize("NFKD", character)[0] if normalizes else "a"
    joins = unicode.category(first)[0] == "M" or ord(first) in _HANGUL_PARTS
    return unicode.category(character)[0] in "LMNPS" and not joins


def _never_composes(mark: str) -> bool:
    """Tell whether the mark is a vowel sign or virama that normalization neither splits, joins nor moves."""
    is_whole = unicode.normalize("NFKD", mark) == mark and mark not in _second_parts()
    return ord(mark) in _INDIC_AND_THAI and is_whole and unicode.combining_class(mark) in (0, _VIRAMA)


@cache
def _second_parts() -> set[str]:
    return {part for point in _INDIC_AND_THAI for part in unicode.normalize("NFD", chr(point))[1:]}
