import re
from pathlib import Path

import pytest
import yaml

from corpus_assets.defs.graph import graph_of
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe

ROOT = Path(__file__).parents[2]
BASE = "name: x\nsources:\n  - {name: a, files: a/*.jsonl}\ntokenizer: {train: bpe}\noutputs:\n  - {format: megatron}\n"


def load(tmp_path, content):
    (tmp_path / "r.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(tmp_path / "r.yaml")


@pytest.mark.parametrize("spelling", ["50e9", "5.0e+10", "50_000_000_000", "'50,000,000,000'", "50000000000"])
def test_counts_are_read_as_people_write_them(tmp_path, spelling):
    assert load(tmp_path, BASE + f"budget: {{tokens: {spelling}}}").budget.tokens == 50 * 10**9


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + BASE.encode(),
        BASE.replace("\n", "\r\n\r\n"),
        BASE.encode("utf-16"),
        "---\n" + BASE + "clean:\nsplit:\n",
    ],
)
def test_how_a_recipe_was_saved_makes_no_difference(tmp_path, saved):
    assert load(tmp_path, saved).settings() == load(tmp_path, BASE).settings()


@pytest.mark.parametrize("name", ["no", "2024", "010", "2024-01-01"])
def test_names_stay_as_typed(tmp_path, name):
    assert load(tmp_path, BASE.replace("name: a", f"name: {name}")).sources[0].name == name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BASE + "dedupe: {}", "dedupe: unknown key; did you mean dedup?"),
        (BASE + "dedup: {near: {treshold: 0.7}}", "dedup.near.treshold: unknown key; did you mean threshold?"),
        (BASE + "name: y", "line 7: 'name' is given twice"),
        (BASE + "budget: {tokens: 1.5}", "budget.tokens: '1.5' is not a whole number"),
        (BASE + "budget: {tokens: 1e999999999}", "is not a whole number"),
        (BASE + "budget: {tokens: 9, sample: [b]}", "no source is named 'b'"),
        (BASE + "budget: {tokens: 9, shares: {a: 0.5}}", "add up to 0.5"),
        (BASE + "dedup: {near: {threshold: 0.5, bands: 16}}", "set bands to 32"),
        (BASE + "split: {validation: 5, validation_small: 9}", "validation_small (9)"),
        (BASE + "  - {format: megatron}", "outputs[1]: its folder is already in use"),
        (BASE + "  - {format: flat, path: ../up}", "outputs[1].path"),
        (BASE + "  - {format: flat, shards: 4}", "shards does not apply to format flat"),
        (BASE.replace("name: a", "name: ../a"), "sources[0].name"),
        (BASE.replace("name: a", "name: <b>a</b>"), "sources[0].name"),
        (BASE.replace("a/*.jsonl", "*.jsonl"), "quote a value that starts with *"),
        (BASE.replace("tokenizer: {train: bpe}\n", ""), "source 'a' is text"),
        (BASE.replace("bpe", "bpe, vocab_size: 100"), "raise it to 257"),
        (BASE.encode() + b"# caf\xe9\n", "save the recipe as UTF-8"),
        ("", "a YAML mapping"),
        ("a: " + "[" * 5000 + "]" * 5000, "may nest 32 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "200,000 values"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_names_its_key_and_remedy(tmp_path, content, message):
    with pytest.raises(CorpusError, match=re.escape(message)):
        load(tmp_path, content)


def test_a_password_in_a_url_is_refused_without_being_repeated(tmp_path):
    with pytest.raises(CorpusError, match="may not hold a password") as caught:
        load(tmp_path, BASE.replace("a/*.jsonl", "'s3://me:hunter2@bucket/a.jsonl'"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "file", [*ROOT.glob("examples/recipes/*.yaml"), *ROOT.glob("corpus_assets/demo/recipes/*")], ids=lambda f: f.name
)
def test_shipped_recipes_load_and_their_settings_are_recipes_too(file):
    settings = load_recipe(file).settings()
    assert Recipe.model_validate(yaml.safe_load(yaml.safe_dump(settings))).settings() == settings


def test_a_skipped_step_has_no_asset(tmp_path):
    merge = load(tmp_path, "name: x\nsources: [{name: a, files: a, token_ids: ids}]\noutputs: [{format: parquet}]")
    names = ["raw_sources", "cleaned_text", "document_tokens", "token_binaries", "verification_report"]
    assert [step.name for step in graph_of(merge)] == names
