"""`max_damaged_files`: a damaged file gives no record, is named, and is tried again."""

import errno
import gzip
import io
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.commands.inspect.release_diff import changed_inputs
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError, ResumableError, TransientError
from corpus_assets.pipeline.damaged_files import may_heal
from corpus_assets.readers import records, retries
from corpus_assets.recipe.file import load_recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.support.project import TINY, Messages, thread_workers
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web import WebServer, refusing


def packed(texts):
    return gzip.compress("".join(json.dumps({"text": text}) + "\n" for text in texts).encode(), mtime=0)


def write_files(project, count, damaged, each=3):
    """Return the texts of the sound files. A damaged one lacks only its trailer, so all its records could be read."""
    texts = [documents(each, number) for number in range(count)]
    for number in range(count):
        project.write(f"a/{number}.jsonl.gz", packed(texts[number])[: -5 if number in damaged else None])
    return [text for number in range(count) if number not in damaged for text in texts[number]]


def damaged_in(built):
    return [entry["file"] for entry in built.manifest.get("damaged_files", [])]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0)
    with WebServer() as server:
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "limit, message",
    [
        (0, r"a/\d.jsonl.gz: it is cut short.*set the source's max_damaged_files$"),
        (1, r"2 of 5 files are damaged or missing, over its max_damaged_files \(1\). The first is a/1.jsonl.gz: it is"),
        ("39%", r"over its max_damaged_files \(39%\)"),
        ("150%", "max_damaged_files: '150%' is neither a count nor a share"),
        (-1, "neither a count nor a share"),
    ],
)
def test_too_much_damage_stops_the_build(project, limit, message):
    write_files(project, 5, {1, 3})
    with pytest.raises(CorpusError, match=message):
        project.source(max_damaged_files=limit).build()


def test_a_bundle_loses_only_its_damaged_files_and_the_build_repeats(project, monkeypatch):
    monkeypatch.setattr(pieces, "BUNDLE_ABOVE_FILES", 2)
    texts = write_files(project, 6, {0, 3})
    (project.folder / "a/gone.jsonl").symlink_to("nowhere")
    first = project.source(max_damaged_files=3).materialize()
    assert first.texts() == texts and not first.removed and len(first.manifest["inputs"]) == 4
    assert damaged_in(first) == ["a/0.jsonl.gz", "a/3.jsonl.gz", "a/gone.jsonl"]
    card = (first.folder / "README.md").read_text()
    assert "a/3.jsonl.gz | it is cut short" in card and "a/gone.jsonl | it is missing |" in card
    again = project.run()
    assert again.folder == first.folder and again.processed("cleaned_text") == 0
    shutil.rmtree(project.folder / "out/work")
    assert project.run().folder == first.folder
    shutil.rmtree(project.folder / "out")
    for key in range(4):  # as a backfill does
        project.run(["raw_sources", "cleaned_text"], {key}, sizes=TINY)
    assert project.run(["document_tokens", "token_binaries", "verification_report"]).sums == first.sums


def parquet_with_one_bad_row_group():
    stream = io.BytesIO()
    pq.write_table(pa.table({"text": documents(60, 9)}), stream, row_group_size=5)
    data, column = bytearray(stream.getvalue()), pq.read_metadata(stream).row_group(7).column(0)
    data[column.dictionary_page_offset : column.dictionary_page_offset + 40] = bytes(40)
    return bytes(data)


@pytest.mark.parametrize("name", ["big.parquet", "big.jsonl.gz"])
def test_a_divided_file_goes_whole_when_one_part_is_damaged(project, small_pieces, name):
    texts = write_files(project, 2, ())
    project.write(f"a/{name}", parquet_with_one_bad_row_group() if "parquet" in name else packed(documents(60))[:-5])
    built = project.source(max_damaged_files=1).build()
    assert built.texts() == texts and not built.removed and damaged_in(built) == [f"a/{name}"]


def test_max_documents_plan_and_a_pilot_pass_over_damage(project):
    texts = write_files(project, 5, {1, 4})
    project.write("a/0.parquet", b"PAR1 and no footer")
    recipe = load_recipe(project.source(max_damaged_files="50%").file)
    assert make_plan(Context.of(recipe, thread_workers(), Messages()), False).sample.total("documents") == 9
    assert project.run(share=1).texts() == texts
    built = project.source(max_damaged_files="50%", max_documents=5).build(workers=8)
    assert built.texts() == texts[:5] and damaged_in(built) == ["a/0.parquet", "a/1.jsonl.gz"]


def test_heldouts_and_takedowns_outlast_damage_to_their_file(project):
    write_files(project, 4, (), each=15)
    project.source(max_damaged_files=1).configure(split={"validation": 4000, "test": 0})
    first = project.build()
    file = next(row["file"] for row in first.kept if row["split"] == 1)
    uid = next(row["uid"] for row in first.kept if row["file"] == file and row["split"] == 0)
    project.build(exclude={"uids": [uid]})
    sound = (project.folder / file).read_bytes()
    project.write(file, sound[:-5])
    second = project.build()
    assert damaged_in(second) == [file] and second.files("validation/") == first.files("validation/")
    assert second.table("carried")
    project.write(file, sound)
    third = project.build()
    assert not damaged_in(third) and third.kept == [row for row in first.kept if row["uid"] != uid]
    manifests = [ReleaseFolder.open(built.folder).manifest for built in (first, second, third)]
    assert [change.change for n in (0, 1) for change in changed_inputs(*manifests[n : n + 2])] == [
        "damaged",
        "restored",
    ]


def test_a_refresh_tries_a_file_again_though_its_stamp_is_the_same(project, server):
    sound = packed(["second"])
    server.headers["ETag"] = '"the same"'
    server.files |= {"0.jsonl.gz": packed(["first"]), "1.jsonl.gz": sound[:-8] + bytes(8)}
    recipe = load_recipe(project.source(files=f"{server.url}/*", max_damaged_files=1).file)
    assert project.build().texts() == ["first"] and may_heal(recipe)
    server.files["1.jsonl.gz"] = sound
    assert project.build().texts() == ["first", "second"] and not may_heal(recipe)


def test_a_failing_server_is_not_damage(project, server):
    server.files |= {"0.jsonl.gz": packed(["first"]), "1.jsonl.gz": packed(["second"])}
    server.refuse = refusing(503, 1000, "1.jsonl", after=1)
    with pytest.raises(TransientError):
        project.source(files=f"{server.url}/*", max_damaged_files=1).build()
    server.refuse = refusing(503, 2, "1.jsonl", after=1)
    assert project.build().texts() == ["first", "second"]


@pytest.mark.parametrize("fault", ["wrong bytes once", "a stale mount"])
def test_a_passing_fault_of_a_disk_is_not_damage(project, monkeypatch, fault):
    texts, open_raw, calls = write_files(project, 2, ()), records.open_raw, []

    def faulty(file, options):
        calls.append(file.name)
        if file.name == "a/1.jsonl.gz" and fault == "a stale mount":
            raise OSError(errno.ESTALE, "Stale file handle")
        is_first = file.name == "a/1.jsonl.gz" and calls.count(file.name) == 1
        return io.BytesIO(b"garbage") if is_first else open_raw(file, options)

    monkeypatch.setattr("corpus_assets.pipeline.stages.check_before_cleaning", lambda *_: None)
    monkeypatch.setattr(records, "open_raw", faulty)
    project.source(max_damaged_files=1)
    if fault == "a stale mount":
        with pytest.raises(ResumableError, match="Stale file handle"):
            project.build()
    else:
        assert project.build().texts() == texts and calls.count("a/1.jsonl.gz") == 3


def test_a_classifier_that_met_other_damage_gives_another_release_id(project, server):
    server.headers["ETag"] = '"same"'
    files = [
        gzip.compress("".join(json.dumps({"text": text}) + "\n" for text in documents(40, n)).encode()) for n in (1, 2)
    ]
    server.files |= {"0.jsonl.gz": files[0], "1.jsonl.gz": files[1][:-8] + bytes(8)}
    project.write("good/0.jsonl", documents(20, 7))
    project.source(
        files=f"{server.url}/*", max_damaged_files=1, steps=[{"classify": {"train": {"positive": "good/*"}}}]
    )
    assert project.build().manifest["classifiers"][0]["report"]["examples"]["negative"] == 40
    server.files["1.jsonl.gz"] = files[1]
    warm = project.build(fresh=True)
    shutil.rmtree(project.folder / "out")
    cold = project.build()
    assert (warm.manifest["id"] == cold.manifest["id"]) == (warm.sums == cold.sums)


def test_explain_and_a_takedown_that_finds_nothing_point_to_the_damage(project):
    write_files(project, 2, (1,))
    built = project.source(max_damaged_files=1).build(exclude={"uids": [7]})
    opened = ReleaseFolder.open(built.folder)
    assert any("uid 7; if it is in a damaged or missing file" in warning for warning in opened.manifest.warnings)
    with pytest.raises(CorpusError, match="it was damaged or missing, and gave no record"):
        Finder(opened).by_row(damaged_in(built)[0].rpartition("/")[2], 0)
