"""A document's loss mask reaches every output and the loader, outlives a refresh, and is verified."""

import itertools
import shutil
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer

from corpus_assets.cli.trainer_config import trainer_config
from corpus_assets.errors import CorpusError
from corpus_assets.loader import TokenLoader, heldout_windows
from corpus_assets.stages.verify.checks import OPTIONAL_CHECKS
from corpus_assets_tests.support.chats import (
    MASKED,
    WITHOUT_BLOCKS,
    chat_records,
    megatron_masks,
    parquet_records,
    save_chat_model,
)
from corpus_assets_tests.support.damage import damaged, described, problems, raw, rows
from corpus_assets_tests.support.project import TINY, Project
from corpus_assets_tests.support.text import documents

LENGTH = 160
PLAINLY = {"length": LENGTH, "order": "fragment-curriculum"}
CHATS = {"name": "chats", "files": "chats/*", "chat": MASKED}
WEB = {"name": "web", "files": "web/*"}
OUTPUTS = [
    {"format": "megatron", "shards": 2},
    {"format": "parquet", "path": "whole", "labels": True},
    {"format": "parquet", "path": "plain", "labels": True, "pack": PLAINLY, "rows_per_shard": 50},
    {"format": "parquet", "path": "fitted", "labels": True, "pack": {"length": LENGTH, "method": "best-fit"}},
]
SPLIT = {"validation": 2500, "test": 0}


def prepared(folder, tokenizer_file, words=(2, 12)):
    project = Project(
        folder, save_chat_model(folder / "model", Tokenizer.from_file(str(tokenizer_file)), WITHOUT_BLOCKS)
    )
    records = chat_records(72, words=words)
    for number in range(12):  # a budget cuts one document in each file
        project.write(f"chats/{number}.jsonl", records[number::12])
    project.write("web/a.jsonl", documents(12, words=(words[0] * 3, words[1] * 3)))
    project.configure(sources=[CHATS, WEB], outputs=OUTPUTS[:1])
    return project


@pytest.fixture
def chats(tmp_path, tokenizer_file):
    return prepared(tmp_path, tokenizer_file)


@pytest.fixture(scope="module")
def built(tmp_path_factory, tokenizer_file):
    project = prepared(tmp_path_factory.mktemp("masks"), tokenizer_file)
    sources, budget = [CHATS | {"repeat": 1.5}, WEB], {"tokens": 16_000, "sample": ["chats"]}
    return project.build(
        sizes=TINY, sources=sources, budget=budget, split=SPLIT, outputs=[*OUTPUTS, {"format": "flat"}]
    )


def reference_mask(built, row, ids):
    """Read a document's mask off its ids: from after each header of the assistant, through the next end marker."""
    if built.manifest["counts"]["sources"][row["source"]]["name"] == "web":
        return [1] * len(ids)
    header = [built.tokenizer.token_to_id("<|start|>"), *built.tokenizer.encode("assistant\n").ids]
    mask, inside = [], False
    for at, id in enumerate(ids[:-1]):
        inside = inside or ids[max(at - len(header), 0) : at] == header
        mask.append(int(inside))
        inside = inside and id != built.tokenizer.token_to_id("<|end|>")
    return [*mask, 0]


def assert_masks_are_right(built):
    found = megatron_masks(built)
    assert [found[row["uid"]][1] for row in built.kept] == [
        reference_mask(built, row, built.ids[row["uid"]]) for row in built.kept
    ]
    return found


def test_megatrons_masks_survive_the_budget_repeats_and_shuffling(built):
    found = assert_masks_are_right(built)
    assert any(row["truncated"] and found[row["uid"]][1][-2] for row in built.kept)  # cut inside an answer
    assert {row["copies"] for row in built.kept} == {1, 2}
    counts = Counter()
    for row in built.kept:
        counts[("train", "validation")[row["split"]]] += row["copies"] * sum(found[row["uid"]][1])
    assert built.manifest["loss_tokens"] == {"test": 0, **counts}
    assert f"{counts['train']:,} of the train tokens" in (built.folder / "README.md").read_text()


def test_long_documents_are_gathered_with_their_masks(tmp_path, tokenizer_file):
    built = prepared(tmp_path, tokenizer_file, (40, 60)).build()
    assert_masks_are_right(built)


def tokens_in_order(built, folder, split):
    """Return each token of a Parquet output's documents as (id, loss, document), in their order before packing."""
    found, uids = megatron_masks(built), np.load(built.folder / f"provenance/order/{folder}/{split}.ids.npy").tolist()
    return [[(id, loss, number) for id, loss in zip(*found[uid], strict=True)] for number, uid in enumerate(uids)]


def reference_row(sequences, padding=0):
    """Build the columns of a row that holds these sequences of tokens, and then padding."""
    sequences = [*sequences, [(0, 0, None)] * padding] if padding else sequences
    tokens = [(id, loss, position) for sequence in sequences for position, (id, loss, _) in enumerate(sequence)]
    return {
        "input_ids": [id for id, _, _ in tokens],
        "loss_mask": [loss for _, loss, _ in tokens],
        "labels": [id if loss and position else -100 for id, loss, position in tokens],
        "position_ids": [position for _, _, position in tokens],
        "seq_lengths": list(map(len, sequences)),
    }


@pytest.mark.parametrize("split", ["train", "validation"])
def test_unpacked_rows(built, split):
    wanted = [reference_row([document]) for document in tokens_in_order(built, "whole", split)]
    names = ["input_ids", "loss_mask", "labels"]
    assert parquet_records(built, "whole", split) == [{name: row[name] for name in names} for row in wanted]


@pytest.mark.parametrize("split", ["train", "validation"])
def test_plainly_packed_rows(built, split):
    stream = list(itertools.chain(*tokens_in_order(built, "plain", split)))
    cut = [stream[at : at + LENGTH] for at in range(0, len(stream) - LENGTH + 1, LENGTH)]
    wanted = [reference_row([list(run) for _, run in itertools.groupby(row, lambda token: token[2])]) for row in cut]
    assert sorted(parquet_records(built, "plain", split), key=str) == sorted(wanted, key=str) != []


@pytest.mark.parametrize("split", ["train", "validation"])
def test_best_fit_rows_cut_only_chats_that_are_longer_than_a_row(built, split):
    documents, fragments = tokens_in_order(built, "fitted", split), Counter()
    assert min(map(len, documents)) < LENGTH < max(map(len, documents))
    for row in parquet_records(built, "fitted", split):
        lengths, tokens = row.pop("document_lengths"), zip(row["input_ids"], row["loss_mask"], itertools.repeat(None))
        sequences = [tuple(itertools.islice(tokens, length)) for length in lengths]
        assert row == reference_row(sequences, LENGTH - sum(lengths))
        fragments.update(sequences)
    assert fragments == Counter(
        tuple((id, loss, None) for id, loss, _ in document[at : at + LENGTH])
        for document in documents
        for at in range(0, len(document), LENGTH)
    )


def test_labels_need_no_chats(project):
    project.write("a/a.jsonl", documents(9, words=(3, 30)))
    built = project.build(outputs=OUTPUTS[3:])
    assert "loss_tokens" not in built.manifest
    for row in parquet_records(built, "fitted"):
        filled = sum(row["document_lengths"])
        assert "loss_mask" not in row and sum(row["seq_lengths"]) == LENGTH
        assert [label != -100 for label in row["labels"]] == [
            position > 0 and at < filled for at, position in enumerate(row["position_ids"])
        ]


@pytest.mark.parametrize("world_size", [2, 3])
def test_the_loader_gives_each_sample_its_mask(built, world_size):
    files = sorted(built.folder.glob("train/*.bin"))
    ids = np.concatenate([np.fromfile(file, "<u2") for file in files])
    masks = np.concatenate([np.fromfile(file.with_suffix(".loss"), np.uint8) for file in files])
    stream = np.stack([ids, masks], axis=1).astype("<u2").tobytes()
    loader = TokenLoader(built.folder, 200, rank=1, world_size=world_size)
    samples = list(loader.with_masks())
    assert len(samples) == loader.samples_per_epoch > 5
    assert all(np.stack(pair, axis=1).astype("<u2").tobytes() in stream for pair in samples)


def test_heldout_windows_have_the_masks_of_their_labels(built):
    windows = [window for window in heldout_windows(built.folder, "validation", 100) if window.source == "chats"]
    wanted = np.fromfile(built.folder / "validation/chats.loss", bool)
    assert np.array_equal(np.concatenate([window.loss_mask for window in windows]), wanted)


def test_what_drops_the_masks_is_warned_of(built, project):
    assert any("flat holds no loss masks" in message for message in built.messages)
    assert "neither trainer reads the loss masks" in CliRunner().invoke(trainer_config, [str(built.folder)]).stderr
    again = project.build(sources=[{"name": "old", "release": str(built.folder)}], tokenizer=None)
    assert any("without their loss masks" in message for message in again.messages)


@pytest.mark.slow
def test_frozen_heldouts_keep_their_masks(chats):
    first = chats.build(budget={"tokens": 9000, "sample": ["chats"]}, split={"validation": 6000, "test": 0})
    held = megatron_masks(first, ["validation"])
    assert any(row["truncated"] and row["uid"] in held for row in first.kept)

    shutil.rmtree(chats.folder / "chats")
    chats.write("chats/new.jsonl", chat_records(6, seed=1))
    second = chats.build(budget=None, outputs=OUTPUTS, clean={"normalize": "NFKC"})
    assert second.files("validation/") == first.files("validation/")
    assert_masks_are_right(second)
    changed = damaged(shutil.copytree(second.folder, chats.folder / "copy"), "validation/chats.loss", raw(swapped))
    assert "chats.loss" in problems(changed, "continuity")

    gone = next(uid for uid, (_, mask) in held.items() if 0 in mask)
    third = chats.build(sources=[WEB], exclude={"uids": [gone]})
    assert megatron_masks(third, ["validation"]) == {uid: pair for uid, pair in held.items() if uid != gone}
    assert [row["loss_spans"] for row in third.table("heldouts") if row["uid"] == gone] == [None]

    with pytest.raises(CorpusError, match="chat of source chats.*--fresh"):
        chats.build(sources=[CHATS | {"chat": MASKED | {"loss": "all"}}, WEB])


@pytest.mark.slow
def test_a_refresh_may_bring_the_first_masks_and_take_the_last(chats):
    first = chats.build(sources=[WEB], split={"validation": 200, "test": 0})
    assert not list(first.folder.rglob("*.loss")) and first.files("validation/")
    second = chats.build(sources=[WEB, CHATS])
    assert_masks_are_right(second)
    assert chats.build(sources=[WEB]).files("validation/") == first.files("validation/")


@pytest.mark.slow
def test_masks_change_no_token(chats):
    unmasked = chats.build(sources=[CHATS | {"chat": MASKED | {"loss": "all"}}, WEB], outputs=OUTPUTS)
    masked = chats.build(sources=[CHATS, WEB])
    assert_masks_are_right(masked)
    assert masked.ids == unmasked.ids
    assert all(masked.parquet_rows(folder=name) == unmasked.parquet_rows(folder=name) for name in ("plain", "fitted"))


def swapped(mask):
    """Exchange the first 0 and the first 1, which keeps their counts."""
    changed = list(mask)
    changed[mask.index(0)], changed[mask.index(1)] = 1, 0
    return type(mask)(changed)


def in_a_row(column, change, chosen=lambda row: len(set(row["loss_mask"][:99])) > 1):
    def damage(records):
        row = next(filter(chosen, records))
        row[column] = change(row[column])

    return rows(damage)


def is_padded(row):
    return sum(row["document_lengths"]) < LENGTH


def counted_otherwise(records):
    records[0]["loss_tokens"] += 1


SIDECAR, MANIFEST = "train/train-00000-of-00002.loss", "manifest.json"
WHOLE, PLAIN, FITTED = (f"{name}/train-000000.parquet" for name in ("whole", "plain", "fitted"))
DAMAGE = [
    ("loss_masks", SIDECAR, raw(swapped), "loss masks are not those"),
    ("loss_masks", SIDECAR, raw(lambda mask: mask[:-1]), "a value for each token"),
    ("loss_masks", SIDECAR, raw(lambda mask: mask.replace(b"\1", b"\2", 1)), "other than 0 and 1"),
    ("loss_masks", WHOLE, in_a_row("loss_mask", swapped), "loss masks are not those"),
    ("loss_masks", WHOLE, in_a_row("loss_mask", lambda mask: mask[1:]), "not as long as"),
    ("loss_masks", PLAIN, in_a_row("loss_mask", swapped), "loss masks are not those"),
    ("loss_masks", FITTED, in_a_row("loss_mask", swapped), "loss masks are not those"),
    ("loss_masks", FITTED, in_a_row("loss_mask", lambda mask: [*mask[:-1], 1], is_padded), "padding has a loss"),
    ("loss_masks", "provenance/document-splits.parquet", rows(counted_otherwise), "its loss_tokens"),
    ("loss_masks", MANIFEST, described(lambda value: value["outputs"][0].pop("loss_masks")), "whether it has"),
    ("structure", MANIFEST, described(lambda value: value["outputs"][1].pop("loss_masks")), "about its loss_mask"),
    ("structure", "train/manifest.json", described(lambda value: value.pop("loss_masks")), "does not describe"),
    ("labels", WHOLE, in_a_row("labels", lambda labels: [7, *labels[1:]]), "its labels"),
    ("labels", FITTED, in_a_row("labels", lambda labels: [*labels[:-1], 0], is_padded), "its labels"),
    ("labels", PLAIN, in_a_row("position_ids", lambda positions: positions[::-1]), "its position_ids"),
    ("labels", FITTED, in_a_row("seq_lengths", lambda lengths: lengths[:-1], is_padded), "its seq_lengths"),
]


@pytest.mark.parametrize(("check", "file", "damage", "problem"), DAMAGE, ids=[case[3] for case in DAMAGE])
def test_damage_is_found(built, tmp_path, check, file, damage, problem):
    assert problem in problems(damaged(shutil.copytree(built.folder, tmp_path / "copy"), file, damage), check)


def test_each_check_is_shown_to_fail():
    assert {case[0] for case in DAMAGE} >= set(OPTIONAL_CHECKS)
