import gzip
import json
import random

import pyarrow as pa
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.progress import Observer
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.variants import JSONL, ROWS, SAME_RECORDS, TEXTS, delimited, parquet

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", SAME_RECORDS)
def test_every_form_gives_the_same_documents(project, small_pieces, name):
    project.write(f"a/{name}", SAME_RECORDS[name])
    built = project.build(sizes=TINY)
    assert built.texts() == TEXTS and not built.removed
    assert [row["row"] for row in built.kept] == list(range(len(TEXTS)))


def test_a_folder_that_datasets_saved(project):
    import datasets

    datasets.Dataset.from_list(ROWS).save_to_disk(project.folder / "saved", num_shards=2)
    assert project.source(files="saved").build().texts() == TEXTS


@pytest.mark.parametrize("name", ["n.jsonl", "n.parquet"])
def test_dots_reach_nested_fields(project, name):
    rows = [{"doc": {"body": text, "other": 1}} for text in TEXTS] + [{"doc": None}]
    project.write(f"a/{name}", rows if name == "n.jsonl" else parquet(pa.Table.from_pylist(rows)))
    built = project.source(text="doc.body").build()
    assert built.texts() == TEXTS and built.reasons() == {len(TEXTS): "empty"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("separator", "glue"),
    [("line", "\n\n"), ("blank_line", "\n \n\n\n"), ("<|end|>", "<|end|>"), ("\n--\n", "\n--\n"), ("==", "======")],
)
def test_a_text_file_is_divided_among_pieces_without_changing_its_documents(
    project, small_pieces, separator, glue, line_end
):
    texts = documents(150, words=(1, 40)) + documents(1, words=(3000, 3000)) + ["the end"]
    texts = texts if separator == "line" else [text.replace(". ", ".\n") for text in texts]
    project.write("a/big.txt", "\ufeff" + (glue.join(texts) + glue).replace("\n", line_end))
    built = project.source(separator=separator).materialize(sizes=TINY)
    assert built.texts() == texts
    assert all(values["files"] for values in built.reports["raw_sources"].by_partition.values())


def test_a_folder_of_files_is_grouped_by_top_folder(project):
    names = ["x/1.py", "x/deep/2.md", "y/3.txt", "4.txt", "5.txt"]
    for name, text in zip(names, documents(5), strict=True):
        project.write(f"my docs [v2]/{name}", text)
    project.write("my docs [v2]/x/empty.py", "")
    built = project.source(files="my docs [v2]").build()
    family = {row["file"].partition("/")[2]: row["family"] for row in built.kept}
    assert family["x/1.py"] == family["x/deep/2.md"] and len(set(family.values())) == 4
    assert [row["reason"] for row in built.removed] == ["empty"]


def test_many_small_files_are_bundled_and_a_new_one_disturbs_one_bundle(project):
    for number, text in enumerate(documents(1500, words=(5, 9))):
        project.write(f"a/{number:04d}.txt", text)
    first = project.source(separator="file").materialize()
    project.write("a/0700b.txt", "a new one")
    assert len(first.kept) == 1500 and 1 < first.processed("cleaned_text") < 20
    assert 1 <= project.materialize().processed("cleaned_text") <= 2


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "a.txt"), ("utf-16", "a.txt"), ("utf-16-le", "a.txt"), ("latin-1", "a.csv")]
)
def test_another_encoding_is_asked_for_by_name_and_then_read(project, encoding, name):
    texts = ["café au lait", "naïve déjà vu"]
    project.write(f"a/{name}", "\n".join(["text"] * (name == "a.csv") + texts).encode(encoding))
    settings = {"separator": "line"} if name == "a.txt" else {}
    with pytest.raises(CorpusError, match="set encoding"):
        project.source(**settings).build()
    assert project.source(encoding=encoding, **settings).build().texts() == texts


def test_empty_things_are_listed_or_passed_over(project):
    project.write("a/rows.jsonl", ["kept", "", " \n\u00a0", {"text": None}, {"other": 1}, {"text": float("nan")}])
    for name, content in [
        ("b.jsonl", ""),
        ("c.parquet", ""),
        ("d.csv", "text\n"),
        ("e.json", "[]"),
        ("f.jsonl.gz", gzip.compress(b"")),
    ]:
        project.write(f"a/{name}", content)
    project.write("a/g.parquet", parquet(pa.table({"text": pa.array([], pa.string())})))
    built = project.build()
    assert built.texts() == ["kept"] and built.reasons() == dict.fromkeys(range(1, 6), "empty")
    assert len(built.manifest["inputs"]) == 7


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "a\xffb"}', "encoding"),
        (b'{"text": "cut', "not JSON"),
        (b"[1, 2]", "not a JSON object"),
        (b'{"text": 7}', "not text"),
        (b'{"text": "x", "deep": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nests more than 200"),
        (b'{"text": "' + b"x" * 400_000 + b'"}', "max_record_bytes"),
    ],
    ids=range(6),
)
def test_one_bad_line_is_listed_and_the_rest_are_kept(project, line, cause):
    lines = [json.dumps({"text": f"row {number}"}).encode() for number in range(999)]
    project.write("a/a.jsonl", b"\n".join([*lines[:500], line, *lines[500:]]))
    built = project.source(max_record_bytes=300_000).materialize(sizes=TINY)
    assert len(built.kept) == 999 and built.reasons() == {500: "unreadable"}
    assert cause in built.removed[0]["detail"] and any("unreadable" in message for message in built.messages)


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.txt", b"one\nb\xffd\nthree", {"separator": "line"}),
        ("a.txt", b"one\n\n" + b"long " * 9000 + b"\n\nthree", {"separator": "blank_line"}),
        ("a.csv", b"id,text\n1,one\n2,b,ad\n3,three", {}),
        ("a.csv", b'text\none\n"' + b"long\n" * 9000 + b'"\nthree', {}),
        ("a.json", b'[{"text": "one"}, {"text": oops}, {"text": "three"}]', {}),
        ("a.json", json.dumps([{"text": text} for text in ("one", "],{" * 9000, "three")]), {}),
        ("a.parquet", parquet(pa.table({"text": [b"one", b"\xff", b"three"]})), {}),
        ("a.parquet", parquet(pa.table({"text": ["one", "long " * 9000, "three"]})), {}),
    ],
    ids=range(8),
)
def test_a_bad_record_in_any_format_costs_only_itself(project, name, content, settings):
    project.write(f"a/{name}", content)
    with pytest.raises(CorpusError, match=f"1 of 3 records are unreadable.*a/{name}, row 1.*max_unreadable"):
        project.source(max_record_bytes=9000, **settings).build(sizes=TINY)
    built = project.source(max_record_bytes=9000, max_unreadable="50%", **settings).build(sizes=TINY)
    assert built.texts() == ["one", "three"] and built.reasons() == {1: "unreadable"}


def test_half_a_surrogate_pair_is_repaired_and_counted(project):
    project.write("a/a.jsonl", '{"text": "a\\ud800b", "g": "\\udc00"}\n')
    built = project.source(group={"field": "g"}).build()
    assert built.texts() == ["a\ufffdb"] and built.manifest["edits"] == {"unpaired_surrogates": 1}


DAMAGED = {
    name: SAME_RECORDS[name][:-30]
    for name in SAME_RECORDS
    if name.lower().endswith(("z", "zst", "bz2", "parquet", "arrow"))
}
DAMAGED |= {
    "cut.json": json.dumps(ROWS)[:-9],
    "twice.json": json.dumps(ROWS) * 2,
    "open.csv": b'text\n"never closed\nmore',
    "really-gzip.jsonl": gzip.compress(JSONL),
    "really-parquet.csv": parquet(),
    "really-json.parquet": JSONL,
    "really-plain.jsonl.gz": JSONL,
    "really-plain.jsonl.zst": JSONL,
    "really-csv.jsonl": delimited(),
    "unknown.xyz": b"What ends a document here?",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_stops_the_build_by_name(project, name):
    project.write("a/good.jsonl", documents(10))
    project.write(f"a/{name}", DAMAGED[name])
    with pytest.raises(CorpusError, match=f"a/{name}"):
        project.build()
    assert not (project.folder / "out/latest").exists()


def test_a_file_of_nothing_but_bad_records_is_damaged_however_large_its_source(project):
    project.write("a/good.jsonl", [f"row {number}" for number in range(9000)])
    project.write("a/page.jsonl", "Entry not found")
    with pytest.raises(CorpusError, match="a/page.jsonl"):
        project.build()


@pytest.mark.parametrize("name", ["plain.jsonl", "comma.csv", "a.parquet", "stream.arrow"])
@pytest.mark.parametrize("mapping", [{"text": "body"}, {"group": {"field": "body"}}])
def test_a_missing_field_shows_those_found(project, name, mapping):
    project.write(f"a/{name}", SAME_RECORDS[name])
    with pytest.raises(CorpusError, match="field 'body'; the fields found are 'id', 'text'"):
        project.source(**mapping).build()


def test_a_glob_that_matches_nothing_says_where_it_looked(project):
    with pytest.raises(CorpusError, match=f"no file matches a/\\* in {project.folder}"):
        project.build()


def test_a_file_is_read_once_or_refused(project):
    project.write("a/A.JSONL", JSONL)
    assert project.source(files=["a/*.jsonl", "./a/A.JSONL"]).build().texts() == TEXTS
    with pytest.raises(CorpusError, match="a/A.JSONL: sources a and b both match it"):
        project.build(sources=[{"name": "a", "files": "a/*"}, {"name": "b", "files": "a/A*"}])


def test_a_host_is_one_group_and_a_missing_one_is_none(project):
    same = [
        "https://example.org/a",
        "HTTP://WWW.Example.ORG:8080/b",
        "example.org/c?x=//y",
        "//me@example.org.",
        "example.org:80",
    ]
    apart = [None, None, "", " ", "N/A", "N/A", "null", "null", "file:///a", "file:///b", "https://example.org.uk"]
    project.write("a/a.jsonl", [{"text": f"text {number}", "url": url} for number, url in enumerate(same + apart)])
    built = project.source(group={"host": "url"}).build()
    families = [row["family"] for row in built.kept]
    assert len(set(families[: len(same)])) == 1 and len(set(families)) == 1 + len(apart)
    assert [row["group"] for row in built.table("source-families")] == ["example.org", "example.org.uk"]


def test_huge_documents_are_built_whole(project):
    rng = random.Random(0)
    texts = [" ".join(documents(200)) * 40, "a" + " " * 500_000 + "b", "".join(rng.choices("abcdefgh", k=500_000))]
    project.write("a/a.jsonl", [*texts, " " * 500_000, *documents(50)])
    built = project.build(
        tokenizer={"train": "bpe", "vocab_size": 400, "family_share": 1}, dedup={"exact": True, "near": True}
    )
    assert built.texts()[:3] == texts and built.reasons() == {3: "empty"}


def test_max_documents_takes_the_first_records_and_opens_no_later_file(project, small_pieces):
    texts = documents(100)
    project.write("a/1.jsonl", texts[:30])
    project.write("a/2.jsonl", texts[30:])
    project.write("a/3.parquet", b"damaged")
    built = project.source(max_documents=41).build()
    assert built.texts() == texts[:41] and not built.removed
    assert built.manifest["max_documents"] == {"a": 41} and len(built.manifest["inputs"]) == 2


def test_a_file_that_changes_during_the_build_is_noticed(project):
    class Meddler(Observer):
        def progress(self, label, done, total):
            if (label, done) == ("Cleaning", 0):
                project.write("a/a.jsonl", ["new text"])

    project.write("a/a.jsonl", ["old text"])
    project.configure()
    with pytest.raises(CorpusError, match="a/a.jsonl: it changed during the build"):
        project.run(observer=Meddler())
    assert project.build().texts() == ["new text"]


def test_a_folder_gives_all_of_its_tables_or_a_message(project):
    for name, content in [("1.jsonl", JSONL), ("2.parquet", parquet()), ("_SUCCESS", ""), ("README.md", "notes")]:
        project.write(f"a/{name}", content)
    assert project.source(files="a").build().texts() == TEXTS * 2
    project.write("notes/1.txt", "a note")
    for settings, message in [({"files": ["a", "notes"]}, "two sources"), ({"separator": "line"}, "it is json")]:
        with pytest.raises(CorpusError, match=message):
            project.source(**settings).build()
    project.write("a/run.log", "done")
    with pytest.raises(CorpusError, match="other files such as a/run.log"):
        project.source(files="a").build()


def test_one_file_without_the_group_field_is_pointed_out(project):
    project.write("a/1.jsonl", [{"text": "one", "url": "a.example"}])
    project.write("a/2.jsonl", [{"text": "two", "URL": "a.example"}])
    assert "a/2.jsonl has the field 'url'" in project.source(group={"host": "url"}).build().manifest["warnings"][0]
    project.write("a/3.parquet", parquet())
    built = project.build()
    assert len(built.kept) == 2 + len(TEXTS) and "a/3.parquet has the field 'url'" in built.manifest["warnings"][1]


def test_quotes_that_would_swallow_rows_of_a_tsv_are_asked_about(project):
    project.write("a/a.tsv", 'id\ttext\n1\t"one\n2\ttwo\n3\tthree"\n')
    with pytest.raises(CorpusError, match="set quoted to false"):
        project.build()
    assert project.source(quoted=False).build().texts() == ['"one', "two", 'three"']
