"""The embeddings of `topics` and `semantic_dedup`: against model2vec and transformers, and on real text."""

import inspect
import json
import random
import statistics
import tarfile
import zipfile
from pydoc_data.topics import topics as manual

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from model2vec import StaticModel
from tokenizers import Tokenizer, processors

from corpus_assets.errors import CorpusError
from corpus_assets.steps.registry import parse_corpus_step
from corpus_assets.steps.support.embeddings.embedder import vectors_in
from corpus_assets_tests.support.embeddings import about, write_model
from corpus_assets_tests.support.steps import ENGLISH, GERMAN


def cosines(folder, texts, expected, **settings):
    embedder = parse_corpus_step({"topics": {"model": "."} | settings}).located_in(folder).featurizer()
    vectors = vectors_in(embedder.features(pa.array(texts, pa.large_string()))).astype(float)
    return (vectors * expected).sum(axis=1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_model2vec_model_gives_the_directions_of_its_own_encoder(tmp_path, is_quantized):
    write_model(tmp_path / "words")
    tokenizer, rng = Tokenizer.from_file(str(tmp_path / "words/tokenizer.json")), np.random.default_rng(0)
    size = tokenizer.get_vocab_size()
    shared = {"token_mapping": rng.integers(0, 100, size), "weights": rng.random(size, "f4")} if is_quantized else {}
    table = rng.normal(size=(100 if is_quantized else size, 32)).astype("f4")
    model = StaticModel(table, tokenizer, max_length=None, **shared)
    model.save_pretrained(tmp_path)
    texts = [f"{text} unheard {text[: text.rindex(' ', 0, 60)]}" for text in about(0, 5)]
    assert cosines(tmp_path, texts, model.encode(texts)) == pytest.approx(1, abs=3e-4)


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_model_gives_the_directions_of_the_transformer_that_was_exported(tmp_path, tokenizer_file):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=700, initializer_range=0.5, attn_implementation="eager", **sizes)
    model, tokenizer = transformers.BertModel(config).eval(), Tokenizer.from_file(str(tokenizer_file))
    tokenizer.post_processor = processors.TemplateProcessing("a $A b", special_tokens=[("a", 1), ("b", 2)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    class Outputs(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, input_ids):
            return self.model(input_ids=input_ids).last_hidden_state

    example, axes = (torch.ones(2, 5, dtype=torch.int64),), {"input_ids": {0: "batch", 1: "tokens"}}
    file = tmp_path / "model.onnx"
    torch.onnx.export(Outputs().eval(), example, file, input_names=["input_ids"], dynamic_axes=axes, dynamo=False)

    def outputs(ids):
        return model(input_ids=torch.tensor([[1, *ids, 2]])).last_hidden_state[0].detach().numpy()

    texts = ["Short.", ENGLISH, GERMAN]
    encoded = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    starts = np.array([outputs(ids[:62])[0] for ids in encoded])
    assert cosines(tmp_path, texts, starts, max_tokens=64, windows=1, pooling="first") == pytest.approx(1, abs=3e-4)
    ends = np.array([[outputs(window).mean(axis=0) for window in (ids[:62], ids[-62:])] for ids in encoded])
    ends = (ends / np.linalg.norm(ends, axis=2, keepdims=True)).sum(axis=1)
    assert cosines(tmp_path, texts, ends, max_tokens=64, windows=2) == pytest.approx(1, abs=3e-4)
    with pytest.raises(CorpusError, match="failed on 600 tokens.*lower max_tokens"):
        cosines(tmp_path, [ENGLISH * 20], None, max_tokens=600)


def test_the_default_model_removes_rewritten_copies_and_nothing_that_only_looks_alike(project):
    try:
        parse_corpus_step("topics").featurizer()
    except CorpusError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    rng = random.Random(0)
    prose = [manual[name] for name in ("assignment", "comparisons", "execmodel", "formatstrings", "import", "try")]
    code = [inspect.getsource(module) for module in (tarfile, zipfile, statistics, json.decoder, json.encoder)]
    alike = [prose[0] + text[: len(prose[0])] for text in prose[1:4]] + [
        prose[0][:1500] + text[-2000:] for text in code
    ]
    for first, last, spaces in [(0x430, 0x44F, 6), (0xE01, 0xE2E, 1), (0x4E00, 0x5000, 0), (0x30, 0x39, 4)]:
        letters = [*map(chr, range(first, last + 1)), *" " * spaces]
        alike += ["Copyright 2024 " + "".join(rng.choices(letters, k=5000)) for _ in range(2)]
    originals = prose + code + alike
    copies = [" ".join(rng.sample(words, len(words) * 97 // 100)).upper() for words in map(str.split, prose)]
    project.write("a/0.jsonl", originals + copies)
    built = project.build(corpus_steps=["semantic_dedup", {"topics": 2}])
    rows = {record["uid"]: record["row"] for record in built.kept}
    assert {record["row"] - len(originals): rows[record["kept_uid"]] for record in built.removed} == {
        number: number for number in range(len(prose))
    }
    topics = {rows[row["uid"]]: row["topic"] for row in built.table("columns")}
    assert {topics[row] for row in range(len(originals) - 8, len(originals) - 2)} == {"unknown"}
