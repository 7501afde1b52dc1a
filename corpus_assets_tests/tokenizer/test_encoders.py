"""The fast encoders give the ids of `tokenizers`, on real text and on awkward strings."""

import argparse
import inspect
import itertools
import json
import os
import pydoc_data.topics
import random
from functools import cache

import numpy as np
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from benchmarks.cases.encoding import trained_like
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer import words
from corpus_assets.tokenizer.character_classes import CharacterClasses
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tokenizer.word_cuts import word_cuts
from corpus_assets_tests.support.models import BERT, GPT2, ROBERTA, SMOLLM2, T5, XLMR, published
from corpus_assets_tests.support.text import AWKWARD

# Python's manual, and some of its code.
REAL = [*(text[:500] for text in pydoc_data.topics.topics.values()), inspect.getsource(argparse)[-20_000:]]
PARTS = [*AWKWARD, *"AsS \r=\\{~-\x04\x0b\u0338\u0600\u200d\u2581\u3000\ufb01\u044f\u00bd", "  ", "'ll", "'re", "\r\n"]
PARTS += ["the", "1234", "``", "##", "-----", "</s>", "<unk>", "[SEP]", "<|endoftext|>", "<tool_call>"]
SCRIPT_SAMPLES = int(os.environ.get("CORPUS_TEST_SCRIPTS", 2000))


def awkward_texts(count):
    rng = random.Random(0)
    return ["", "x" * 101, "ab" * 50, *("".join(rng.choices(PARTS, k=rng.randint(1, 25))) for _ in range(count))]


def texts_in_any_script(count):
    """Each mixes characters of a few blocks, with those that normalizers join, move or replace."""
    rng, starts = random.Random(1), [0x80, 0x300, 0x400, 0x600, 0x900, 0x980, 0xB80, 0xD80, 0xE00, 0x1100, 0x2000]
    starts += [0x2100, 0x2180, 0x3000, 0x3080, 0x3130, 0x4E00, 0xAC00, 0xFB00, 0xFF00, 0xFF80]
    touchy = "a !='`\n\u00aa\u0301\u0338\u0928\u093c\u094d\u093e\u0964\u09c7\u09be\u1161\u11a8\u3099\uff9e\uff0c\u4e2d"
    for _ in range(count):
        blocks = [rng.choice([*starts, rng.randrange(0, 0xD780, 0x80)]) for _ in range(rng.randint(1, 2))]
        drawn = [chr(rng.choice(blocks) + rng.randrange(0x80)) for _ in range(12)] + rng.sample(touchy, 5) + [" "]
        yield "".join(rng.choices(drawn, k=rng.randint(1, 14)))


def differing(encode, tokenizer, texts):
    found = encode(Ragged.from_texts(texts)).lists().to_pylist()
    expected = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [text for text, ids, own in zip(texts, found, expected, strict=True) if ids != own.ids]


def assert_same_ids(vocabulary, engine):
    encoder = Encoder(vocabulary)
    for texts in (awkward_texts(1200), REAL, list(texts_in_any_script(SCRIPT_SAMPLES))):
        assert differing(encoder.encode, vocabulary.tokenizer, texts) == []
    assert encoder.engine == engine  # so the reference did not take over


@pytest.mark.slow
@pytest.mark.parametrize("name", [GPT2, ROBERTA, SMOLLM2, BERT, T5, XLMR])
def test_published_tokenizers(name):
    assert_same_ids(published(name), "gigatoken" if name in (GPT2, ROBERTA) else "distinct words")


@pytest.mark.parametrize("model", ["llama3", "qwen2"])
def test_tokenizers_trained_with_other_models_patterns(model):
    tokenizer = trained_like(model, [*REAL, *awkward_texts(600), *texts_in_any_script(600)], 2000)
    assert_same_ids(Vocabulary.of(tokenizer, {}), "gigatoken")
    # gigatoken refuses a vocabulary that lacks a byte. An entry with no merge tells whether merges are ignored.
    definition = json.loads(tokenizer.to_str())
    entries = definition["model"]["vocab"]
    entries["\u0120argumentative"] = entries.pop("\u0102")
    vocabulary = Vocabulary.of(Tokenizer.from_str(json.dumps(definition)), {})
    assert_same_ids(vocabulary, "distinct words")
    assert differing(Encoder(vocabulary).encode, vocabulary.tokenizer, ["an argumentative \x02 " * 300, "a"]) == []


@pytest.mark.parametrize("flag", ["single_word", "lstrip", "rstrip"])
def test_an_added_tokens_flags_hold_in_texts_that_no_sample_checks(tokenizer_file, flag):
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.add_tokens([AddedToken("gate", **{flag: True})])
    encoder = Encoder(Vocabulary.of(tokenizer, {}))
    texts = ["a b", "x " * 3000 + "floodgates gate_1 gate, a \u00a0\n gate \u2003\t égate"]
    assert differing(encoder.encode, tokenizer, texts) == []
    assert encoder.engine == ("distinct words" if flag == "single_word" else "gigatoken")


def sentencepiece_like():
    tokenizer = Tokenizer(models.Unigram())
    spaces = [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "\u2581")]
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase(), *spaces])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    return tokenizer


def test_a_unigram_model_that_keeps_its_spaces():
    tokenizer = sentencepiece_like()
    trainer = trainers.UnigramTrainer(vocab_size=300, special_tokens=["<unk>"], unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator(REAL[:20], trainer)
    assert_same_ids(Vocabulary.of(tokenizer, {}), "distinct words")


@pytest.mark.parametrize("pre_tokenizer", [pre_tokenizers.Whitespace(), pre_tokenizers.BertPreTokenizer()])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [normalizers.NFC()],
        [normalizers.NFKC()],
        [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()],
    ],
    ids=["none", "NFC", "NFKC", "folded"],
)
def test_wordpiece_in_any_script(pre_tokenizer, steps):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.pre_tokenizer, tokenizer.normalizer = pre_tokenizer, normalizers.Sequence(steps) if steps else None
    trainer = trainers.WordPieceTrainer(vocab_size=1, special_tokens=["[UNK]"], show_progress=False)
    tokenizer.train_from_iterator(texts_in_any_script(SCRIPT_SAMPLES), trainer)
    assert_same_ids(Vocabulary.of(tokenizer, {}), "distinct words")


def byte_level(*first):
    return pre_tokenizers.Sequence([*first, pre_tokenizers.ByteLevel(add_prefix_space=False)])


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        byte_level(),
        byte_level(pre_tokenizers.Digits(individual_digits=True)),
        byte_level(pre_tokenizers.Digits()),
        "llama3",
        "qwen2",
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.Whitespace(),
    ],
    ids=["gpt2", "smollm2", "digit runs", "llama3", "qwen2", "bert", "whitespace"],
)
def test_no_cut_changes_the_pre_tokens_of_any_four_characters(pre_tokenizer):
    tokenizer = Tokenizer(models.BPE())
    named = isinstance(pre_tokenizer, str)
    tokenizer.pre_tokenizer = trained_like(pre_tokenizer, [], 300).pre_tokenizer if named else pre_tokenizer
    tokenizer.normalizer = normalizers.NFC()
    cuts = word_cuts(json.loads(tokenizer.to_str()), tokenizer)
    texts = list(map("".join, itertools.product("s1 \t\n'=\u044f\u0663\u00a0\u0338\uff0c\u093e", repeat=4)))
    found, edges = cuts.split(Ragged.from_texts(texts), CharacterClasses(tokenizer))
    found = found.strings().to_pylist()

    @cache
    def pre_tokens(text):
        return [own for own, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))]

    cut = [(text, found[a:b]) for text, a, b in zip(texts, edges, edges[1:], strict=False) if b - a > 1]
    assert len(cut) > len(texts) / 4
    assert [own for text, own in cut if pre_tokens(text) != sum(map(pre_tokens, own), [])] == []


@pytest.mark.slow
def test_a_full_cache_starts_over_even_within_a_text(tokenizer_file, monkeypatch):
    monkeypatch.setattr(words, "_MOST_WORDS", 64)
    monkeypatch.setattr(words, "_MOST_BYTES", 400)
    vocabulary = Vocabulary.of(Tokenizer.from_file(str(tokenizer_file)), {})
    encode = Encoder(vocabulary).by_distinct_words(json.loads(vocabulary.definition))
    assert differing(encode, vocabulary.tokenizer, [*REAL[:9], "", "a " + "long" * 200 + " b", *REAL[:3], ""]) == []
    assert np.array_equal(encode(Ragged.from_texts(["", ""])).offsets, [0, 0, 0])
