import json
import math
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.commands.inspect.explanation import Explainer
from corpus_assets.errors import CorpusError
from corpus_assets.outputs import formats, registry
from corpus_assets.outputs.formats.flat import FlatOutput
from corpus_assets.outputs.formats.megatron import index_blocks
from corpus_assets.outputs.formats.nanotron import Nanotron
from corpus_assets.outputs.protocol import Output
from corpus_assets.plugins import Registry
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents


def split_at_eos(tokens):
    return sorted(row.tolist() for row in np.split(tokens, np.flatnonzero(tokens == 0)[:-1] + 1))


def test_the_index_is_megatrons_byte_for_byte():
    header = "4d4d49444944580000 0100000000000000 08 0200000000000000 0300000000000000"
    arrays = "03000000 02000000 0000000000000000 0600000000000000 0000000000000000 0100000000000000 0200000000000000"
    assert b"".join(map(bytes, index_blocks(np.array([0, 3, 5]), np.dtype("uint16")))) == bytes.fromhex(header + arrays)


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


@pytest.mark.slow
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


@pytest.fixture
def example_format(monkeypatch):
    """As if examples/plugins/outputs/npy.py had been copied into corpus_assets/outputs/formats."""
    examples = Path(__file__).parents[2] / "examples/plugins/outputs"
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(examples)])
    monkeypatch.setattr(registry, "FORMATS", Registry(Output, "format", formats.__name__))
    yield
    sys.modules.pop(f"{formats.__name__}.npy", None)


def test_a_new_format_is_one_file(project, example_format):
    texts = documents(30)
    project.write("a/a.jsonl", texts)
    built = project.build(outputs=[{"format": "npy", "shards": 2}])

    files = sorted(built.folder.glob("npy/*"))
    assert [file.name for file in files] == ["train-00000-of-00002.npy", "train-00001-of-00002.npy"]
    expected = sorted([*built.tokenizer.encode(text).ids, 0] for text in texts)
    assert split_at_eos(np.concatenate([np.load(file) for file in files])) == expected
    assert json.loads((built.folder / "verification.json").read_text())["checks"]["token_content"]["covered"]
    assert 'np.load("npy/train-00000-of-00002.npy"' in (built.folder / "README.md").read_text()
    finder = Finder(ReleaseFolder.open(built.folder))
    assert dict(Explainer(finder, True).story(*finder.by_row("a/a.jsonl", 3)))["text"].startswith(texts[3])


def test_a_formats_new_version_gives_a_new_release(project, monkeypatch):
    project.write("a/a.jsonl", documents(60))
    first = project.build(outputs=[{"format": "flat"}], split={"validation": 600, "test": 600})
    project.write("a/b.jsonl", documents(3, 1))
    second = project.build()
    assert second.manifest["frozen_files"] == first.files("flat/val", "flat/test") != {}
    monkeypatch.setattr(FlatOutput, "version", 2)
    third = project.build()
    assert third.folder != second.folder and third.manifest["frozen_files"] == {}


def test_a_shard_shorter_than_a_batch_of_llmc_is_warned_of(project):
    project.write("a/a.jsonl", [{"ids": [1] * 599_999}])
    project.source(token_ids="ids", eos_id=0).configure(tokenizer=None)
    assert project.build(outputs=[{"format": "llmc"}]).manifest["warnings"] == []
    (warning,) = project.build(outputs=[{"format": "llmc", "tokens_per_shard": 599_000}]).manifest["warnings"]
    assert warning.startswith("llmc/test_train_000002.bin has 1,000 tokens, and llm.c refuses")


@pytest.mark.parametrize(
    ("hub_name", "given", "problem"),
    [
        ("owner/name", None, ""),
        ("owner/name@v2", None, "takes no revision"),
        (None, None, "only if it is started in the release's folder"),
        (None, "/models/tokenizer", ""),
    ],
)
def test_a_tokenizer_name_that_nanotron_cannot_load_is_warned_of(every_output, hub_name, given, problem):
    manifest = ReleaseFolder.open(every_output[0].folder).manifest
    manifest = manifest.model_copy(update={"ingredients": {"tokenizer": hub_name}})
    found = Nanotron(format="nanotron", tokenizer_name=given).warnings(manifest.outputs[-1], manifest)
    assert [problem in warning for warning in found] == [True] * bool(problem)


def test_another_formats_key_is_accepted_at_its_default(project):
    spelled = {"format": "flat", "shards": 1, "rows_per_shard": "2.5e5", "pack": None, "gzip": True, "shuffle": False}
    settings = project.configure(outputs=[spelled]).settings()
    assert settings["outputs"] == [{"format": "flat", "shuffle": False, "gzip": True}]


@pytest.mark.parametrize(
    ("spelled", "message"),
    [
        ("flat", "outputs[0]: this must be a mapping"),
        ({"shards": 2}, "outputs[0].format: this key is required"),
        ({"format": "parqet"}, "outputs[0].format: there is no format 'parqet'; did you mean parquet?"),
        ({"format": "flat", "shards": 2}, "outputs[0]: shards does not apply to format flat"),
        ({"format": "flat", "gzp": True}, "outputs[0].gzp: unknown key; did you mean gzip?"),
        ({"format": "llmc", "dtype": "int32"}, "outputs[0]: llmc has no dtype int32; use uint16 or uint32"),
        ({"format": "parquet", "pack": {"length": 0}}, "outputs[0].pack.length: "),
    ],
)
def test_a_mistake_in_an_output_is_named(project, spelled, message):
    with pytest.raises(CorpusError, match=re.escape(message)):
        project.configure(outputs=[spelled])
