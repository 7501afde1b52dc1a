"""The steps that run a model, each against that model's own library."""

import json
import math
import random

import fasttext
import numpy as np
import onnx
import pytest
import sentencepiece
import spacy
import torch
import transformers
from huggingface_hub import constants
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError, TransientError
from corpus_assets.steps.registry import parse_step
from corpus_assets.steps.support.ccnet_text import ccnet_normalized
from corpus_assets.steps.support.onnx_weights import external_weights
from corpus_assets_tests.support.hub import Hub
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


def save_mean_model(folder, tokenizer_file, file="model.onnx", config=None, **storage):
    """Save a model whose one logit is the mean of its tokens' weights, and return its logits for `TEXTS`."""
    weights = np.random.default_rng(0).normal(size=(700, 1)).astype(np.float32)
    nodes = [
        helper.make_node("Gather", ["weights", "input_ids"], ["gathered"]),
        helper.make_node("ReduceMean", ["gathered"], ["logits"], axes=[1], keepdims=0),
    ]
    ids = helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["batch", "tokens"])
    logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", 1])
    graph = helper.make_graph(nodes, "mean", [ids], [logits], [numpy_helper.from_array(weights, "weights")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    (folder / file).parent.joinpath("parts").mkdir(parents=True)
    onnx.save(model, folder / file, save_as_external_data=bool(storage), **storage)
    (folder / "tokenizer.json").write_bytes(tokenizer_file.read_bytes())
    (folder / "config.json").write_text(json.dumps(config or {}))
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    return np.array([weights[tokenizer.encode(text).ids[:512]].mean() for text in TEXTS])


@pytest.mark.parametrize(
    ("problem", "label", "is_probability"),
    [
        (None, "toxic", True),
        ("single_label_classification", "toxic", True),
        ("multi_label_classification", None, True),
        (None, None, False),
        ("regression", "toxic", False),
    ],
)
def test_a_lone_logit_with_a_label_is_a_probability(tmp_path, tokenizer_file, problem, label, is_probability):
    logits = save_mean_model(tmp_path, tokenizer_file, config={"id2label": {"0": "toxic"}, "problem_type": problem})
    scores = applied({"classify": {"model": ".", "label": label}}, TEXTS, tmp_path)["score"]
    assert scores == pytest.approx(1 / (1 + np.exp(-logits)) if is_probability else logits, abs=1e-5)


@pytest.mark.parametrize("model", [".", "model.onnx"])
@pytest.mark.parametrize("location", ["model.onnx_data", "tensors.pb", "parts/0.bin"])
def test_external_weights_under_any_name_are_in_the_fingerprint(tmp_path, tokenizer_file, model, location):
    logits = save_mean_model(tmp_path, tokenizer_file, location=location)
    step = parse_step({"classify": model}).located_in(tmp_path)
    before = step.ingredients()
    assert applied({"classify": model}, TEXTS, tmp_path)["score"] == pytest.approx(logits, abs=1e-5)
    (-np.fromfile(tmp_path / location, np.float32)).tofile(tmp_path / "negated")
    (tmp_path / "negated").replace(tmp_path / location)
    assert step.ingredients() != before
    assert applied({"classify": model}, TEXTS, tmp_path)["score"] == pytest.approx(-logits, abs=1e-5)
    (tmp_path / location).unlink()
    with pytest.raises(CorpusError, match=f"has no {location}; add it"):
        step.ingredients()


def test_external_weights_are_found_wherever_a_tensor_can_lie(tmp_path):
    def stored_in(location):
        tensor = numpy_helper.from_array(np.zeros(4, np.float32), location)
        onnx.external_data_helper.set_external_data(tensor, location, offset=0)
        return tensor

    def constant(location):
        return helper.make_node("Constant", [], ["value"], value=stored_in(location), alpha=0.5)

    def locations(**parts):
        (tmp_path / "model.onnx").write_bytes(onnx.ModelProto(**parts).SerializeToString())
        return external_weights(tmp_path / "model.onnx")

    branch = helper.make_node("If", [], [], then_branch=onnx.GraphProto(initializer=[stored_in("branch")]))
    sparse = onnx.SparseTensorProto(values=stored_in("values"), indices=stored_in("./indices"))
    graph = onnx.GraphProto(node=[constant("node"), constant("node"), branch], sparse_initializer=[sparse])
    found = locations(graph=graph, functions=[onnx.FunctionProto(node=[constant("function")])])
    assert found == ["branch", "function", "indices", "node", "values"]
    with pytest.raises(ValueError, match="outside its folder"):
        locations(graph=onnx.GraphProto(initializer=[stored_in("../weights")]))


@pytest.mark.parametrize("kept_bytes", [0, 1, 1000])
def test_an_onnx_file_that_is_cut_short_is_named(tmp_path, tokenizer_file, kept_bytes):
    save_mean_model(tmp_path, tokenizer_file)
    (tmp_path / "model.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:kept_bytes])
    with pytest.raises(CorpusError, match="model.onnx cannot be loaded"):
        applied({"classify": "."}, TEXTS, tmp_path)


def test_external_weights_are_fetched_from_the_hub(tmp_path, tokenizer_file, monkeypatch):
    folder = tmp_path / "repository"
    logits = save_mean_model(folder, tokenizer_file, "onnx/model.onnx", location="parts/0.bin")
    with Hub() as hub:
        hub.commit({str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.*")})
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        try:
            scores = applied({"classify": "owner/mean"}, TEXTS, tmp_path)["score"]
        finally:
            hub.shutdown()
    assert scores == pytest.approx(logits, abs=1e-5)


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


@pytest.mark.parametrize(
    ("text", "normalized"),
    [
        (" The Rivière rose 12.5 m\n", "the riviere rose 00.0 m"),
        ("«Oui»—dit-il… “It’s”", '"oui" - dit-il... "it\'s"'),
        ("第１名（٣％），好。", "第0名(0%),好."),
        ("one\ntwo\t\0three\x85four", "onetwothreefour"),
        ("Ёж 강 ½", "еж \u1100\u1161\u11bc ½"),
    ],
)
def test_ccnets_normalization(text, normalized):
    assert ccnet_normalized(text) == normalized


def test_perplexity_can_normalize_as_ccnet_does(arpa):
    texts = ["THÉ River", "The \nriver", "\0"]
    found = applied({"perplexity": {"model": arpa, "normalize": "ccnet"}}, texts)["perplexity"]
    assert found == [pytest.approx(perplexity([["the", "river"]]))] * 2 + [None]
    assert applied({"perplexity": arpa}, texts)["perplexity"][0] == pytest.approx(perplexity([["THÉ", "River"]]))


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


def test_cuda_without_its_provider_is_refused(tmp_path, tokenizer_file):
    save_mean_model(tmp_path, tokenizer_file)
    with pytest.raises(CorpusError, match="no CUDA provider; install onnxruntime-gpu"):
        applied({"classify": {"model": ".", "device": "cuda"}}, TEXTS, tmp_path)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_never_falls_back_to_the_cpu(tmp_path, tokenizer_file, monkeypatch):
    """A GPU build on a machine without a GPU lists the provider, and then makes a session without it."""
    save_mean_model(tmp_path, tokenizer_file)
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(CorpusError, match="cannot use a GPU on this machine"):
        applied({"classify": {"model": ".", "device": "cuda"}}, TEXTS, tmp_path)
