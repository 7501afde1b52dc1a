"""Keyboard mash is text that was typed by hitting a QWERTY keyboard at random."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, read_only

_KEYS = np.full(256, -1, np.int16)  # 100 * row + column, for letters of either case
for _row, _letters in enumerate([b"qwertyuiop", b"asdfghjkl", b"zxcvbnm"]):
    _KEYS[list(_letters)] = _KEYS[list(_letters.upper())] = 100 * _row + np.arange(len(_letters))
_VOWELS = np.isin(np.arange(256), list(b"aeiouyAEIOUY"))
_LEAST_LETTERS = 10
_LEAST_SHARE = 0.6


@kernel
def _mashed(values: np.ndarray, offsets: np.ndarray, keys: np.ndarray, is_vowel: np.ndarray) -> np.ndarray:
    verdicts = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(verdicts)):
        text = values[offsets[row] : offsets[row + 1]]
        solid = mashed = length = vowels = neighbours = home = run = longest_run = 0
        previous = -9
        for at in range(len(text) + 1):
            byte = text[at] if at < len(text) else np.uint8(32)
            solid += int(byte > 32)
            key = keys[byte]
            if key >= 0:
                length += 1
                vowels += is_vowel[byte]
                neighbours += abs(key - previous) <= 1
                home += 100 <= key < 200
                run = 0 if is_vowel[byte] else run + 1
                longest_run = max(longest_run, run)
                previous = key
            elif length:
                unspeakable = (length >= 4 and vowels == 0) or (longest_run >= 6 and 5 * vowels < length)
                sliding = length >= 4 and 5 * neighbours >= 4 * (length - 1)
                if unspeakable or sliding or (length >= 7 and 8 * home >= 7 * length):
                    mashed += length
                length = vowels = neighbours = home = run = longest_run = 0
                previous = -9
        verdicts[row] = mashed >= _LEAST_LETTERS and mashed >= _LEAST_SHARE * solid
    return verdicts


def is_mashed(texts: Ragged) -> np.ndarray:
    """Return a mask of the texts that are mostly keyboard mash.

    A mashed word has next to no vowels, slides along a row of keys, or stays on the home row.
    """
    return _mashed(texts.values, texts.offsets, read_only(_KEYS), read_only(_VOWELS))
