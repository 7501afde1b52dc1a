"""Names clusters of documents by the words that set each apart.

Only words of the model's own vocabulary are used. A release keeps the names for good, and so none can quote a rare word
of a document that is taken down later.
"""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged, offsets_from

_READ_CHARS = 20_000
_WORDS_PER_DOCUMENT = 128
_LISTED, _IN_NAME = 10, 3
_STEM = 5  # words that agree in this many letters count as one, such as "driver" and "drivers"
_PUNCTUATION = string.punctuation + "\u2018\u2019\u201c\u201d"


def frequent_words(texts: pa.Array, vocabulary: pa.Array) -> pa.Array:
    """Return the most frequent words of each text, as a list of positions in `vocabulary`."""
    split = pc.utf8_split_whitespace(pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, _READ_CHARS)))
    words = pc.index_in(pc.utf8_trim(split.flatten(), _PUNCTUATION), vocabulary).fill_null(-1).to_numpy()
    rows = pc.list_parent_indices(split).to_numpy()
    pairs, counts = np.unique((rows * len(vocabulary) + words)[words >= 0], return_counts=True)
    rows, words = np.divmod(pairs, max(len(vocabulary), 1))
    offsets = offsets_from(np.bincount(rows, minlength=len(texts)))
    by_count = words[np.lexsort((-counts, rows))].astype(np.int32)
    return Ragged.from_ranges(by_count, offsets[:-1], np.minimum(np.diff(offsets), _WORDS_PER_DOCUMENT)).lists()


def telling_words(words: pa.Array, clusters: np.ndarray, count: int, vocabulary: pa.Array) -> list[list[str]]:
    """Return each cluster's most telling words, from its documents' `frequent_words`.

    A word scores by its weight in the cluster, times how much rarer it is among all documents.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    is_telling = ~np.asarray(pc.is_in(vocabulary, pa.array(list(ENGLISH_STOP_WORDS), vocabulary.type)))
    ids, rows = words.flatten().to_numpy(), pc.list_parent_indices(words).to_numpy()
    places = np.arange(len(ids)) - np.searchsorted(rows, rows)
    weights = 1 / np.sqrt(places + 1)  # a document's more frequent words count more
    everywhere = np.bincount(ids, minlength=len(vocabulary))
    word_clusters, listed = clusters[rows], []
    for cluster in range(count):
        inside, size = word_clusters == cluster, np.count_nonzero(clusters == cluster)
        having = np.bincount(ids[inside], minlength=len(vocabulary))
        elsewhere = (everywhere - having + 1) / (len(words) - size + 2)
        contrast = np.log((having + 0.5) / (size + 1) / elsewhere)
        scores = np.bincount(ids[inside], weights[inside], len(vocabulary)) * contrast * -np.log(elsewhere)
        usable = np.flatnonzero(is_telling & (having > 0))
        best = usable[np.argsort(-scores[usable].round(6), kind="stable")[: 3 * _LISTED]]
        by_stem: dict[str, str] = {}
        for word in vocabulary.take(best).to_pylist():
            by_stem.setdefault(word.removesuffix("s")[:_STEM], word)
        listed.append(list(by_stem.values())[:_LISTED])
    return listed


def distinct_names(listed: list[list[str]], taken: str) -> list[str]:
    """Join each cluster's first words into a name. One that an earlier cluster has, or is `taken`, gets a number."""
    names = [taken]
    for words in listed:
        stem = "_".join(words[:_IN_NAME]) or "topic"
        numbered = (f"{stem}_{number}" for number in range(2, len(listed) + 3))
        names.append(stem if stem not in names else next(name for name in numbered if name not in names))
    return names[1:]
