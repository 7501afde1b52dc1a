"""`keep_marks`: words with combining marks stay whole, and the fast encoder gives the ids of `tokenizers`."""

import random

import pytest

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_vocabulary
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets_tests.kernels.test_unicode import telling_tokenizer
from corpus_assets_tests.tokenizer.test_encoders import PARTS, differing

TAMIL = "தமிழ் ஒரு பழமையான மொழி"
# Letters and marks of several scripts, joiners, a keycap, a title-case letter, and a mark newer than `tokenizers`.
MARKED = [*TAMIL, *"हिन्दीน้ำที่كَتَبَשָׁלוֹם/", *"\u0301\u0345\u200c\u200d\ufe0f\u20e3\u01c5\u02b0\u1acf", "Ab", "AB"]


def marked_texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(rng.choice([MARKED, MARKED + PARTS]), k=rng.randint(1, 30))) for _ in range(count)]


def trained(**settings):
    sample = Ragged.from_texts(marked_texts(0, 500) + [TAMIL] * 100)
    return train_vocabulary(TokenizerSettings(train="bpe", vocab_size=700, **settings), lambda: [sample])


@pytest.mark.parametrize(("split_digits", "digits"), [(False, 2), (True, 4)])
def test_a_word_can_become_one_token_and_digits_are_split_as_asked(split_digits, digits):
    tokenizer = trained(keep_marks=True, split_digits=split_digits).tokenizer
    assert len(tokenizer.encode(TAMIL).ids) == 4 < len(trained(split_digits=split_digits).tokenizer.encode(TAMIL).ids)
    assert len(tokenizer.pre_tokenizer.pre_tokenize_str("1234")) == digits


@pytest.mark.parametrize("split_digits", [False, True])
def test_the_fast_encoder_gives_the_references_ids(split_digits):
    vocabulary, telling = trained(keep_marks=True, split_digits=split_digits), telling_tokenizer()
    telling.pre_tokenizer = vocabulary.tokenizer.pre_tokenizer
    for tried in (vocabulary, Vocabulary.of(telling, {})):
        encoder = Encoder(tried)
        assert differing(encoder.encode, tried.tokenizer, marked_texts(1, 3000)) == []
        assert encoder.engine == "gigatoken"


def test_it_is_for_a_new_bpe_only():
    with pytest.raises(ValueError, match="keep_marks does not apply with train: wordpiece"):
        TokenizerSettings(train="wordpiece", keep_marks=True)
