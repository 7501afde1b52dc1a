"""A loaded tokenizer leaves a release as it came, in the eyes of `transformers`."""

import json

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.tokenizer.pretrained import with_framing_tokens
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets_tests.support.models import BERT, ROBERTA, SMOLLM2, T5, published
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow
TEXTS = ["Héllo  World's 12345 .", " <|im_start|>a<|endoftext|> </s> [SEP] <mask> [MASK] <extra_id_3> b\n"]


def behaviour(name):
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(name)
    encoded = [dict(loaded(*texts)) for texts in ([TEXTS], TEXTS)]
    decoded = [loaded.batch_decode(encoded[0]["input_ids"], skip_special_tokens=skip) for skip in (True, False)]
    roles = loaded.special_tokens_map | {"eos_token": loaded.eos_token or loaded.sep_token}
    settings = [loaded.chat_template, loaded.model_max_length, loaded.padding_side, len(loaded)]
    return type(loaded), encoded, decoded, roles, set(loaded.all_special_ids), settings


@pytest.mark.parametrize("name", [ROBERTA, SMOLLM2, BERT, T5])
def test_a_published_tokenizer_behaves_as_it_did(name, tmp_path):
    with_framing_tokens(published(name), None, None).write(tmp_path / "stored")
    Vocabulary.read(tmp_path / "stored").write(tmp_path / "released")
    assert behaviour(tmp_path / "released") == behaviour(name)


@pytest.mark.parametrize("template", ["{{ messages[0].content }}é", {"default": "a", "tool_use": "b", "rag": "c"}])
def test_a_saved_tokenizer_keeps_its_templates_through_a_build_and_a_refresh(project, tokenizer_file, template):
    from transformers import PreTrainedTokenizerFast

    settings = {"chat_template": template, "padding_side": "left", "model_max_length": 77}
    saved = PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file), eos_token="<|endoftext|>", **settings)
    saved.save_pretrained(project.folder / "saved")
    project.write("saved/config.json", '{"of": "another program"}')
    project.write("a/a.jsonl", documents(3))
    first = project.build(tokenizer={"load": "saved"})
    project.write("a/b.jsonl", documents(3, 1))
    second = project.build()
    assert behaviour(second.folder / "tokenizer") == behaviour(project.folder / "saved")
    assert first.files("tokenizer/") == second.files("tokenizer/")


def test_code_that_a_release_lacks_is_not_named_and_damage_is(project, tokenizer_file):
    project.write("saved/tokenizer.json", tokenizer_file.read_bytes())
    project.write("saved/tokenizer_config.json", '{"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["a.Own"]}}')
    project.write("a/a.jsonl", documents(3))
    built = project.build(tokenizer={"load": "saved"})
    config = json.loads((built.folder / "tokenizer/tokenizer_config.json").read_text())
    assert config == {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>"}
    project.write("saved/tokenizer_config.json", "{")
    with pytest.raises(CorpusError, match="tokenizer_config.json in saved is damaged"):
        project.build()
