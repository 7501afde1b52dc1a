"""Data as it is published, read by the sources that `corpus init` drafts or by a line or two."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.downloads import (
    PICTURE,
    ROWS,
    TEXTS,
    lines,
    parquet,
    read,
    read_as_drafted,
    tar,
    zipped,
)

FRAME = pd.DataFrame(ROWS)
CSV = FRAME.to_csv(index=False)
PARAGRAPHS = [text.split(" ", 1) for text in TEXTS]
WRAPPED = [text.replace(" ", "\n", 5) for text in TEXTS]
DOCUMENTS = {f"topic{number // 12}/{number:02d}.md": text for number, text in enumerate(TEXTS)}

ONE_FILE = {
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("split", "index", "columns", "values", "table")},
    "series.json": FRAME["text"].to_json(indent=1),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "key.json": json.dumps({"version": "1.1", "data": ROWS}, indent=2),
    "answer.json.gz": gzip.compress(json.dumps({"code": "ok", "response": {"docs": ROWS}}).encode()),
    "splits.json": json.dumps({"train": ROWS[:30], "test": ROWS[30:]}),
    "by-id.json": json.dumps({f"doc{row['id']}": row for row in ROWS}),
    "squad.json": json.dumps({"data": [{"title": "t", "paragraphs": [{"context": text}]} for text in TEXTS]}),
    "viewer.json": json.dumps(
        {"features": [{"name": "text"}], "rows": [{"row_idx": row["id"], "row": row} for row in ROWS]}
    ),
    "strings.json": json.dumps(TEXTS),
    "strings.jsonl": lines(TEXTS),
    "jq.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "json.txt": lines(ROWS),
    "commas.jsonl": lines(ROWS)[:-2] + b", },\n",
    "comment.jsonl": b'// a "note\n' + lines(ROWS),
    "comment.json": "# [note\n" + json.dumps(ROWS),
    "fenced.json": f"```json\n{json.dumps({'data': ROWS}, indent=1)}\n```\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "old-mac.txt": "\r".join(TEXTS),
    "title.csv": f"My export\n\n{CSV}",
    "spreadsheet.csv": f"My export,\n,\n{CSV}",
    "comments.csv": f'# made by x, on y\n# "licence: z\n{CSV}',
    "two-headers.csv": f"Meta,Content\n{CSV}",
    "own-field.csv": "My export\n" + CSV.replace("text", "story", 1),
    "no-header.csv": FRAME.to_csv(header=False),
    "tabs.txt": FRAME.to_csv(sep="\t"),
    "lines.txt": "\n".join(TEXTS),
}


@pytest.mark.parametrize("name", ONE_FILE)
def test_a_file_is_read_as_drafted(project, name):
    found = read_as_drafted(project, {name: ONE_FILE[name]})
    assert found.texts == TEXTS and set(found.others) <= {"it is a comment or a Markdown fence"}


@pytest.mark.parametrize("name", ["split.json", "columns.json", "key.json", "viewer.json", "strings.json", "title.csv"])
def test_the_usual_shapes_need_no_key(project, name):
    project.write(f"a/{name}", ONE_FILE[name])
    assert read(project).texts == TEXTS


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("splits.json", {}, "records under train, test; name one or several of them in records"),
        ("key.json", {"records": "rows"}, "no list under 'rows'; its keys are version, data"),
        ("own-field.csv", {}, "the fields found are 'id', 'story'"),
    ],
)
def test_what_cannot_be_decided_is_asked_for(project, name, settings, message):
    project.write(f"a/{name}", ONE_FILE[name])
    with pytest.raises(CorpusError, match=message):
        read(project.source(**settings))


def sections(own):
    return {"id": "x", "body_text": [{"section": "s", "text": paragraph} for paragraph in own]}


@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": lines({"text": own} for own in PARAGRAPHS)},
        {"a.parquet": parquet([{"text": own} for own in PARAGRAPHS])},
        {"a.parquet": parquet(list(map(sections, PARAGRAPHS)))},
        {f"{number:02d}.json": json.dumps(sections(own), indent=2) for number, own in enumerate(PARAGRAPHS)},
    ],
)
def test_a_list_of_paragraphs_is_one_document(project, files):
    assert read_as_drafted(project, files).texts == ["\n\n".join(own) for own in PARAGRAPHS]


@pytest.mark.parametrize("glue", ["\n<|endoftext|>\n", "<|endoftext|>", "</s>\n", "\r\n\r\n"])
def test_init_finds_the_separator(project, glue):
    files = {f"{name}.txt": glue.join(own) for name, own in [("a", WRAPPED[:24]), ("b", WRAPPED[24:])]}
    assert [text.strip() for text in read_as_drafted(project, files).texts] == WRAPPED


def test_columns_without_a_header_are_numbered(project):
    project.write("a/a.csv", ONE_FILE["no-header.csv"])
    assert read(project.source(header=False, text=2)).texts == TEXTS


@pytest.mark.parametrize(
    ("above", "first_row"),
    [
        ("title,content", "Content,The first page."),
        ("title,content", "content,Overview"),
        ("title,content", "Intro,Content"),
        ("Title,Content", "Content,The first page."),
        ("Title,Content", "content,The first page."),
        ("Content,\ntitle,content", "Content,The first page."),
        ("Content,\nExported today,\ntitle,content", "Intro,The first page."),
        ("Meta,Content\ntitle,content", "Content,The first page."),
    ],
)
def test_a_cell_that_spells_the_text_field_is_not_taken_for_the_header(project, above, first_row):
    table = f"{above}\n{first_row}\nSecond,The second page.\nThird,The third page.\n"
    expected = [first_row.partition(",")[2], "The second page.", "The third page."]
    assert read_as_drafted(project, {"a.csv": table}).texts == expected
    project.write("a/a.csv", table)
    assert read(project.source(text="content")).texts == expected


def test_a_few_wrapped_texts_are_a_document_each(project):
    assert read_as_drafted(project, {f"{n}.txt": text for n, text in enumerate(WRAPPED[:3])}).texts == WRAPPED[:3]


FOLDERS = {
    "an object a file": {f"{row['id']:02d}.json": json.dumps(row, indent=2) for row in ROWS},
    "spark": {"part-0.snappy.parquet": parquet(ROWS), "_SUCCESS": "", "_metadata": parquet(ROWS[:1]), ".a.crc": "x"},
    "hub": {"README.md": "A card.", "data/train.parquet": parquet(ROWS), "plot.png": PICTURE, "load.py": "x = 1"},
    "mixed": {"a.jsonl": lines(ROWS[:9]), "b.csv": FRAME[9:20].to_csv(), "c.txt": "\n".join(TEXTS[20:])},
    "damaged": {"a.jsonl": lines(ROWS), "b.parquet": b"PAR1 cut", "c.zip": b"PK\3\4 cut"},
    "pictures": DOCUMENTS | {"topic0/a.png": PICTURE, "a.pdf": "%PDF-1.4", "a.docx": zipped({"a.xml": "<a/>"})},
    "text and ids": {"a.jsonl": lines(ROWS), "b.jsonl": lines([{"input_ids": [1, 2, 3]}] * 9)},
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_is_read_as_drafted(project, name):
    assert read_as_drafted(project, FOLDERS[name]).texts == TEXTS


@pytest.mark.slow
def test_binaries_among_documents_are_listed(project):
    for name, content in FOLDERS["pictures"].items():
        project.write(f"a/{name}", content)
    built = project.source(files="a").build()
    assert built.texts() == TEXTS and "1 as it is not text" in built.manifest["warnings"][0]
    listed = {"a/a.docx": "unreadable", "a/a.pdf": "unreadable", "a/topic0/a.png": "skipped"}
    assert {row["file"]: row["reason"] for row in built.removed} == listed


@pytest.mark.slow
def test_cache_files_and_old_shards_of_a_saved_data_set_are_left_out(project):
    import datasets

    datasets.Dataset.from_list(ROWS[:4]).save_to_disk(project.folder / "in", num_shards=2)
    datasets.Dataset.from_list(ROWS).save_to_disk(project.folder / "in")
    datasets.load_from_disk(project.folder / "in").map(lambda row: {"text": "mapped"})
    assert len(list(project.folder.glob("in/*.arrow"))) == 4
    assert read_as_drafted(project, {}).texts == read(project.source(files="in/*.arrow")).texts == TEXTS


def test_hive_partitions_are_fields_at_any_depth(project):
    rows = [row | {"site": ["a/b c", None][row["id"] % 2], "year": 2020 + row["id"] % 3} for row in ROWS]
    pq.write_to_dataset(pa.Table.from_pylist(rows), project.folder / "a/more", ["site", "year"])
    found = read(project.source(files="a", keep=["id", "site", "year"]))
    rebuilt = [own | {"text": text} for own, text in zip(found.columns, found.texts, strict=True)]
    assert sorted(rebuilt, key=lambda row: row["id"]) == rows


CALL = {"type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
PARTS = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}, {"type": "text", "value": " here"}]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"from": "human", "value": "Hello"}, "human: Hello"),
        ({"role": "model", "parts": [{"text": "Hello"}]}, "model: Hello"),
        ({"role": "user", "content": PARTS}, "user: Look here"),
        ({"role": "ai", "tool_calls": [CALL]}, 'ai: add({"a": 1})'),
        ({"role": "ai", "content": "Wait", "function_call": CALL["function"]}, 'ai: Wait\nadd({"a": 1})'),
        ({"role": "ai", "content": [{"type": "tool_use", "name": "add", "input": {"a": 1}}]}, 'ai: add({"a": 1})'),
        ({"role": "user", "content": [{"type": "tool_result", "content": PARTS[:1]}]}, "user: Look"),
    ],
)
def test_nothing_that_a_message_says_vanishes(project, message, text):
    project.write("a/a.jsonl", [{"messages": [message, message]}, {"messages": [{"speaker": "x"}]}])
    found = read(project.source(text="messages", chat=True))
    assert found.texts == [f"{text}\n{text}"] and "not a list of messages" in found.others[0]


IDS = [[number + 1, 7, 50256] for number in range(20)]


@pytest.mark.parametrize("array", [np.array(IDS, "<u2").ravel(), np.array(IDS, "<i8"), np.array(IDS, ">u4")])
def test_the_header_of_npy_is_not_tokens(project, array):
    np.save(project.write("in/a.npy", b""), array)
    assert read_as_drafted(project, {}).texts == IDS
    with pytest.raises(CorpusError, match=f"holds {array.dtype.name}, not int32"):
        read(project.source(files="in/*", format="flat", dtype="int32", eos_id=50256))


def test_an_llmc_shard_has_a_header_and_its_marker_comes_first(project):
    ids = np.roll(np.array(IDS, "<u2"), 1)
    shard = np.array([20240520, 1, ids.size] + [0] * 253, "<i4").tobytes() + ids.tobytes()
    assert read_as_drafted(project, {"train_000001.bin": shard}).texts == [*IDS[:-1], IDS[-1][:-1]]
    project.write("in/train_000001.bin", shard[:-2])
    with pytest.raises(CorpusError, match="header counts 60 ids"):
        read(project)


LARGE = {
    "a.jsonl.gz": gzip.compress(lines(ROWS), 0),
    "a.json": json.dumps(ROWS, indent=1),
    "lines.json": lines(ROWS),
    "comment.json": ONE_FILE["comment.json"],
    "key.json.gz": gzip.compress(ONE_FILE["key.json"].encode(), 0),
    "a.csv": "A title\n" + pd.DataFrame({"id": 1, "text": WRAPPED}).to_csv(),
    "no-header.csv": ONE_FILE["no-header.csv"],
    "a.tar": tar({"a.jsonl": lines(ROWS[:2]), "b.jsonl": lines(ROWS[2:45]), "c.parquet": parquet(ROWS[45:])}),
}


@pytest.mark.parametrize("name", LARGE)
def test_one_large_file_is_divided_without_changing_its_documents(project, monkeypatch, name):
    monkeypatch.setattr("corpus_assets.stages.ingest.pieces.PIECE_BYTES", 1000)
    found = read_as_drafted(project, {name: LARGE[name]})
    assert found.texts == (WRAPPED if name == "a.csv" else TEXTS) and found.pieces > 5


@pytest.mark.slow
def test_a_divided_file_gives_the_same_release_and_leaves_no_copy(project, monkeypatch):
    project.write("a/a.tar", LARGE["a.tar"])
    whole = project.materialize(output="whole")
    monkeypatch.setattr("corpus_assets.stages.ingest.pieces.PIECE_BYTES", 1000)
    divided = project.materialize(output="out")
    assert divided.processed("cleaned_text") > 5 and divided.kept == whole.kept and divided.ids == whole.ids
    assert not [file for file in project.folder.glob("out/**/*") if file.is_file() and b'"id": 40' in file.read_bytes()]
    assert len(project.materialize(clean={"min_chars": 2}).kept) == len(TEXTS)


def test_an_oversized_parquet_row_is_refused_before_it_is_decoded(project, monkeypatch):
    monkeypatch.setattr("corpus_assets.readers.formats.parquet._SAFE_CHUNK_BYTES", 0)
    file = project.write("a/a.parquet", b"")
    pq.write_table(pa.table({"text": ["one", "x" * 200_000, "three"]}), file, 1, compression="zstd")
    data, chunk = bytearray(file.read_bytes()), pq.read_metadata(file).row_group(1).column(0)
    data[chunk.dictionary_page_offset : chunk.data_page_offset] = bytes(
        chunk.data_page_offset - chunk.dictionary_page_offset
    )
    file.write_bytes(data)  # decoding that row would now fail
    found = read(project.source(max_record_bytes=100_000))
    assert found.texts == ["one", "three"] and "max_record_bytes" in found.others[0]
