import json
import math
import subprocess
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.outputs.megatron import index_bytes
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents


def split_at_eos(tokens):
    return sorted(row.tolist() for row in np.split(tokens, np.flatnonzero(tokens == 0)[:-1] + 1))


def test_the_index_is_megatrons_byte_for_byte():
    header = "4d4d49444944580000 0100000000000000 08 0200000000000000 0300000000000000"
    arrays = "03000000 02000000 0000000000000000 0600000000000000 0000000000000000 0100000000000000 0200000000000000"
    assert index_bytes(np.array([3, 2]), np.dtype("uint16")) == bytes.fromhex(header + arrays)


def test_tokens_are_the_input_text(every_output):
    built, inputs = every_output
    assert sorted((row["file"], row["row"]) for row in built.kept + built.removed) == sorted(inputs)
    for row in built.kept:
        expected = built.tokenizer.encode(inputs[row["file"], row["row"]]["text"]).ids
        assert built.ids[row["uid"]] == [*(expected[: row["length"] - 1] if row["truncated"] else expected), 0]


@pytest.mark.parametrize(
    ("code", "split", "short"), [(0, "train", "train"), (1, "validation", "val"), (2, "test", "test")]
)
def test_every_format_holds_the_same_documents(every_output, code, split, short):
    built = every_output[0]
    in_order = [built.ids[row["uid"]] for row in built.kept if row["split"] == code]
    expected, folder = sorted(in_order), built.folder
    assert sorted(built.parquet_rows(split)) == expected

    flat = np.fromfile(folder / f"flat/{short}.bin", "<u2")
    assert split_at_eos(flat) == expected and (code or flat.tolist() == sum(in_order, []))
    assert (
        subprocess.run(["gunzip", "-c", folder / f"flat/{short}.bin.gz"], capture_output=True, check=True).stdout
        == flat.tobytes()
    )
    assert json.loads((folder / "flat/metadata.json").read_text())["splits"][short]["tokens"] == len(flat)

    shards = sorted(folder.glob(f"llmc/test_{short}_*.bin"))
    assert all(
        np.fromfile(shard, "<i4", 256).tolist() == [20240520, 1, (shard.stat().st_size - 1024) // 2] + [0] * 253
        for shard in shards
    )
    tokens = np.concatenate([np.fromfile(shard, "<u2", offset=1024) for shard in shards])
    assert tokens[0] == 0 and split_at_eos(np.roll(tokens, -1)) == expected

    files = folder.glob(f"nanotron/{split}/*.ds")
    assert (
        sorted(
            row.tolist()
            for f in files
            for row in np.split(np.fromfile(f, "<u2"), np.fromfile(f"{f}.index", "<i8")[:-1])
        )
        == expected
    )


def test_sha256sum_accepts_the_release(every_output):
    folder = every_output[0].folder
    listed = subprocess.run(
        ["sha256sum", "-c", "SHA256SUMS"], cwd=folder, capture_output=True, check=True
    ).stdout.splitlines()
    assert len(listed) == sum(file.is_file() for file in folder.rglob("*")) - 1


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("config", "folder", "dtype"), [(None, "data", "uint32"), ("packed", "packed", "int32")])
def test_datasets_loads_parquet_through_the_card(every_output, tmp_path, streaming, config, folder, dtype):
    import datasets

    built = every_output[0]
    loaded = datasets.load_dataset(str(built.folder), config, streaming=streaming, cache_dir=str(tmp_path))
    assert set(loaded) == {"train", "validation", "test"}
    for split, rows in loaded.items():
        assert rows.features == {"input_ids": datasets.List(datasets.Value(dtype))}
        assert [row["input_ids"] for row in rows] == built.parquet_rows(split, folder)


@pytest.mark.parametrize("tokenizer", [{"train": "wordpiece", "cls": True}, {"train": "bpe"}], ids=["wordpiece", "bpe"])
def test_packing_and_each_ordering_equal_the_naive_ones(project, tokenizer):
    texts = [text + " 中文é…" * (number % 3) for number, text in enumerate(documents(120, words=(1, 40)))]
    project.write("a/a.jsonl", texts)
    orders = ["sentence-length", "fragment", "word-length", "unigram", "reverse-unigram"]
    outputs = [
        {"format": "parquet", "path": "documents"},
        {"format": "parquet", "path": "random", "pack": {"length": 16}},
    ]
    for order in orders:
        pack = {"length": 16, "order": f"{order}-curriculum", "max_rows": 150}
        outputs.append({"format": "parquet", "path": order, "rows_per_shard": 40, "pack": pack})
    built = project.build(tokenizer=tokenizer | {"vocab_size": 400}, outputs=outputs, sizes=TINY)

    stream, decoder = sum(built.parquet_rows(folder="documents"), []), built.tokenizer
    rows = [stream[at : at + 16] for at in range(0, len(stream) - 15, 16)]
    counts = Counter(sum(rows, []))

    def likelihood(row):
        return round(math.fsum(math.log2((counts[id] + 1) / (counts.total() + 400)) for id in row) / 16, 8)

    keys = [
        lambda row: -row.count(decoder.token_to_id(".")),
        lambda row: -row.count(stream[-1]),
        lambda row: len(decoder.decode(row, skip_special_tokens=False)),
        likelihood,
        lambda row: -likelihood(row),
    ]
    for order, key in zip(orders, keys, strict=True):
        assert built.parquet_rows(folder=order) == sorted(rows, key=key)[:150], order
    shuffled = built.parquet_rows(folder="random")
    assert sorted(shuffled) == sorted(rows) and shuffled != rows
    assert [pq.read_metadata(file).num_rows for file in sorted(built.folder.glob("unigram/*"))] == [40, 40, 40, 30]
    cuts = built.manifest["outputs"][2]["pack"]["splits"]["train"]
    assert cuts == {"rows": 150, "rows_cut": len(rows) - 150, "remainder_tokens": len(stream) % 16}


def test_a_pack_without_separators(project):
    project.write("a/a.jsonl", [*documents(40), "中"])
    tokenizer = {"train": "wordpiece", "vocab_size": 200, "sep": False, "normalizer": {"force_english_keyboard": True}}
    built = project.build(tokenizer=tokenizer, outputs=[{"format": "parquet", "pack": {"length": 8}}])
    assert min(map(min, built.parquet_rows())) > 6 and built.reasons() == {40: "empty"}
