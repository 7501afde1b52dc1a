"""One large WARC file is read in ranges, and gives what it gives when read whole."""

import gzip

import pytest

from corpus_assets.readers.content import zstd
from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.readers.test_crawls import record, response
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web import WebServer


def awkward_records():
    """Pages, among them records with wrong lengths and a download that is itself a WARC."""
    records = [response(text.encode()) for text in documents(60)]
    inner = b"".join(records[:12])
    records[20] = response(inner + gzip.compress(inner, 0), "application/warc")
    for number in range(30, 50, 2):
        records[number] = record("conversion", b"x" * 900, "text/plain", fields={"Content-Length": 5000 + number})
    return records


FORMS = {
    "a.warc": b"".join,
    "a.warc.gz": lambda records: b"\0\0".join(gzip.compress(record, 0) for record in records),
    "whole.warc.gz": lambda records: gzip.compress(b"".join(records)),
    "a.warc.zst": lambda records: zstd.compress(b"".join(records)),
}


@pytest.mark.parametrize("name", FORMS)
def test_ranges_give_the_release_that_the_whole_file_gives(project, monkeypatch, name):
    project.write(f"a/{name}", FORMS[name](awkward_records()))
    whole = project.source(max_unreadable=0.5).build()
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1500)
    spans = [piece.spans[0] for piece in project.stage("raw_sources", output="divided").raw.pieces]
    assert len(spans) > 10 and {bool(span.part.copy) for span in spans} == {name.startswith(("whole", "a.warc.zst"))}
    divided = project.build()
    assert len(whole.kept) == 49 and divided.texts() == whole.texts()
    assert divided.manifest["warnings"] == whole.manifest["warnings"] and divided.removed == whole.removed


def test_a_remote_file_is_read_in_ranges_without_a_copy(project, small_pieces):
    texts = documents(60)
    with WebServer() as server:
        server.files["a.warc.gz"] = b"".join(gzip.compress(response(text.encode())) for text in texts)
        found = project.source(files=f"{server.url}/a.warc.gz").stage("raw_sources").raw.pieces
        assert len(found) > 3 and not any(piece.spans[0].part.copy for piece in found)
        assert project.build().texts() == texts
        server.shutdown()


def test_a_source_that_joins_records_keeps_a_warc_whole_whatever_its_name(project, small_pieces):
    project.write("a/crawl", b"".join(response(text.encode()) for text in documents(40)))
    assert len(project.source(join=16).build().kept) == 3
