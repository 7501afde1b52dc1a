"""The steps that run a model, each against that model's own library."""

import math
import random

import fasttext
import pytest
import sentencepiece
import spacy
import torch
import transformers

from corpus_assets.errors import CorpusError, TransientError
from corpus_assets_tests.support.steps import ENGLISH, GERMAN, applied, manual_sections

AWKWARD = [" ", "\n", "\0", "a" * 200_000, "a b " * 50_000]
TEXTS = [ENGLISH, "Short.", GERMAN, "Brief.", ENGLISH * 20]
BIGRAMS = {("<s>", "the"): -0.2, ("the", "river"): -0.3, ("river", "</s>"): -0.4}
UNIGRAMS = {"<unk>": (-3, 0), "<s>": (-99, -0.5), "</s>": (-1, 0), "the": (-0.7, -0.25), "river": (-1.5, -0.125)}


def test_classify_scores_as_the_fasttext_that_trained_the_model(tmp_path):
    lines = [
        f"__label__{label} {line}" for label, text in [("hq", ENGLISH), ("lq", GERMAN)] for line in text.split("\n")
    ]
    (tmp_path / "train.txt").write_text("\n".join(lines * 50))
    # With fewer threads, fastText leaves a part of its weights uninitialized.
    model = fasttext.train_supervised(str(tmp_path / "train.txt"), dim=10, thread=11, verbose=0)
    model.save_model(str(tmp_path / "edu.bin"))
    step = {"classify": {"model": "edu.bin", "label": "__label__hq", "column": "quality"}}
    scores = applied(step, TEXTS + AWKWARD, tmp_path)["quality"]
    answers = zip(*model.predict([text.replace("\n", " ") for text in TEXTS], k=-1), strict=True)
    expected = [dict(zip(*answer, strict=True))["__label__hq"] for answer in answers]
    assert scores[: len(TEXTS)] == pytest.approx(expected, abs=1e-4) and scores[0] > 0.5 > scores[2]
    (tmp_path / "edu.bin").write_bytes((tmp_path / "edu.bin").read_bytes()[:-9])
    with pytest.raises(CorpusError, match="it is cut short"):
        applied(step, TEXTS, tmp_path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("labels", "label"), [(["low", "middle", "high"], "high"), (["LABEL_0"], None)])
def test_classify_scores_as_the_transformer_that_was_exported(tmp_path, tokenizer_file, labels, label):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(
        vocab_size=700, id2label=dict(enumerate(labels)), initializer_range=0.5, attn_implementation="eager", **sizes
    )
    model = transformers.BertForSequenceClassification(config).eval()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file))
    tokenizer.save_pretrained(tmp_path)
    config.save_pretrained(tmp_path)
    names, example = ["input_ids", "attention_mask"], torch.ones(2, 5, dtype=torch.int64)
    axes = {name: {0: "batch", 1: "tokens"} for name in names}
    torch.onnx.export(
        model, (example, example), tmp_path / "model.onnx", input_names=names, dynamic_axes=axes, dynamo=False
    )

    logits = [
        model(**tokenizer(text, truncation=True, max_length=512, return_tensors="pt")).logits[0] for text in TEXTS
    ]
    expected = [(own.softmax(0)[2] if label else own[0]).item() for own in logits]
    scores = applied({"classify": {"model": ".", "label": label}}, TEXTS + AWKWARD, tmp_path)["score"]
    assert scores[: len(TEXTS)] == pytest.approx(expected, abs=1e-4) and max(expected) - min(expected) > 0.01
    with pytest.raises(CorpusError, match="lower max_tokens"):
        applied({"classify": {"model": ".", "label": label, "max_tokens": 600}}, TEXTS, tmp_path)
    with pytest.raises(CorpusError, match="has no label 'best'"):
        applied({"classify": {"model": ".", "label": "best"}}, TEXTS, tmp_path)


def test_classify_fetches_from_the_hub_and_refuses_an_embedding_model():
    with pytest.raises(CorpusError) as raised:
        applied({"classify": "Xenova/all-MiniLM-L6-v2"}, TEXTS)
    if isinstance(raised.value, TransientError):
        pytest.skip("the Hub cannot be reached")
    assert "gives values for each token" in str(raised.value)


@pytest.fixture
def arpa(tmp_path):
    lines = ["\\data\\", f"ngram 1={len(UNIGRAMS)}", f"ngram 2={len(BIGRAMS)}", "", "\\1-grams:"]
    lines += [f"{own}\t{word}\t{backoff}" for word, (own, backoff) in UNIGRAMS.items()] + ["", "\\2-grams:"]
    lines += [f"{own}\t{' '.join(pair)}" for pair, own in BIGRAMS.items()] + ["", "\\end\\", ""]
    (tmp_path / "model.arpa").write_text("\n".join(lines))
    return str(tmp_path / "model.arpa")


def perplexity(sentences):
    logs = []
    for words in filter(None, sentences):
        known = ["<s>", *(word if word in UNIGRAMS else "<unk>" for word in words), "</s>"]
        logs += [BIGRAMS.get((a, b), UNIGRAMS[a][1] + UNIGRAMS[b][0]) for a, b in zip(known, known[1:], strict=False)]
    return 10 ** (-math.fsum(logs) / len(logs)) if logs else None


def test_perplexity_is_that_of_backing_off_by_hand(arpa):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(["the", "river", "The", "other", "\n"], k=count)) for count in range(40)]
    texts += [" ", "the river " * 50_000]
    found = applied({"perplexity": {"model": arpa, "lowercase": True}}, texts)["perplexity"]
    for text, value in zip(texts, found, strict=True):
        expected = perplexity(map(str.split, text.lower().split("\n")))
        assert value == (expected and pytest.approx(expected, rel=1e-5))


def test_perplexity_can_count_sentencepiece_pieces(arpa, tmp_path):
    lines = "\n".join(manual_sections()[:20]).split("\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=tmp_path / "pieces", vocab_size=300, minloglevel=2
    )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "pieces.model"))
    step = {"perplexity": {"model": arpa, "sentencepiece": "pieces.model"}}
    expected = perplexity(pieces.encode(ENGLISH.split("\n"), out_type=str))
    assert applied(step, [ENGLISH, *AWKWARD], tmp_path)["perplexity"][0] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(CorpusError, match="perplexity.model: .* cannot be loaded"):
        applied({"perplexity": "pieces.model"}, [ENGLISH], tmp_path)


@pytest.mark.skipif(not spacy.util.is_package("en_core_web_sm"), reason="spaCy's en_core_web_sm is not installed")
def test_entities_become_their_labels_as_spacy_finds_them():
    texts = ["Angela Merkel flew to Paris on Monday.\n\nShe met  Microsoft there.", ENGLISH, *manual_sections()[:5]]
    expected = []
    for document in spacy.load("en_core_web_sm").pipe(texts):
        expected.append(document.text)
        for one in reversed(document.ents):
            expected[-1] = expected[-1][: one.start_char] + one.label_ + expected[-1][one.end_char :]
    result = applied("entities", texts)
    assert result["text"] == expected and result["_count_found"][0] == 4
    assert expected[0] == "PERSON flew to GPE on DATE.\n\nShe met  ORG there."

    sentence, others = "Angela Merkel flew to Paris. ", ["", " ", "a" * 25_000]
    people = applied({"entities": {"labels": "PERSON"}}, [sentence * 800, *others])["text"]
    assert people == ["PERSON flew to Paris. " * 800, *others]
    limited = applied({"entities": {"max_bytes": 30}}, [sentence, sentence * 2])
    assert limited["_removal"] == [None, "bytes 58 > 30"] and limited["text"][1] == sentence * 2
    with pytest.raises(CorpusError, match="has no label PER; it has"):
        applied({"entities": {"labels": "PER"}}, texts)


def test_entities_says_how_to_get_a_missing_model():
    with pytest.raises(CorpusError, match="python -m spacy download xx_absent"):
        applied({"entities": "xx_absent"}, TEXTS)
