import json
import random

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_vocabulary
from corpus_assets_tests.support.models import BERT, GPT2, T5, published
from corpus_assets_tests.support.text import awkward, documents

pytestmark = pytest.mark.slow

CRAMMING = {"force_lowercase": True, "strip_accents": True, "force_english_keyboard": True}


def trained(**settings):
    rng = random.Random(0)
    sample = Ragged.from_texts(documents(60) + [awkward(rng) for _ in range(300)])
    return train_vocabulary(TokenizerSettings(vocab_size=600, **settings), lambda: [sample])


def assert_encodes_as_tokenizers_does(vocabulary, engine):
    rng, encoder = random.Random(1), Encoder(vocabulary)
    for _ in range(3):
        texts = [awkward(rng, 60) for _ in range(700)] + documents(5, 3) + ["a<|endoftext|>b <sep></s>[SEP]", "x" * 300]
        expected = [one.ids for one in vocabulary.tokenizer.encode_batch(texts, add_special_tokens=False)]
        assert encoder.encode(Ragged.from_texts(texts)).lists().to_pylist() == expected
    assert encoder.engine == engine


@pytest.mark.parametrize(
    ("settings", "engine"),
    [
        ({"train": "bpe", "reserved": 9}, "gigatoken"),
        ({"train": "bpe", "normalizer": CRAMMING}, "tokenizers"),
        ({"train": "wordpiece"}, "distinct words"),
        ({"train": "wordpiece", "normalizer": CRAMMING}, "distinct words"),
        ({"train": "wordpiece", "normalizer": CRAMMING | {"whitespace_escape": True}}, "tokenizers"),
    ],
)
def test_training_repeats_and_the_fast_encoder_gives_the_references_ids(settings, engine):
    vocabulary = trained(**settings)
    assert vocabulary == trained(**settings) and vocabulary.tokenizer.get_vocab_size() == 600
    assert_encodes_as_tokenizers_does(vocabulary, engine)


def test_wordpiece_training_repeats_on_words_that_start_like_its_prefix():
    rng = random.Random(0)
    sample = [Ragged.from_texts(["".join(rng.choices("###`> ", k=60)) for _ in range(150)])]
    settings = TokenizerSettings(train="wordpiece", vocab_size=300)
    assert len({train_vocabulary(settings, lambda: sample).definition for _ in range(8)}) == 1


def test_the_bpe_is_cl100k_style_with_its_reserved_ids_first():
    tokenizer = trained(train="bpe", reserved=9).tokenizer
    assert [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str("1234567")] == ["123", "456", "7"]
    assert tokenizer.token_to_id("<|endoftext|>") == 0 and sorted(tokenizer.get_added_tokens_decoder()) == list(
        range(9)
    )
    assert tokenizer.decode(tokenizer.encode("\x00 unseen ✈").ids) == "\x00 unseen ✈"


def test_the_rebuilt_merges_encode_as_the_trainer_itself_does():
    import rustbpe

    from corpus_assets.tokenizer.word_cuts import CL100K_PATTERN

    texts = documents(60) + ["aaaaaaa abababab   \n\n\n ===== " * 9]
    reference = rustbpe.Tokenizer()
    reference.train_from_iterator(iter(texts), 899, pattern=CL100K_PATTERN)
    ours = train_vocabulary(
        TokenizerSettings(train="bpe", vocab_size=900), lambda: [Ragged.from_texts(texts)]
    ).tokenizer
    assert all([id - 1 for id in ours.encode(text).ids] == reference.encode(text) for text in texts + documents(9, 4))


def test_the_normalizer_is_crammings():
    normalize = trained(train="wordpiece", normalizer=CRAMMING).tokenizer.normalizer.normalize_str
    assert normalize("Café  don’t x—y ``q'' a 中 b") == 'cafe dont xy "q" a  b'


def test_a_fast_encoder_that_goes_wrong_is_caught_and_replaced():
    encoder, texts = Encoder(trained(train="bpe")), Ragged.from_texts(documents(20))
    encoder._fast = lambda rows: Ragged(np.ones(len(rows), np.uint32), np.arange(len(rows) + 1))
    assert encoder.encode(texts).lists() == encoder.reference(texts).lists() and "disagreed" in encoder.engine


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
def test_tokenizers_from_the_hub(project, name):
    published(name)
    project.write("a/a.jsonl", ["Hello there", "spelled </s> [SEP] <|endoftext|> out"])
    built = project.build(tokenizer={"load": name})
    expected = Tokenizer.from_pretrained(name).encode("Hello there", add_special_tokens=False).ids
    assert built.ids[built.kept[0]["uid"]][:-1] == expected
    assert built.reasons() == ({1: "control_token"} if "t5" in name else {})  # T5 has no other way to spell "<"


@pytest.fixture
def wide_tokenizer(project):
    """Few entries but large ids, a BOS template, </s> as EOS, and saved truncation and padding."""
    tokenizer = Tokenizer(models.WordLevel({"<unk>": 0, "<s>": 1, "</s>": 2, "red": 3, "fox": 70_000}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=9)
    project.write("wide/tokenizer.json", tokenizer.to_str())
    project.write("a/a.jsonl", ["red fox hen red", "red </s> fox"])
    return {"load": "wide"}


def test_a_loaded_tokenizers_own_framing_is_ignored(project, wide_tokenizer):
    built = project.build(tokenizer=wide_tokenizer)
    assert list(built.ids.values()) == [[3, 70_000, 0, 3, 2]] and built.manifest["outputs"][0]["dtype"] == "int32"
    assert built.reasons() == {1: "control_token"}
    assert json.loads((built.folder / "tokenizer/tokenizer_config.json").read_text())["eos_token"] == "</s>"
    built = project.build(tokenizer=wide_tokenizer | {"bos": "<s>"})
    assert list(built.ids.values()) == [[1, 3, 70_000, 0, 3, 2]] and built.manifest["framing"] == {
        "before": [1],
        "after": [2],
    }


def test_a_dtype_that_is_too_small_is_refused_before_any_text_is_cleaned(project, wide_tokenizer):
    with pytest.raises(CorpusError, match=r"outputs\[0\].dtype: uint16 .* 70,000"):
        project.build(tokenizer=wide_tokenizer, outputs=[{"format": "flat", "dtype": "uint16"}])
    assert not (project.folder / "out/work/cache/text").exists()


@pytest.mark.parametrize(
    ("tokenizer", "message"),
    [
        ({"load": "wide", "eos": "<end>"}, "tokenizer.eos: '<end>' is not in the vocabulary"),
        ({"load": "missing.json"}, "no file or folder missing.json"),
        ({"load": "a/a.jsonl"}, "is not a tokenizer.json"),
        ({"train": "bpe", "vocab_size": 5000}, r"fills only \d+ of 5,000 entries; lower vocab_size"),
    ],
)
def test_tokenizer_mistakes(project, wide_tokenizer, tokenizer, message):
    with pytest.raises(CorpusError, match=message):
        project.build(tokenizer=tokenizer)


@pytest.mark.parametrize("settings", [{"train": "bpe"}, {"train": "wordpiece", "normalizer": CRAMMING, "cls": True}])
def test_transformers_loads_the_tokenizer_and_gives_our_ids(project, settings):
    from transformers import AutoTokenizer

    texts = [*documents(60), "Café <sep> <|endoftext|> <cls>"]
    project.write("a/a.jsonl", texts)
    built = project.build(tokenizer=settings | {"vocab_size": 400})
    loaded = AutoTokenizer.from_pretrained(built.folder / "tokenizer")
    start = [loaded.cls_token_id] if "cls" in settings else []
    expected = [[*start, *ids, loaded.eos_token_id] for ids in loaded(texts, add_special_tokens=False)["input_ids"]]
    assert [built.ids[row["uid"]] for row in built.kept] == expected and len(loaded) == 400
