"""Turns a `repeat` that is a number into a whole number of copies for each of its train documents."""

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import where
from corpus_assets.kernels.sorting import shuffled
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import stable_number

MAX_COPIES = 2**31 - 1  # of all documents together, since positions in an output are int32


def count_copies(
    recipe: Recipe, uids: np.ndarray, sources: np.ndarray, lengths: np.ndarray, train: np.ndarray, copies: np.ndarray
) -> None:
    """Set the `copies` of the documents in the mask `train` whose source's `repeat` is a number.

    A `repeat` below 1 gives some documents 0 copies. The
    fractional part of `repeat` gives one more copy to documents in seeded order, until they hold that fraction of the
    source's tokens.
    """
    seed = stable_number(recipe.seed, "repeat")
    for code, source in enumerate(recipe.sources):
        if source.repeat == 1 or isinstance(source.repeat, str):
            continue
        documents = where(train & (sources == code))
        whole, fraction = divmod(source.repeat, 1)
        copies[documents] = whole
        if fraction and len(documents):
            documents = shuffled(documents, uids, seed)
            ends = np.cumsum(lengths[documents], dtype=np.int64)
            copies[documents[ends - lengths[documents] / 2 <= fraction * ends[-1]]] += 1


def require_few_enough(copies: np.ndarray) -> None:
    """Raise `CorpusError` if the copies of all documents together exceed `MAX_COPIES`."""
    if (total := int(copies.sum(dtype=np.int64))) > MAX_COPIES:
        raise CorpusError(
            f"repeat: with their copies there are {total:,} documents, and the limit is {MAX_COPIES:,}; lower repeat"
        )
