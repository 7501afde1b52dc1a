"""`corpus ablate` from end to end, on models of a few steps."""

import json
import math
import shutil

import dagster as dg
import pytest
import torch
import transformers
from click.testing import CliRunner
from tokenizers import Tokenizer

import corpus_assets
from corpus_assets.cli.main import corpus
from corpus_assets.commands.ablate import training
from corpus_assets.commands.ablate.ablation import run_ablation
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.chats import WITH_BLOCKS, save_chat_model, turns
from corpus_assets_tests.support.project import Messages, Project
from corpus_assets_tests.support.text import documents

SMALL = {"tokens": 640, "seeds": 1, "context_length": 32}


@pytest.fixture(scope="module")
def built(tmp_path_factory, tokenizer_file):
    """A project whose release has tokens and heldouts, and a release of text in capitals."""
    project = Project(tmp_path_factory.mktemp("ablate"), tokenizer_file)
    project.write("a/a.jsonl", [text.upper() for text in documents(150, 1)])
    capitals = project.build(name="capitals", output="capitals", tokenizer=None, outputs=[{"format": "documents"}])
    project = Project(project.folder, tokenizer_file)
    project.write("a/a.jsonl", documents(150))
    project.write("own.jsonl", documents(4, 2))
    return project, project.build(split={"validation": 1000}).folder, capitals.folder


@pytest.fixture
def model(tmp_path, tokenizer_file):
    """A GPT-2, which has dropout, with a chat template."""
    folder = save_chat_model(tmp_path / "model", Tokenizer.from_file(str(tokenizer_file)), WITH_BLOCKS)
    torch.manual_seed(0)
    shape = {"vocab_size": 704, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64, "initializer_range": 0.3}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape, bos_token_id=0, eos_token_id=0)).save_pretrained(
        folder
    )
    return folder


@pytest.fixture
def steps(monkeypatch):
    """Lists the training steps that are taken, and makes the estimate take none."""
    taken, step = [], training._step
    monkeypatch.setattr("corpus_assets.commands.ablate.estimate.seconds_per_step", lambda *_: 0.01)
    monkeypatch.setattr(training, "_step", lambda *arguments: taken.append(arguments[3]) or step(*arguments))
    return taken


def scores(releases, cache, observer=None, **settings):
    result = run_ablation(releases, Settings.of(cache=cache, **SMALL | settings), observer or Messages())
    return {name: found["bits_per_byte"] for name, found in result.as_json().items()}


def test_the_command_names_the_release_that_suits_the_text(built, tmp_path):
    project, plain, capitals = built
    options = ["--tokens=2560", "--seeds=3", "--context-length=32", f"--cache={tmp_path}"]
    arguments = ["ablate", str(capitals), str(plain), f"--eval=own={project.folder}/own.jsonl", *options]
    done = CliRunner().invoke(corpus, [*arguments, "--json"], catch_exceptions=False)
    ((name, found),) = json.loads(done.stdout).items()
    assert name == "own" and found["best"] == 1 and [len(set(seeds)) for seeds in found["bits_per_byte"]] == [3, 3]
    assert done.stderr.index("Training 6 of 6 runs") < done.stderr.index("Training steps: 120 of 120")
    done = CliRunner().invoke(corpus, [*arguments, f"--page={tmp_path}/page.html"], catch_exceptions=False)
    assert "All 6 runs are trained and scored" in done.stderr and "own: test is best" in done.stdout
    assert f"{found['mean'][0]:.4f}" in done.stdout and "test is best" in (tmp_path / "page.html").read_text()


def test_bits_per_byte_are_those_of_transformers(built, model, project, steps):
    text = documents(1, 3, (60, 60))[0] + " é中😀"
    evals = {"own": str(project.write("own.jsonl", [text]))}
    found = scores([built[2]], project.folder, model=model, evals=evals, learning_rate=1e-30)
    reference = transformers.AutoModelForCausalLM.from_pretrained(model)
    ids = torch.tensor([[0, *transformers.AutoTokenizer.from_pretrained(model)(text).input_ids]])
    windows = [ids[:, start : start + 33] for start in range(0, ids.shape[1] - 1, 32)]
    nll = sum(reference(window, labels=window).loss.item() * (window.shape[1] - 1) for window in windows)
    assert len(windows) > 2 and found["own"] == [[pytest.approx(nll / math.log(2) / len(text.encode()), rel=1e-5)]]


def test_no_run_is_trained_twice(built, tmp_path, steps):
    project, plain, capitals = built
    alone, evals = scores([plain], tmp_path), {"own": project.folder / "own.jsonl"}
    copied = shutil.copytree(plain, tmp_path / "copy")
    rescored = scores([copied], tmp_path, evals=evals)
    assert len(steps) == 5 and rescored["validation"] == alone["validation"]
    assert scores([capitals, plain], tmp_path, evals=evals, seeds=2)["own"][1][:1] == rescored["own"][0]
    assert len(steps) == 4 * 5
    assert scores([plain], tmp_path, learning_rate=0.01) != alone
    assert scores([plain], tmp_path / "empty", evals=evals) == rescored


def test_new_weights_in_the_models_folder_are_new_runs(built, model, tmp_path, steps):
    before, scratch = (scores([built[1]], tmp_path, model=model, from_scratch=flag) for flag in (False, True))
    transformers.GPT2LMHeadModel(transformers.AutoConfig.from_pretrained(model)).save_pretrained(model)
    assert scores([built[1]], tmp_path, model=model, from_scratch=True) == scratch and len(steps) == 10
    assert scores([built[1]], tmp_path, model=model) != before


def test_a_stopped_run_resumes_exactly(built, model, tmp_path, steps, monkeypatch):
    class Stopping(Messages):
        def progress(self, label, done, total):
            if done == 3:
                raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        scores([built[1]], tmp_path / "stopped", Stopping(), model=model)
    resumed = scores([built[1]], tmp_path / "stopped", model=model)
    assert len(steps) == 5 and resumed == scores([built[1]], tmp_path / "unbroken", model=model)


def test_loss_masks_apply_with_the_releases_own_tokenizer(model, project, steps):
    project.write("a/a.jsonl", [{"text": turns(text, "yes")} for text in documents(60, 4, (8, 12))])
    project.configure(tokenizer={"load": str(model)})
    masked = project.source(chat={"template": "tokenizer", "loss": "assistant"}).build().folder
    unmasked = project.source(chat={"template": "tokenizer"}).build(output="unmasked").folder
    evals = {"questions": str(project.write("own.jsonl", documents(4, 5)))}
    settings = {"evals": evals, "model": model, "tokens": 2560, "learning_rate": 0.03}
    (answers_only,), (everything,) = scores([masked, unmasked], project.folder, **settings)["questions"]
    assert everything < answers_only - 0.1
    scores([masked], project.folder, messages := Messages(), evals=evals)
    assert any("has loss masks, but the models learn all" in message for message in messages.heard)


def test_it_warns_of_a_set_in_train_and_of_a_release_that_is_too_small(project, steps):
    evals = {"seen": str(project.write("a/a.jsonl", documents(3)))}
    scores([project.build().folder], project.folder, messages := Messages(), evals=evals)
    warnings = "\n".join(messages.heard)
    assert "100.0% of the evaluation set seen is in the train split of test" in warnings
    assert "test is too small for --tokens" in warnings


def test_a_model_that_cannot_be_used_is_refused(built, model, tmp_path):
    with pytest.raises(CorpusError, match="--context-length: .* takes at most 64 tokens"):
        scores([built[1]], tmp_path, model=model, context_length=65)
    (model / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(CorpusError, match="--model: transformers cannot load"):
        scores([built[1]], tmp_path, model=model)
    shape = {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 8, "initializer_range": 0.3}
    transformers.BertConfig(vocab_size=704, **shape).save_pretrained(model)
    with pytest.raises(CorpusError, match="--model: .* looks at later tokens"):
        scores([built[1]], tmp_path, model=model, from_scratch=True)


def test_the_asset_compares_a_baseline_with_the_recipes_release(built, tmp_path, steps):
    project, plain, capitals = built
    evals = {"own": project.folder / "own.jsonl"}
    asset = corpus_assets.ablation_asset("test", baselines=[capitals], evals=evals, cache=tmp_path, **SMALL)
    own = dg.Definitions(assets=[asset], jobs=[dg.define_asset_job("ablate", [asset])])
    result = (
        dg.Definitions.merge(corpus_assets.corpus_definitions(project.file), own)
        .resolve_job_def("ablate")
        .execute_in_process()
    )
    assert asset.dependency_keys == {dg.AssetKey(["test", "verification_report"])}
    assert (
        result.output_for_node("ablation")["own"]["bits_per_byte"]
        == scores([capitals, plain], tmp_path, evals=evals)["own"]
    )
    assert len(result.asset_materializations_for_node("ablation")[0].metadata["scores"].records) == 2
