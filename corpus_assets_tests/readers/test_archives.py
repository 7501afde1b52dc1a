"""Containers: tar, zip and compression, around any format."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.document_browser import DocumentBrowser
from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.errors import CorpusError
from corpus_assets.readers.content import zstd
from corpus_assets.recipe.file import load_recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.verify.tables import check_tables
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
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.variants import SAME_RECORDS
from corpus_assets_tests.support.variants import TEXTS as AWKWARD_TEXTS

JSONL = lines(ROWS)
CSV = "id,text\n" + "".join(f"{row['id']},{row['text']}\n" for row in ROWS)
DOCUMENTS = {f"d/{number:02d}.txt": text for number, text in enumerate(TEXTS)}


def long_window(data):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(data) + packer.flush()


PACKED = {
    "notes.tgz": gzip.compress(tar({"x/README.md": "Hello.", "x/LICENSE": "MIT", "x/a.jsonl": JSONL})),
    "parquet.tar.zst": zstd.compress(tar({"a.parquet": parquet(ROWS[:9]), "b.parquet": parquet(ROWS[9:])})),
    "nested.zip": zipped({"b.zip": zipped({"c.jsonl.gz": gzip.compress(JSONL)})}),
    "openwebtext.tar.xz": lzma.compress(tar({"web/urlsf_data.xz": lzma.compress(tar(DOCUMENTS))})),
    "pictures.tar.bz2": bz2.compress(tar(DOCUMENTS | {"d/logo.png": PICTURE})),
    "mac.zip": zipped({"a.jsonl": JSONL, "__MACOSX/._a.jsonl": b"\0\5\x16\7", ".DS_Store": b"\0\0\0\1Bud1"}),
    "two-fields.zip": zipped({"a.jsonl": lines({"body": text} for text in TEXTS[:9]), "b.jsonl": lines(ROWS[9:])}),
    "wikitext.zip": zipped({"wiki.train.raw": "\n".join(TEXTS)}),
    "webdataset.tar": tar(DOCUMENTS | {name.replace("txt", "json"): f'{{"key": "{name}"}}' for name in DOCUMENTS}),
    "joined.tar": tar({"a.jsonl": lines(ROWS[:9])}) + tar({"b.jsonl": lines(ROWS[9:])}),
    "unpacked-by-a-browser.tar.gz": tar(DOCUMENTS),
    "tar": tar(DOCUMENTS),
    "zip": zipped({"a.csv": CSV}),
    "RC_2020-01.zst": long_window(JSONL),
    "export.gz": gzip.compress(CSV.encode()),
    "part-00000": gzip.compress(JSONL),
    "000000_0": parquet(ROWS),
    "wiki_00": JSONL,
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_download_is_read_as_drafted(project, name):
    assert read_as_drafted(project, {name: PACKED[name]}).texts == TEXTS


@pytest.mark.parametrize("pack", [tar, zipped])
def test_an_archive_holds_any_format(project, pack):
    project.write("a/all.tar" if pack is tar else "a/all.zip", pack(SAME_RECORDS))
    assert read(project).texts == AWKWARD_TEXTS * len(SAME_RECORDS)


def test_members_chooses_among_them(project):
    project.write("a/a.zip", zipped({"x/train.jsonl": lines(ROWS[:9]), "x/test.jsonl": lines(ROWS[9:])}))
    assert read(project.source(members="*/train.*")).texts == TEXTS[:9]


def test_a_members_path_is_only_a_name(project, small_pieces):
    stream, outside = io.BytesIO(), project.write("elsewhere/own.txt", "Not in the archive.")
    with tarfile.open(fileobj=stream, mode="w") as archive:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
    project.write("a/a.tar", stream.getvalue() + tar({"../up.txt": "Up.", str(outside): "Absolute."}))
    assert read(project.source(separator="file")).texts == ["Up.", "Absolute."]
    assert outside.read_text() == "Not in the archive." and not list(project.folder.rglob("up.txt"))


def test_archives_nest_four_deep_and_no_more(project):
    data = zipped({"a.jsonl": JSONL})
    for _ in range(3):
        data = zipped({"a.zip": data})
    project.write("a/a.zip", data)
    assert read(project).texts == TEXTS
    project.write("a/a.zip", zipped({"a.zip": data}))
    with pytest.raises(CorpusError, match="a/a.zip.*nest more than 4 deep"):
        read(project)


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.zip", "a.tar.zst"])
def test_a_file_that_unpacks_to_too_much_is_refused_in_little_memory(project, monkeypatch, name):
    monkeypatch.setattr("corpus_assets.readers.content.FREE_EXPANSION", 1_000_000)
    data = JSONL + b" " * 20_000_000
    packed = {"a.zip": lambda: zipped({"a.jsonl": data}), "a.tar.zst": lambda: zstd.compress(tar({"a.jsonl": data}))}
    project.write(f"a/{name}", packed.get(name, lambda: zstd.compress(data))())
    tracemalloc.start()
    with pytest.raises(CorpusError, match=f"a/{name}.*max_expansion"):
        read(project)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 2 and read(project.source(max_expansion=10**6)).texts == TEXTS


DAMAGED = {
    "between-members.tar": tar(DOCUMENTS)[:10240],
    "within-a-member.tar": tar({"a.jsonl": JSONL})[:3000],
    "header.tar": tar(DOCUMENTS)[:2048] + b"x" * 512 + tar(DOCUMENTS)[2560:],
    "cut.zip": PACKED["mac.zip"][:-30],
    "flipped.zip": PACKED["mac.zip"][:500] + b"x" + PACKED["mac.zip"][501:],
    "inner.tar": tar({"a.jsonl.gz": gzip.compress(JSONL)[:-20]}),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_archive_stops_the_build_by_name(project, name):
    project.write(f"a/{name}", DAMAGED[name])
    with pytest.raises(CorpusError, match=f"a/{name}.*damaged"):
        read(project)


@pytest.fixture(scope="module")
def built_from_members(tmp_path_factory, tokenizer_file):
    """The project, its release, and each text's file and row. The tar is divided, within a member too."""
    project = Project(tmp_path_factory.mktemp("members"), tokenizer_file)
    inner = zipped({"c.jsonl": lines(ROWS[40:44]), "y/b.jsonl": lines(ROWS[44:46])})
    first = tar({"./x/a.jsonl": lines(ROWS[:2]), "x/b.jsonl": lines(ROWS[2:38]), "in.zip": inner})
    project.write("a/a.tar", first + tar({"x/a.jsonl": lines(ROWS[38:40])}))  # a name may come twice
    project.write("a/plain.jsonl", ROWS[46:])
    files = {
        "a/a.tar/x/a.jsonl": TEXTS[:2] + TEXTS[38:40],
        "a/a.tar/x/b.jsonl": TEXTS[2:38],
        "a/a.tar/in.zip/c.jsonl": TEXTS[40:44],
        "a/a.tar/in.zip/y/b.jsonl": TEXTS[44:46],
        "a/plain.jsonl": TEXTS[46:],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpus_assets.stages.ingest.pieces.PIECE_BYTES", 3000)
        built = project.build()
    return project, built, {text: (file, row) for file, own in files.items() for row, text in enumerate(own)}


def test_a_members_name_is_part_of_file_and_its_rows_are_its_own(built_from_members):
    _, built, places = built_from_members
    assert {text: (row["file"], row["row"]) for text, row in zip(built.texts(), built.kept, strict=True)} == places
    assert [(one["file"], one["records"]) for one in built.manifest["inputs"]] == [
        ("a/a.tar", 46),
        ("a/plain.jsonl", 2),
    ]


def test_explain_finds_a_member_by_its_name(built_from_members):
    _, built, _ = built_from_members
    finder = Finder(ReleaseFolder.open(built.folder))
    for name in ["a/a.tar/x/b.jsonl", "x/b.jsonl", "/data/a/a.tar/x/b.jsonl"]:
        assert [record["uid"] for record in finder.by_row(name, 35)] == [built.kept[37]["uid"]]
    for name, message in [("b.jsonl", "several"), ("c.jsonl", "it has 4 records"), ("a.tar", "name a member")]:
        with pytest.raises(CorpusError, match=message):
            finder.by_row(name, 35)


def test_a_members_text_is_found_again_without_the_work_folder(built_from_members):
    project, built, places = built_from_members
    shutil.rmtree(project.folder / "out/work")
    shown = DocumentBrowser(load_recipe(project.file)).documents([row["uid"] for row in built.kept])
    assert {one.content.text: (one.file, one.row) for one in shown} == places


@pytest.mark.parametrize(
    ("number", "change"),
    [(3, {"row": 0}), (3, {"row": 99}), (2, {"file": "a/a.tar/x/other"}), (46, {"file": "a/plain.jsonl/x"}), (0, None)],
)
def test_verification_accounts_for_members(built_from_members, tmp_path, number, change):
    _, built, _ = built_from_members
    folder, rows = shutil.copytree(built.folder, tmp_path / "copy"), built.kept.copy()
    rows[number : number + 1] = [rows[number] | change] if change else []
    file = folder / "provenance/document-splits.parquet"
    pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(file)), file)
    assert re.search("have a gap|in neither", str(vars(check_tables(folder, ReleaseFolder.open(folder).manifest))))


def test_a_wider_glob_cannot_hide_the_groups_within_an_archive(project):
    project.write("dump/2025/a.zip", zipped({f"repo{n // 2}/{n}.txt": text for n, text in enumerate(TEXTS)}))
    settings = {"separator": "file", "group": {"folder": 1}}
    first = project.source(files="dump/2025/*.zip", **settings).build(split={"validation": 500})
    assert len(first.table("source-families")) == 24
    assert project.source(files="dump/2025/*", **settings).build().files("validation/") == first.files("validation/")
    with pytest.raises(CorpusError, match="files of source a.*within an archive"):
        project.source(files="dump/*/*.zip", **settings).build()
