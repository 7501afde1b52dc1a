"""Sources on the Hub and on plain web servers, against servers on loopback."""

import gzip
import io
import json
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError, TransientError
from corpus_assets_tests.support.hub import Hub
from corpus_assets_tests.support.variants import JSONL, SAME_RECORDS, TEXTS
from corpus_assets_tests.support.web import WebServer, record_requests, refusing

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("corpus_assets.readers.retries.FIRST_PAUSE", 0)


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)  # it is no dependency of ours
    with WebServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def hub_server():
    with record_requests(Hub()) as server:
        yield server
        server.shutdown()


@pytest.fixture
def hub(hub_server):
    hub_server.requests, hub_server.refuse = [], lambda request: None
    return hub_server


def from_hub(project, hub, files, glob="data/*", token="hf_tester"):
    hub.commit(files)
    return project.source(
        files=f"hf://datasets/owner/name/{glob}", storage_options={"endpoint": hub.url, "token": token}
    )


@pytest.mark.parametrize(
    ("name", "status", "path"),
    [
        ("a.parquet", 401, "/resolve/"),
        ("a.jsonl.bz2", 403, "/resolve/"),
        ("a.parquet", 401, "/tree/"),
        ("a.parquet", 401, ""),
    ],
)
def test_a_gated_data_set_is_named_as_that_and_read_with_a_token(project, hub, name, status, path):
    def gate(request):
        closed = path in request.path and request.headers["Authorization"] != "Bearer hf_accepted"
        return (status, {"X-Error-Code": "GatedRepo"}) if closed else None

    hub.refuse, files = gate, {f"data/{name}": SAME_RECORDS[name]}
    with pytest.raises(CorpusError, match=f"HTTP {status}.*gated.*accept its terms.*HF_TOKEN") as refusal:
        from_hub(project, hub, files).build()
    assert "damaged" not in str(refusal.value) and not isinstance(refusal.value, TransientError)
    assert from_hub(project, hub, files, token="hf_accepted").build().texts() == TEXTS


@pytest.mark.parametrize("format", ["parquet", "jsonl.gz"])
def test_a_hub_file_takes_a_few_requests(project, hub, format):
    rng, stream = random.Random(0), io.BytesIO()
    rows = [{"text": f"row {n}", "url": rng.randbytes(10_000).hex()} for n in range(600)]
    if format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), stream, row_group_size=20)
    else:
        stream.write(gzip.compress("\n".join(map(json.dumps, rows)).encode(), 0))
    project = from_hub(project, hub, {f"data/a.{format}": stream.getvalue()})
    built = project.build(sources=[project.settings["sources"][0] | {"group": {"digest": "url"}}])
    assert len(built.kept) == 600 and stream.tell() > 10_000_000
    assert sum("/resolve/" in path for path, _ in hub.requests) <= 4


def test_listing_the_hub_does_not_take_a_request_for_each_folder(project, hub):
    files = {f"data/{n:02d}/a.jsonl": b'{"text": "%d"}' % n for n in range(30)} | {"data/00/deep/b.jsonl": JSONL}
    assert from_hub(project, hub, files, "data/*/*.jsonl").build().texts() == list(map(str, range(30)))
    assert sum("/api/" in path for path, _ in hub.requests) <= 4


@pytest.mark.parametrize(
    ("path", "headers"),
    [("/api/", {"Retry-After": 1}), ("/resolve/", {"RateLimit": '"api";r=0;t=1'})],
)
def test_the_pause_that_the_hub_asks_for_is_kept(project, hub, path, headers):
    hub.refuse = refusing(429, 1, path, headers)
    assert from_hub(project, hub, {"data/a.jsonl": JSONL}).build().texts() == TEXTS
    refused, again, *_ = (time for asked, time in hub.requests if path in asked)
    assert again - refused >= 1


def test_a_pause_of_hours_is_reported_and_not_waited_for(project, hub):
    hub.refuse = refusing(429, 1, "/resolve/", {"Retry-After": 7200})
    with pytest.raises(TransientError, match="a.parquet.*pause of 7,200 s"):
        from_hub(project, hub, {"data/a.parquet": SAME_RECORDS["a.parquet"]}).build()


@pytest.mark.parametrize("name", ["plain.jsonl", "a.parquet", "file.arrow", "members.jsonl.gz", "pretty.json"])
@pytest.mark.parametrize("lacks", [(), ("ranges",), ("ranges", "lengths")], ids=["all", "no ranges", "no lengths"])
def test_any_web_server_will_do(project, web, small_pieces, name, lacks):
    web.files[name] = SAME_RECORDS[name]
    vars(web).update(dict.fromkeys(lacks, False))
    assert project.source(files=f"{web.url}/{name}").build().texts() == TEXTS


def test_a_glob_follows_index_pages_or_says_that_there_are_none(project, web):
    web.files = {
        "d/1/é a.jsonl": JSONL,
        "d/2/b.jsonl": JSONL,
        "d/2/empty.jsonl": b"",
        "d/2/b.txt": b"no",
        "d/c.jsonl": b"no",
    }
    assert project.source(files=f"{web.url}/d/*/*.jsonl").build().texts() == TEXTS * 2
    web.indexes = False
    with pytest.raises(CorpusError, match="does not list this folder.*give each file's URL"):
        project.build()


@pytest.mark.parametrize("header", ["Last-Modified", "ETag", None])
def test_a_changed_file_of_the_same_size_is_read_again(project, web, header):
    project.source(files=f"{web.url}/a.jsonl")
    for day, text in [(1, "old"), (2, "new")]:
        web.files["a.jsonl"] = json.dumps({"text": text}).encode()
        web.headers = {header: f"Mon, 0{day} Jan 2024 00:00:00 GMT"} if header else {}
        assert project.materialize().texts() == [text]
    assert project.materialize().processed("cleaned_text") == 0


@pytest.mark.parametrize(
    ("status", "after", "message"),
    [(503, 0, "503.*try again"), (503, 2, "503.*try again"), (403, 2, "refuses access"), (404, 0, "no file matches")],
)
def test_a_failing_server_is_not_taken_for_a_missing_or_damaged_file(project, web, status, message, after):
    web.files["a.parquet"], web.headers = SAME_RECORDS["a.parquet"], {"ETag": '"1"'}
    web.refuse = refusing(status, 99, after=after)
    with pytest.raises(CorpusError, match=message) as failure:
        project.source(files=f"{web.url}/a.parquet").build()
    assert isinstance(failure.value, TransientError) == (status == 503) and "damaged" not in str(failure.value)


def test_a_broken_download_resumes_where_it_broke(project, web):
    web.files["a.jsonl"], web.hang_up_after, web.refuse = JSONL, 1000, refusing(503, 2)
    assert project.source(files=f"{web.url}/a.jsonl").build().texts() == TEXTS
