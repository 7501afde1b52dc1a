"""`Trainer` and `SFTTrainer` take a release as it is, and compute the loss of its documents alone."""

import itertools

import pytest
import torch
from datasets import load_dataset
from transformers import (
    AutoModelForCausalLM,
    DataCollatorForSeq2Seq,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
)
from trl import SFTConfig, SFTTrainer

from corpus_assets.loader import TokenLoader
from corpus_assets.loader.torch import TokenDataset
from corpus_assets_tests.support.chats import megatron_masks, turns
from corpus_assets_tests.support.models import SMOLLM2, published
from corpus_assets_tests.support.project import Project

LENGTH = 96
CHATS = [
    turns("What is the capital of France?", "The capital of France is Paris.", "And of Italy?", "It is Rome."),
    turns("Name a fruit.", "An apple is a fruit."),
]
TEXTS = ["The river rises in the hills and flows north to the sea.", "Bread is made from flour, water and yeast."]
pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory'")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    published(SMOLLM2)
    project = Project(tmp_path_factory.mktemp("trainers"), SMOLLM2)
    project.write("chats/a.jsonl", [{"text": chat} for chat in CHATS])
    project.write("web/a.jsonl", TEXTS)
    return project.build(
        sources=[
            {"name": "chats", "files": "chats/*", "chat": {"template": "tokenizer", "loss": "assistant"}},
            {"name": "web", "files": "web/*"},
        ],
        tokenizer={"load": SMOLLM2, "eos": "<|endoftext|>"},
        outputs=[
            {"format": "parquet", "labels": True, "pack": {"length": LENGTH, "method": "best-fit"}},
            {"format": "parquet", "labels": True, "path": "unpacked"},
            {"format": "megatron", "shards": 1},
        ],
    )


@pytest.fixture(scope="module")
def tokenizer(built):
    return PreTrainedTokenizerFast.from_pretrained(built.folder / "tokenizer")


@pytest.fixture
def model(tokenizer):
    """A small model with weights so large that attention across documents would change its loss."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes))


@torch.no_grad()
def loss_alone(model, documents):
    """Run the model on each (ids, mask) by itself, and return the mean loss of the tokens that are trained on."""
    losses = []
    for ids, mask in documents:
        logits = model(torch.tensor([ids])).logits[0, :-1]
        each = torch.nn.functional.cross_entropy(logits, torch.tensor(ids[1:]), reduction="none")
        losses.append(each[torch.tensor(mask[1:], dtype=torch.bool)])
    return torch.cat(losses).mean().item()


def settings(folder):
    """Take two steps, each on the whole data set."""
    return {
        "output_dir": folder,
        "max_steps": 2,
        "logging_steps": 1,
        "learning_rate": 0.01,
        "use_cpu": True,
        "save_strategy": "no",
    }


def assert_learns(trainer, first_loss):
    trainer.train()
    first, second = (entry["loss"] for entry in trainer.state.log_history[:2])
    assert first == pytest.approx(first_loss, abs=1e-3) and second < first


@pytest.mark.parametrize("config", [None, "unpacked"], ids=["packed", "unpacked"])
@pytest.mark.parametrize("kind", ["Trainer", "SFTTrainer"])
def test_a_trainer_steps_on_the_loss_of_the_documents_alone(built, model, tokenizer, tmp_path, kind, config):
    train = load_dataset(str(built.folder), config, cache_dir=tmp_path)["train"]
    wanted = loss_alone(model, megatron_masks(built).values())
    if kind == "SFTTrainer":
        arguments = SFTConfig(max_length=None, bf16=False, **settings(tmp_path))
        trainer = SFTTrainer(model, arguments, train_dataset=train, processing_class=tokenizer)
    else:
        collator = DataCollatorForSeq2Seq(tokenizer) if config else None  # unpacked rows need padding
        trainer = Trainer(model, TrainingArguments(**settings(tmp_path)), collator, train_dataset=train)
    assert_learns(trainer, wanted)


def test_smollm2s_loss_on_a_packed_row_is_that_of_its_documents_alone(built, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32).requires_grad_(False)
    masks = {tuple(ids): mask for ids, mask in megatron_masks(built).values()}
    rows = load_dataset(str(built.folder), cache_dir=tmp_path)["train"]
    row = max(rows, key=lambda row: len(row["document_lengths"]))
    tokens = iter(row["input_ids"])
    documents = [tuple(itertools.islice(tokens, length)) for length in row["document_lengths"]]
    assert len(documents) > 1 and list(tokens) and any(0 in masks[ids] for ids in documents)
    inputs = {name: torch.tensor([row[name]]) for name in ("input_ids", "labels", "position_ids")}
    wanted = loss_alone(model, [(ids, masks[ids]) for ids in documents])
    assert model(**inputs, use_cache=False).loss.item() == pytest.approx(wanted, abs=1e-4)
    del inputs["position_ids"]
    assert model(**inputs, use_cache=False).loss.item() != pytest.approx(wanted, abs=1e-2)


def test_the_token_dataset_serves_models_that_shift_labels_and_those_that_do_not(built, model, tmp_path):
    def loader():
        return TokenLoader(built.folder, 64)

    samples = [(ids.tolist(), mask.tolist()) for ids, mask in loader().with_masks()]
    labels = [[id if loss else -100 for id, loss in zip(*sample, strict=True)] for sample in samples]
    assert [sample["labels"].tolist() for sample in TokenDataset(loader())] == [row[1:] for row in labels]
    wanted = loss_alone(model, [(ids[:-1], mask[:-1]) for ids, mask in samples])
    dataset = TokenDataset(loader(), shift_labels=False)
    assert_learns(Trainer(model, TrainingArguments(**settings(tmp_path)), train_dataset=dataset), wanted)
