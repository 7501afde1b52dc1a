import random

import numpy as np
import pytest

from corpus_assets.kernels.hashed_ngrams import BUCKET_BITS, buckets, sums
from corpus_assets.kernels.lexer import lex, token_spans
from corpus_assets.kernels.ragged import Ragged
from corpus_assets_tests.support.text import awkward, lexical_tokens


@pytest.mark.parametrize("seed", range(3))
def test_equal_ngrams_share_a_bucket_and_weights_sum_over_them(seed):
    rng = random.Random(seed)
    texts = [awkward(rng).replace("\u0301", "") for _ in range(60)]
    tokens = lex(Ragged.from_texts(texts), keep_marks=True)
    found, weights = buckets(tokens, 1000), np.random.default_rng(seed).integers(-32000, 32000, 1 << BUCKET_BITS)
    pairs = set()
    for row, words in enumerate(map(lexical_tokens, texts)):
        ngrams = [ngram for pair in zip([None, *words], words, strict=False) for ngram in (pair[1], pair)]
        pairs |= set(zip(ngrams, found[row].tolist(), strict=True))
    assert len(pairs) == len({ngram for ngram, _ in pairs}) <= len({bucket for _, bucket in pairs}) + 2
    totals, keys = sums(tokens, weights.astype(np.int16))
    assert totals.tolist() == [weights[found[row]].sum() for row in range(60)]
    assert keys.tolist() == [tokens[row].sum() for row in range(60)]


def test_a_long_text_gives_evenly_spaced_tokens():
    tokens = lex(Ragged.from_texts([" ".join(f"w{number}" for number in range(100))]))
    assert buckets(tokens, 10).values.tolist() == buckets(tokens, 100).values.reshape(-1, 2)[::10].ravel().tolist()


def test_marks_stay_in_their_words():
    text = "हिन्दी भाषा, 中文"
    assert [text[a:b] for a, b in zip(*token_spans(text, keep_marks=True), strict=True)] == [
        *text.replace(",", " ,").split()[:3],
        "中",
        "文",
    ]
    assert len(lex(Ragged.from_texts([text]), keep_marks=True).values) == 5


def test_the_buckets_of_stored_models_never_change():
    assert buckets(lex(Ragged.from_texts(["Good भाषा 文"]), keep_marks=True), 9).values.tolist() == [
        1046509,
        878205,
        165548,
        219802,
        279939,
        78967,
    ]
