"""Word and line splitting go by these character classes, each of which is one bit."""

import re
import string
from functools import cache

import numpy as np

from corpus_assets.kernels import unicode
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, read_only

LETTER = 1 << 0
REAL = 1 << 1  # neither punctuation nor a control
TERMINAL = 1 << 2  # ends a sentence, in any script
UNSPACED = 1 << 3  # of a script that is written without spaces
UNPUNCTUATED = 1 << 4  # of a script that does not mark the end of a sentence
BREAK = 1 << 5  # ends a line, as in `str.splitlines`
SPACE = 1 << 6
LOWER = 1 << 7  # a letter without case is both
UPPER = 1 << 8
DIGIT = 1 << 9
OPENING = 1 << 10  # is split off the start of a word
CLOSING = 1 << 11  # is split off the end of a word
QUOTE = 1 << 12
SYMBOL = 1 << 13  # always a word of its own
TRAILING = 1 << 14  # a byte that continues a character, or the LF of CRLF

_QUOTES = "'\"`´‘’‚“”„«»,「」『』（）〔〕【】《》〈〉⟦⟧"
_MARKS = "…:;!?¿¡()[]{}<>_#*&—–·。？！，、；：～।،۔؛؟٪"
_TERMINAL_NAME = re.compile("(?<!INVERTED )(FULL STOP|QUESTION MARK|EXCLAMATION MARK)$|DANDA|^INTERROBANG|SIGN KHAN")
_THAI_AND_LAO = slice(0x0E00, 0x0F00)
# Thai to Myanmar, Khmer, kana and Han.
_UNSPACED = [(0x0E00, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000), (0xF900, 0xFB00), (0xFF66, 0xFFA0)]
_IDEOGRAPH_PLANES = slice(0x20000, 0x40000)


@cache
def class_table() -> np.ndarray:
    """Return a table of the class bits of every code point."""
    categories = np.array(list(map(unicode.category, map(chr, range(_IDEOGRAPH_PLANES.start)))))
    majors = categories.astype("U1")
    table = np.full(0x110000, REAL, np.uint16)
    named = table[: len(categories)]

    def points(characters: str) -> list[int]:
        return list(map(ord, characters))

    named[(majors == "P") | (categories == "Cc")] = 0
    named[points(string.punctuation)] = 0
    named[majors == "L"] |= LETTER
    named[np.isin(categories, ["Ll", "Lo", "Lm", "Mn", "Mc"])] |= LOWER
    named[np.isin(categories, ["Lu", "Lo", "Lt"])] |= UPPER
    named[categories == "Nd"] |= DIGIT
    named[categories == "So"] |= SYMBOL | OPENING | CLOSING
    named[categories == "Sc"] |= OPENING
    named[points("§%=+")] |= OPENING
    named[points(_MARKS + _QUOTES)] |= OPENING | CLOSING
    named[points(_QUOTES)] |= QUOTE
    marks = np.flatnonzero(categories == "Po").tolist()
    named[[point for point in marks if _TERMINAL_NAME.search(unicode.name(chr(point)))]] |= TERMINAL
    named[points("။།")] |= TERMINAL
    for first, end in _UNSPACED:
        named[first:end][np.isin(majors[first:end], ["L", "M"])] |= UNSPACED | LETTER
    named[_THAI_AND_LAO] |= UNPUNCTUATED
    table[_IDEOGRAPH_PLANES] |= UNSPACED | LETTER
    named[unicode.spaces()] = SPACE
    named[points("\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029")] |= BREAK
    return read_only(table)


@kernel
def _classify(values: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> np.ndarray:
    classes = np.empty(len(values), np.uint16)
    for row in range(len(offsets) - 1):
        text, text_classes = values[offsets[row] : offsets[row + 1]], classes[offsets[row] : offsets[row + 1]]
        unusual = False
        for at in range(len(text)):
            text_classes[at] = table[text[at]]
        for at in range(len(text)):
            unusual |= (text[at] >= 0x80) | (text[at] == 13)
        for at in range(len(text) if unusual else 0):
            if text[at] >= 0xC0:
                width = min(2 if text[at] < 0xE0 else 3 if text[at] < 0xF0 else 4, len(text) - at)
                point = np.int64(text[at]) & (0x7F >> width)
                for index in range(1, width):
                    point = point << 6 | text[at + index] & 0x3F
                for index in range(width):
                    text_classes[at + index] = table[np.minimum(point, 0x10FFFF)] | (TRAILING if index else 0)
            elif text[at] == 13 and at + 1 < len(text) and text[at + 1] == 10:
                text_classes[at + 1] |= TRAILING
    return classes


def classify(texts: Ragged) -> np.ndarray:
    """Return, for each byte of the texts, the class bits of the character that it belongs to."""
    return read_only(_classify(texts.values, texts.offsets, class_table()))
