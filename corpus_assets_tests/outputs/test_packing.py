"""Best-fit packing, against a plain implementation of it."""

import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.packing import best_fit
from corpus_assets_tests.commands.test_explaining import explain
from corpus_assets_tests.stages.test_verification import array, failures, rows
from corpus_assets_tests.support.project import TINY, Project
from corpus_assets_tests.support.text import documents

LENGTH = 32
FILE = "data/train-000001.parquet"


def naive_loads(sizes, capacity):
    loads = []
    for size in sizes:
        if fitting := [load for load in loads if load + size <= capacity]:
            loads[loads.index(max(fitting))] += size
        else:
            loads.append(size)
    return sorted(loads)


@pytest.mark.parametrize("capacity", [1, 2, 7, 16, 100])
def test_the_kernel_fills_bins_as_a_plain_search_does(capacity):
    for seed in range(20):
        sizes = np.random.default_rng(seed).integers(1, capacity + 1, 80)
        places, count = best_fit(sizes, capacity)
        assert sorted(np.bincount(places // capacity, sizes, count)) == naive_loads(sizes.tolist(), capacity)
        taken = np.concatenate([np.arange(place, place + size) for place, size in zip(places, sizes, strict=True)])
        assert len(set(taken)) == sizes.sum() and (places % capacity + sizes <= capacity).all()


@pytest.fixture(scope="module")
def packed(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("packed"), tokenizer_file)
    project.write("a/a.jsonl", documents(150, words=(2, 30)))
    pack = {"length": LENGTH, "method": "best-fit"}
    outputs = [
        {"format": "parquet", "rows_per_shard": 50, "pack": pack},
        {"format": "parquet", "path": "few", "pack": pack | {"max_rows": 9, "order": "fragment-curriculum"}},
    ]
    built = project.source(repeat=2).build(outputs=outputs, split={"validation": 500}, sizes=TINY)
    texts = documents(150, words=(2, 30))
    return built, {row["uid"]: [*built.tokenizer.encode(texts[row["row"]]).ids, 0] for row in built.kept}


@pytest.mark.parametrize(("code", "split", "copies"), [(0, "train", 2), (1, "validation", 1)])
def test_rows_hold_every_fragment_once_with_its_boundaries(packed, code, split, copies):
    built, ids = packed
    own = [ids[row["uid"]] for row in built.kept if row["split"] == code] * copies
    expected = [tuple(one[at : at + LENGTH]) for one in own for at in range(0, len(one), LENGTH)]
    table, found = pq.read_table(sorted(built.folder.glob(f"data/{split}-*"))).to_pylist(), []
    for row in table:
        *fragments, padding = np.split(row["input_ids"], np.cumsum(row["document_lengths"]))
        found += [tuple(one.tolist()) for one in fragments]
        assert len(row["input_ids"]) == LENGTH and not padding.any()
    assert Counter(found) == Counter(expected)
    loads = naive_loads(sorted(map(len, expected), reverse=True), LENGTH)
    assert sorted(sum(row["document_lengths"]) for row in table) == loads

    in_order = [ids[uid] for uid in np.load(built.folder / f"provenance/order/data/{split}.ids.npy").tolist()]
    owners = np.repeat(np.arange(len(own)), list(map(len, in_order)))
    plain = len({owners[at] for at in range(LENGTH, len(owners), LENGTH) if owners[at] == owners[at - 1]})
    assert built.manifest["outputs"][0]["pack"]["splits"][split]["best_fit"] == {
        "documents": len(own),
        "documents_cut": sum(len(one) > LENGTH for one in own),
        "documents_cut_by_plain_packing": plain,
        "padding_tokens": len(loads) * LENGTH - sum(loads),
    }
    assert code or f"would cut {plain / len(own):.2%}" in (built.folder / "README.md").read_text()


@pytest.mark.slow
def test_datasets_loads_both_columns(packed, tmp_path):
    from datasets import load_dataset

    loaded = load_dataset(str(packed[0].folder), "few", cache_dir=tmp_path)["train"]
    assert loaded.to_list() == pq.read_table(packed[0].folder / "few/train-000000.parquet").to_pylist()


def test_explain_finds_a_tokens_document_and_knows_padding(packed):
    built, ids = packed
    table = pq.read_table(built.folder / FILE).to_pylist()
    number, row = next(one for one in enumerate(table) if len(one[1]["document_lengths"]) > 1)
    first, second, *_ = row["document_lengths"]
    story = explain(built, "--token", f"{FILE}:{number * LENGTH + first}")
    (uid,) = (uid for uid in ids if str(uid) in story)
    assert ids[uid][-second:] == row["input_ids"][first : first + second]
    assert built.tokenizer.decode(ids[uid]).strip() in story.replace(">>>", "")
    number = next(number for number, row in enumerate(table) if sum(row["document_lengths"]) < LENGTH)
    with pytest.raises(CorpusError, match="is padding"):
        explain(built, "--token", f"{FILE}:{(number + 1) * LENGTH - 1}")


def move_a_boundary(records):
    lengths = next(row["document_lengths"] for row in records if len(row["document_lengths"]) > 1)
    lengths[:2] = lengths[0] - 1, lengths[1] + 1


def fill_the_padding(records):
    next(row for row in records if sum(row["document_lengths"]) < LENGTH)["input_ids"][-1] = 5


def swap_two_ids(records):
    records[0]["input_ids"][:2] = records[0]["input_ids"][1::-1]


@pytest.mark.parametrize(
    ("check", "name", "damage"),
    [
        ("structure", FILE, rows(move_a_boundary)),
        ("framing", FILE, rows(fill_the_padding)),
        ("token_content", FILE, rows(swap_two_ids)),
        ("uid_union", "provenance/order/few/train.fragments.npy", array(lambda fragments: fragments[:, :-1].copy())),
    ],
)
def test_damage_fails_its_check(packed, tmp_path, check, name, damage):
    copy = shutil.copytree(packed[0].folder, tmp_path / "copy")
    damage(copy / name)
    assert check in failures(copy)


def test_padding_cannot_come_in_as_a_source(packed, project):
    with pytest.raises(CorpusError, match="padded"):
        project.build(sources=[{"name": "a", "release": str(packed[0].folder)}])
