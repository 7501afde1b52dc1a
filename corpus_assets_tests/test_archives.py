"""Containers: tar, zip and compression, around any format."""

import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.readers.content import zstd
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
