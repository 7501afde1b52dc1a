"""The `documents` output, read with pyarrow, Python's json and `datasets`, and compared with the inputs."""

import datetime
import decimal
import json
import re
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.commands.inspect.explanation import Explainer
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.context import Context
from corpus_assets_tests.support.damage import damaged, first, problems, raw, rows
from corpus_assets_tests.support.project import TINY, Messages, Project, thread_workers
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.variants import parquet, zstd

pytestmark = pytest.mark.slow

SPLITS = ("train", "validation", "test")
PARQUET = {"format": "documents", "rows_per_shard": 50}
JSONL = {"format": "documents", "file_type": "jsonl", "path": "lines", "rows_per_shard": 50}
BUDGET = 40_001
NOON = datetime.datetime(2024, 5, 6, 12, 0, 0, 250_000, datetime.UTC)
TYPES = {
    "score": (pa.float32(), 0.25, 0.25),
    "seen": (pa.timestamp("us", "Europe/Oslo"), NOON, "2024-05-06 12:00:00.250000Z"),
    "day": (pa.date32(), NOON.date(), "2024-05-06"),
    "tags": (pa.large_list(pa.string()), ["a", None], ["a", None]),
    "meta": (pa.struct({"n": pa.int8(), "key": pa.binary()}), {"n": 1, "key": b"\xff"}, {"n": 1, "key": "/w=="}),
    "price": (pa.decimal128(5, 2), decimal.Decimal("1.50"), "1.50"),
    "headers": (pa.map_(pa.string(), pa.int64()), [{"key": "a", "value": 1}], [{"key": "a", "value": 1}]),
}  # a type, a value, and that value in JSON


def lines_of(data):
    return pa.input_stream(pa.py_buffer(data), "zstd").read().splitlines()


def read(built, split, folder="documents"):
    files = sorted(built.folder.glob(f"{folder}/{split}-*"))
    if files and files[0].suffix == ".zst":
        return [json.loads(line) for file in files for line in lines_of(file.read_bytes())]
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def heldouts(built, folder="documents"):
    return read(built, "validation", folder) + read(built, "test", folder)


def write_inputs(project):
    """Gives the texts by (file, row). Only the books have typed columns, and the notes have no columns."""
    pages = [f'{text} 中文😀"\\\x00\u2028\r\n' * 2 for text in documents(90, 1, (10, 40))]
    pages += [pages[0]] * 2
    books, notes = documents(40, 2, (10, 60)), documents(30, 3, (10, 40))
    project.write("web/a.jsonl", [{"text": text, "url": f"u{n}", "source": "cc"} for n, text in enumerate(pages)])
    columns = {name: pa.array([value, None] * 20, kind) for name, (kind, value, _) in TYPES.items()}
    project.write("books/a.parquet", parquet(pa.table({"text": books} | columns)))
    project.write("notes/a.jsonl", notes)
    project.configure(
        sources=[
            {
                "name": "web",
                "files": "web/*",
                "keep": ["url", "source"],
                "steps": [{"min_chars": {"limit": 9, "annotate": True}}],
            },
            {"name": "books", "files": "books/*", "keep": "all", "repeat": 2},
            {"name": "notes", "files": "notes/*"},
        ],
        dedup={"exact": True},
        tokenizer=None,
        split={"validation": 4000, "test": 3000},
        outputs=[PARQUET, JSONL],
    )
    files = {"web/a.jsonl": pages, "books/a.parquet": books, "notes/a.jsonl": notes}
    return {(file, row): text for file, texts in files.items() for row, text in enumerate(texts)}


@pytest.fixture(scope="module")
def untokenized(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("documents"), tokenizer_file)
    inputs = write_inputs(project)
    return project.materialize(budget={"tokens": BUDGET, "sample": ["web"]}), inputs, project


@pytest.mark.parametrize("folder", ["documents", "lines"])
def test_rows_are_the_inputs_with_their_columns(untokenized, folder):
    built, inputs, _ = untokenized
    for code, split in enumerate(SPLITS):
        kept, found = {row["uid"]: row for row in built.kept if row["split"] == code}, read(built, split, folder)
        assert Counter(row["uid"] for row in found) == {uid: row["copies"] for uid, row in kept.items()} != {}
        for row in found:
            record = kept[row["uid"]]
            text, source = inputs[record["file"], record["row"]], record["file"].partition("/")[0]
            expected = dict.fromkeys(["url", "source_column", "chars", *TYPES]) | {
                "uid": row["uid"],
                "source": source,
                "text": text[: record["length"]] if record["truncated"] else text,
                "cluster_size": 3 if (source, record["row"]) == ("web", 0) else 1,
            }
            if source == "web":
                expected |= {"url": f"u{record['row']}", "source_column": "cc", "chars": len(text)}
            if source == "books" and record["row"] % 2 == 0:
                expected |= {name: own[1 if folder == "documents" else 2] for name, own in TYPES.items()}
            assert row == expected


def test_without_a_tokenizer_everything_counts_characters_and_says_so(untokenized):
    built, _, project = untokenized
    sizes = {split: sum(len(row["text"]) for row in read(built, split)) for split in SPLITS}
    assert sum(sizes.values()) == BUDGET and sum(row["truncated"] for row in built.kept) == 1
    assert 3700 < sizes["validation"] <= 4000 and 2700 < sizes["test"] <= 3000
    assert built.manifest["unit"] == "characters" and not (built.folder / "tokenizer").exists()
    assert any("count characters" in message for message in built.messages)
    card = (built.folder / "README.md").read_text()
    assert "40,001 characters in" in card and not re.search(r"\d tokens|Tokens", card)
    plan = make_plan(Context.of(load_recipe(project.file), thread_workers(), Messages()), fresh=False)
    notes = sum(row["length"] for row in built.kept if row["source"] == 2)
    assert plan.unit == "characters" and plan.sample.sources[2].tokens == pytest.approx(notes, rel=0.02)


def test_batch_sizes_change_no_byte(untokenized, project, small_pieces):
    write_inputs(project)
    assert project.build(budget={"tokens": BUDGET, "sample": ["web"]}, sizes=TINY).sums == untokenized[0].sums


def test_explain_shows_a_rows_place_and_text(untokenized):
    built = untokenized[0]
    finder, row = Finder(ReleaseFolder.open(built.folder)), read(built, "test")[3]
    story = dict(Explainer(finder, True).story(finder.by_uid(row["uid"])))
    assert (story["place"], story["text"]) == ("documents/test-000000.parquet, row 3", row["text"])
    assert f"{len(row['text'])} characters" in story["fate"]


@pytest.mark.parametrize("streaming", [False, True])
def test_datasets_loads_either_file_type_through_the_card(untokenized, project, tmp_path, streaming):
    import datasets

    both = untokenized[0]
    write_inputs(project)
    lines = project.build(outputs=[JSONL | {"shuffle": False}])  # so that the first file has no typed column
    for built, folder in [(both, "documents"), (lines, "lines")]:
        loaded = datasets.load_dataset(str(built.folder), streaming=streaming, cache_dir=str(tmp_path / "cache"))
        assert tuple(loaded) == SPLITS
        for split, found in loaded.items():
            expected = [
                row | ({"seen": NOON, "day": NOON.date()} if row["day"] else {}) for row in read(built, split, folder)
            ]
            assert list(found) == expected
            assert found.features["score"] == datasets.Value("float32")
    assert (
        'load_dataset("json", data_files="path/to/this/folder/lines/train-*"' in (both.folder / "README.md").read_text()
    )


def test_a_document_of_several_megabytes_is_one_row(project):
    texts = ["short", "long é\n" * 700_000, "last"]
    project.write("a/a.jsonl", texts)
    built = project.build(tokenizer=None, outputs=[PARQUET | {"shuffle": False}, JSONL | {"shuffle": False}])
    assert all([row["text"] for row in read(built, "train", own)] == texts for own in ("documents", "lines"))
    (warning,) = built.manifest["warnings"]
    assert warning.startswith("lines has 1 documents of 524,288 characters")


def test_with_a_tokenizer_the_text_is_what_the_token_files_hold(project, tokenizer_file):
    write_inputs(project)
    outputs = [{"format": "megatron"}, PARQUET, JSONL]
    built = project.build(tokenizer={"load": str(tokenizer_file)}, outputs=outputs, budget={"tokens": 14_001})
    cut = {row["uid"] for row in built.kept if row["truncated"]}
    assert "unit" not in built.manifest and cut
    for row in read(built, "train") + heldouts(built):
        decoded = built.tokenizer.decode(built.ids[row["uid"]][:-1])
        assert row["text"] == decoded or (row["uid"] in cut and row["text"].startswith(decoded.rstrip("\ufffd")))


def test_a_refresh_keeps_frozen_and_carried_heldouts_with_their_columns(project):
    write_inputs(project)
    before = project.materialize()
    project.write("web/b.jsonl", [{"text": text, "url": "new", "source": "cc"} for text in documents(5, 9)])
    project.write("web/a.jsonl", [{"text": "all that is left", "url": "u0", "source": "cc"}])
    carried = project.materialize()
    project.write("notes/b.jsonl", documents(2, 10))
    again = project.materialize(sizes=TINY)
    assert again.manifest["carried"] == sum(row["source"] == "web" for row in heldouts(before)) > 0
    for built in (carried, again):
        assert not any("anew" in message or "untokenized" in message for message in built.messages)
        for folder in ("documents", "lines"):
            unclustered = [[row | {"cluster_size": 1} for row in heldouts(own, folder)] for own in (built, before)]
            assert unclustered[0] == unclustered[1]
    assert Counter(row["url"] for row in read(again, "train") if row["url"]) == {"new": 5, "u0": 1}

    gone = [first(heldouts(again), source="web"), first(heldouts(again), source="books"), read(again, "train")[0]]
    uids = [row["uid"] for row in gone]
    after = project.materialize(exclude={"uids": uids})
    for folder in ("documents", "lines"):
        left = [row for split in SPLITS for row in read(after, split, folder)]
        assert not {row["text"] for row in gone} & {row["text"] for row in left}
        assert heldouts(after, folder) == [row for row in heldouts(again, folder) if row["uid"] not in uids]
    assert not {row["uid"] for row in after.table("columns")} & set(uids)


def test_a_tokenizer_can_come_and_go_under_frozen_heldouts(project, tokenizer_file):
    for number, text in enumerate(documents(24)):  # in so many files, that some heldout is cut short
        project.write(f"a/{number}.jsonl", [f"é中 {text}", f"{text} é"])
    before = project.build(tokenizer=None, outputs=[PARQUET], budget={"tokens": 9000}, split={"validation": 3000})
    assert any(row["truncated"] and row["split"] for row in before.kept)
    tokenized = project.build(tokenizer={"load": str(tokenizer_file)}, budget=None, split=project.settings["split"])
    assert heldouts(tokenized) == heldouts(before) == heldouts(project.build(tokenizer=None))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sources": [{"name": "a", "files": "a/*", "token_ids": "ids"}]}, "documents holds text, and source 'a' is"),
        ({"outputs": [PARQUET, {"format": "flat"}]}, "tokenizer: source 'a' is text"),
        ({"outputs": [PARQUET | {"file_type": "csv"}]}, "outputs[0].file_type: "),
        ({"clean": {"trash": {"cutoff": 0.3}}}, "clean.trash: it counts tokens"),
    ],
)
def test_what_cannot_be_written_is_refused(project, settings, message):
    with pytest.raises(CorpusError, match=re.escape(message)):
        project.configure(**{"tokenizer": None, "outputs": [PARQUET]} | settings)


def lines(change):
    def damage(data):
        records = list(map(json.loads, lines_of(data)))
        change(records)
        return zstd("".join(json.dumps(record) + "\n" for record in records).encode())

    return raw(damage)


def swap_urls(records):
    one, other = [row for row in records if row["url"]][:2]
    one["url"], other["url"] = other["url"], one["url"]


CHANGES = [
    ("text_content", lambda own: own[0].update(text=own[0]["text"].replace(" ", "\t", 1)), "its texts are not"),
    ("text_content", lambda own: own[0].update(text=own[0]["text"][:-1]), "recorded lengths"),
    ("text_content", lambda own: first(own, source="web").update(source="notes"), "its sources or"),
    ("text_content", lambda own: own[0].update(cluster_size=7), "cluster sizes"),
    ("text_content", swap_urls, "its columns"),
    ("text_content", lambda own: first(own, score=0.25)["meta"].update(n=2), "its columns"),
    ("uid_union", lambda own: own[0].update(uid=5), "its uids"),
    ("structure", list.pop, "number of rows"),
]
TABLE, LINES = "documents/train-000001.parquet", "lines/train-000001.jsonl.zst"
DAMAGE = [
    *[(check, TABLE, rows(change), problem) for check, change, problem in CHANGES],
    *[(check, LINES, lines(change), problem) for check, change, problem in CHANGES],
    ("structure", TABLE, lambda file: pq.write_table(pq.read_table(file).drop_columns("url"), file), "its columns"),
    ("structure", LINES, lines(lambda own: own[0].update(extra=1)), "its columns"),
    ("structure", LINES, raw(lambda data: data[:-9]), "cannot be read"),
    ("text_content", "provenance/columns.parquet", rows(lambda own: own[0].update(uid=5)), "not kept"),
]


@pytest.mark.parametrize(("check", "name", "damage", "problem"), DAMAGE)
def test_damage_fails_verification(untokenized, tmp_path, check, name, damage, problem):
    copy = damaged(shutil.copytree(untokenized[0].folder, tmp_path / "copy"), name, damage)
    assert re.search(f"{name}: .*{problem}", problems(copy, check))
