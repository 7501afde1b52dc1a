"""Counts the hyphens at which our splitter cuts a word, for the languages whose own splitters keep it whole."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.characters import LETTER, classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import STARTS_LINE, split_words


def joining_hyphens(texts: pa.Array, words: Ragged) -> np.ndarray:
    """Estimate how many of each text's `words` are a hyphen that joins two words of letters.

    The words do not tell such a hyphen from a dash between spaces, and the text does not tell it from one in a URL,
    which is not cut. So this is the lesser of the two counts.
    """
    spelled = Ragged.from_texts(["a-b"])
    hyphen, values = split_words(spelled, classify(spelled)).values[1], words.values
    places = np.flatnonzero(values[1:-1] == hyphen) + 1
    after_letters = values[places - 1] & np.uint64(LETTER) != 0
    before_letters = values[places + 1] & np.uint64(LETTER | STARTS_LINE) == LETTER
    among_words = np.diff(np.searchsorted(places[after_letters & before_letters], words.offsets))
    return np.minimum(among_words, pc.count_substring_regex(texts, r"-[^\s0-9[:punct:]]").to_numpy())
