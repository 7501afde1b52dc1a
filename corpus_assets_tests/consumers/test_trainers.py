import json
import shlex
import shutil

import pytest
import torch
import yaml
from megatron.core.datasets import indexed_dataset
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.utils import get_blend_from_list
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from corpus_assets_tests.support.built import read_prefix


def test_megatron_and_nemo_read_documents_back_to_their_text(every_output):
    from nemo_automodel.components.datasets.llm.megatron import indexed_dataset as nemo

    built, inputs = every_output
    tokenizer = PreTrainedTokenizerFast.from_pretrained(built.folder / "tokenizer")
    rows = {row["uid"]: row for row in built.kept}
    for index in built.folder.glob("*/*.idx"):
        for reader in (indexed_dataset, nemo):
            dataset = reader.IndexedDataset(str(index.with_suffix("")))
            assert [dataset[number].tolist() for number in range(len(dataset))] == list(read_prefix(index).values())
            row = rows[next(iter(read_prefix(index)))]
            expected = inputs[row["file"], row["row"]]["text"] + tokenizer.eos_token
            assert row["truncated"] or tokenizer.decode(dataset[0].tolist()) == expected


@pytest.fixture(scope="module", autouse=True)
def one_rank():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.fixture
def moved(every_output, project):
    """A release away from where it was built, which must still verify once a trainer has used it."""
    yield shutil.copytree(every_output[0].folder, project.folder / "moved here")
    assert any((project.folder / "indexes").rglob("*.npy"))
    project.command("verify", "moved here")


def stream_of(folder, split):
    return {
        tuple(ids[at : at + 3])
        for index in folder.glob(f"{split}/*.idx")
        for ids in read_prefix(index).values()
        for at in range(len(ids))
    }


def megatron_datasets(project, release, sizes, *options):
    """What Megatron builds from the printed arguments for these numbers of samples, and what was warned of."""
    from megatron.core.tokenizers import MegatronTokenizer

    printed = project.command(
        "trainer-config", release, "--trainer", "megatron", "--seq-length", 128, "--cache", "indexes", *options
    )
    arguments = {flag: values for flag, *values in map(shlex.split, printed.stdout.splitlines())}
    kind, _, value = arguments["--tokenizer-type"]
    if kind == "NullTokenizer":
        tokenizer = MegatronTokenizer.from_pretrained(metadata_path={"library": "null"}, vocab_size=int(value))
    else:
        tokenizer = MegatronTokenizer.from_pretrained(value, {"library": "huggingface"})
    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=128,
        blend_per_split=[
            get_blend_from_list(arguments.get(f"--{split}-data-path")) for split in ("train", "valid", "test")
        ],
        path_to_cache=arguments["--data-cache-path"][0],
        tokenizer=tokenizer,
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=True,
    )
    return BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, config).build(), printed.stderr


@pytest.mark.parametrize("options", [[], ["--weighted"], ["--full-validation"]], ids=str)
def test_gpt_dataset_builds_from_the_printed_arguments(project, moved, options):
    # Megatron asks for all evaluations' samples at once: here 11 of 100 iterations, with batches of 8.
    weighted, full = "--weighted" in options, "--full-validation" in options
    sizes = [5000 if weighted else None, None if full else 8800, 800]
    (train, validation, test), warned = megatron_datasets(project, moved, sizes, *options)
    epoch = sum((file.stat().st_size // 2 - 1) // 128 for file in moved.glob("validation/*.bin"))
    assert len(validation) == epoch if full else len(validation) >= 8800 > epoch
    assert len(test) >= 800 and "EOD" not in warned
    assert all(len(dataset[len(dataset) - 1]["tokens"]) == 128 for dataset in (validation, test))
    shards = json.loads((moved / "train/manifest.json").read_text())["shards"]
    assert len(train) >= 5000 if weighted else len(train) == sum((shard["tokens"] - 1) // 128 for shard in shards)
    for dataset, split in [(train, "train"), (validation, "validation")]:
        known = stream_of(moved, split)
        starts = [tuple(dataset[number]["tokens"][:3].tolist()) for number in range(100)]
        assert all(start in known or 0 in start for start in starts)


@pytest.mark.parametrize("eos", [999, 1500, 0])
def test_megatron_sees_the_ends_of_token_documents_or_a_warning_says_that_it_will_not(project, eos):
    project.write("a/a.jsonl", [{"ids": list(range(start, start + 50))} for start in range(1, 950, 4)])
    built = project.source(token_ids="ids", eos_id=eos).build(tokenizer=None)
    (train, _, _), warned = megatron_datasets(project, built.folder, [None] * 3)
    sample = train[0]
    assert train.config.tokenizer.vocab_size > max(eos, 998) and eos in sample["tokens"]
    assert torch.equal(sample["loss_mask"] == 0, sample["tokens"] == eos) == (eos > 0)
    assert ("will not see their ends" in warned) == (eos == 0)


@pytest.mark.parametrize("section", ["dataset", "validation_dataset"])
def test_nemo_builds_from_the_printed_settings(project, moved, section):
    from nemo_automodel.components.datasets.llm.megatron_dataset import MegatronPretrainingConfig
    from nemo_automodel.components.datasets.loader import DatasetBuildSchedule, make_dataset_config

    printed = project.command("trainer-config", moved, "--trainer", "nemo", "--seq-length", 128, "--cache", "indexes")
    settings = yaml.safe_load(printed.stdout)[section]
    config = make_dataset_config(settings.pop("_target_"), settings)
    assert isinstance(config, MegatronPretrainingConfig)
    schedule = DatasetBuildSchedule(local_batch_size=2, global_batch_size=2, max_steps=50, val_check_interval=25)
    dataset = config.build(
        tokenizer=PreTrainedTokenizerFast.from_pretrained(moved / "tokenizer"), training_schedule=schedule
    )
    known, samples = (
        stream_of(moved, settings["splits_to_build"]),
        [dataset[number]["input_ids"].tolist() for number in range(50)],
    )
    assert all(len(ids) == 128 and (tuple(ids[:3]) in known or 0 in ids[:3]) for ids in samples)


def test_datatrove_reads_the_ds_files(every_output):
    from datatrove.utils.dataset import DatatroveFileDataset

    built = every_output[0]
    file = built.folder / "nanotron/validation/validation.ds"
    dataset = DatatroveFileDataset(str(file), seq_len=63, token_size=2, return_positions=True)
    expected = sum(built.parquet_rows("validation"), [])
    assert len(dataset) == len(expected) // 64
    for number in range(len(dataset)):
        sample = dataset[number]
        ids = sample["input_ids"].tolist()
        assert ids == expected[64 * number : 64 * number + 64]
        assert [position == 0 for position in sample["positions"].tolist()[1:]] == [id == 0 for id in ids[:-1]]


def test_the_tokenizer_that_nanotron_is_told_of_loads_where_the_warning_says(every_output, monkeypatch):
    built = every_output[0]
    name, _ = (built.folder / "nanotron/test/test.ds.metadata").read_text().splitlines()[0].split("|")
    assert any("only if it is started in the release's folder" in warning for warning in built.manifest["warnings"])
    monkeypatch.chdir(built.folder)
    assert AutoTokenizer.from_pretrained(name).vocab_size == built.manifest["tokenizer"]["vocab_size"]
