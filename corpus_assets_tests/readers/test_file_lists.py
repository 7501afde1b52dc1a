"""`files: {list, base}`: the list's forms, and the requests that its files cost."""

import gzip
import json
import lzma

import boto3
import pytest
import yaml
from aiobotocore.client import AioBaseClient
from moto.server import ThreadedMotoServer

from corpus_assets.commands.init.recipe_draft import draft_recipe
from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.stages import inputs_stamp
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import s3_keys
from corpus_assets_tests.support.project import Messages, thread_workers
from corpus_assets_tests.support.text import documents
from corpus_assets_tests.support.web import WebServer

LINES = "\ufeffx/1.jsonl\r\n\r\n  ./y/[2].jsonl \r\nx/1.jsonl\r\nx/0.jsonl"


def listed(project, files, **settings):
    return Inputs(load_recipe(project.source(files=files, **settings).file)).sources[0]


@pytest.fixture
def server():
    with WebServer() as server:
        server.indexes = False
        yield server
        server.shutdown()


@pytest.mark.parametrize("content", [LINES.encode(), lzma.compress(LINES.encode()), LINES.encode("utf-16-le")])
def test_a_list_names_each_file_once_however_it_was_saved(project, content):
    for name in ("x/0", "x/1", "y/[2]", "y/unlisted"):
        project.write(f"a/{name}.jsonl", [name])
    project.write("files.gz", content)
    files = listed(project, {"list": "files.gz", "base": "a"}, group={"folder": 1}).files
    assert [(file.name, file.folder) for file in files] == [(f"a/{n}.jsonl", n[0]) for n in ("x/0", "x/1", "y/[2]")]


@pytest.mark.parametrize("folders", [2, 120])
def test_another_store_is_listed_by_folder_or_at_once(project, folders):
    urls = sorted(project.write(f"a/{number % folders}/{number}.jsonl", ["text"]).as_uri() for number in range(120))
    project.write("l", "\n".join(urls[1:]))
    assert [file.name for file in listed(project, {"list": "l"}).files] == urls[1:]


def test_a_list_gives_what_a_glob_gives_and_a_refresh_follows_it(project):
    texts = documents(6)
    for number, text in enumerate(texts):
        project.write(f"a/{number}.jsonl", [text])
    by_glob = project.build(output="by_glob")
    project.write("files.txt", "".join(f"a/{number}.jsonl\n" for number in range(5)))
    project.source(files={"list": "files.txt"})
    first, stamp = project.build(output="out"), inputs_stamp(Inputs(load_recipe(project.file)))
    assert first.kept == by_glob.kept[:5] and "5 from the list files.txt" in (first.folder / "README.md").read_text()
    project.write("files.txt", "".join(f"a/{number}.jsonl\n" for number in reversed(range(6))))
    assert inputs_stamp(Inputs(load_recipe(project.file))) != stamp
    assert project.build().texts() == texts


@pytest.mark.parametrize(
    "files, content, message",
    [
        ({"list": "none.txt"}, "", "no list none.txt; correct files.list"),
        ({"list": "l"}, "\n \n", "names no file"),
        ({"list": "l"}, '{"text": "a"}\n', "line 1 is not a path"),
        ({"list": "l"}, gzip.compress(b"a/0.jsonl\n" * 99)[:-9], r"l: it is cut short.*leave it out$"),
        ({"list": "l", "base": "b"}, "0.jsonl", "such as b/0.jsonl; correct files.base"),
        ({"list": "l"}, "a/0.jsonl\na/1.jsonl", "max_damaged_files.*a/1.jsonl: it is missing"),
        ({"list": "l"}, "http://name:word@127.0.0.1/a", "may not hold a password"),
        ({"list": "l"}, "htps://127.0.0.1/a", "Protocol not known: htps; correct the start of the URL$"),
        ({"lst": "l"}, "", r"sources\[0\].files.lst: unknown key; did you mean list\?$"),
    ],
)
def test_a_mistake_in_a_list_is_explained(project, files, content, message):
    project.write("a/0.jsonl", ["text"])
    project.write("l", content)
    with pytest.raises(CorpusError, match=message):
        listed(project, files)


def test_a_remote_list_reaches_local_files_only_below_its_base(project, server):
    project.write("a/0.jsonl", ["text"])
    project.write("private.jsonl", ["text"])
    server.files |= {"good": gzip.compress(b"0.jsonl"), "bad": b"0.jsonl\n../private.jsonl"}
    assert listed(project, {"list": f"{server.url}/good", "base": "a"}).files[0].name == "a/0.jsonl"
    for files in ({"list": f"{server.url}/bad", "base": "a"}, {"list": f"{server.url}/good"}):
        with pytest.raises(CorpusError, match="names the local file"):
            listed(project, files)


def test_a_web_server_is_asked_for_a_sample_unless_a_build_needs_every_file(project, server):
    texts = documents(200)
    server.files |= {f"d/{n}.jsonl": json.dumps({"text": text}).encode() for n, text in enumerate(texts)}
    project.write("l", "\n".join(server.files))
    recipe = load_recipe(project.source(files={"list": "l", "base": server.url}).file)

    def files_asked_for(action):
        server.requests.clear()
        return action(), len({path for path, _ in server.requests})

    stamp, count = files_asked_for(lambda: inputs_stamp(Inputs(recipe, sampled=True)))
    assert count == 32 and files_asked_for(lambda: inputs_stamp(Inputs(recipe))) == (stamp, 200)
    plan, count = files_asked_for(lambda: make_plan(Context.of(recipe, thread_workers(), Messages()), False))
    assert count == 32 and plan.sample.total("documents") == 200
    pilot, count = files_asked_for(lambda: project.run(share=0.2))
    assert count == len(pilot.kept) == 40


def test_s3_is_listed_in_pages_that_skip_what_the_list_leaves_out(project, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    store = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    store.start()
    try:
        url = "http://{}:{}".format(*store.get_host_and_port())
        client = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="b")
        client.create_bucket(Bucket="lists")
        keys = [f"{part}/{kind}/{n:02d}.jsonl" for part in "12" for kind in ("skip", "take") for n in range(15)]
        for key in keys:
            client.put_object(Bucket="lists", Key=key, Body=json.dumps({"text": key}))
        wanted = [key for key in keys if "take" in key]
        client.put_object(Bucket="lists", Key="l.gz", Body=gzip.compress("\n".join([*wanted, "3.jsonl"]).encode()))
        options, requests = {"key": "a", "secret": "b", "endpoint_url": url}, []
        files = {"list": "s3://lists/l.gz", "base": "s3://lists"}
        call = AioBaseClient._make_api_call

        async def in_small_pages(client, method, request):
            requests.append(method)
            return await call(client, method, request | ({"MaxKeys": 10} if method == "ListObjectsV2" else {}))

        monkeypatch.setattr(AioBaseClient, "_make_api_call", in_small_pages)
        source = listed(project, files, storage_options=options, max_damaged_files=1)
        assert [file.name for file in source.files] == [f"s3://lists/{key}" for key in wanted]
        assert source.missing == ["s3://lists/3.jsonl"] and requests.count("ListObjectsV2") == 4 and len(requests) < 12
        assert project.build().texts() == wanted

        monkeypatch.setattr(s3_keys, "_page", lambda *_: None)  # credentials that may read but not list
        assert listed(project, files, storage_options=options, max_damaged_files=1) == source
    finally:
        store.stop()


def test_init_finds_the_base_of_a_list_and_passes_over_a_damaged_file(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    for number in range(4):
        lines = "\n".join(json.dumps({"body": text}) for text in documents(20, number))
        project.write(f"in/data/{number}/a.jsonl.gz", gzip.compress(lines.encode())[: -9 if number == 1 else None])
    project.write("in/data/books.paths.gz", gzip.compress("\n".join(f"data/{n}/a.jsonl.gz" for n in range(4)).encode()))
    draft = draft_recipe(["in/data/books.paths.gz"], project.folder / "in").text
    (source,) = yaml.safe_load(draft)["sources"]
    assert source["files"] == {"list": "data/books.paths.gz", "base": "."} and source["text"] == "body"
    assert "in 80 documents" in draft and source["max_damaged_files"] == "38%"
    assert "25% of a sample could not be read" in draft


def test_init_drafts_a_common_crawl_list_without_any_request(project, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection"))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a lookup"))
    file = project.write("warc.paths.gz", gzip.compress(b"crawl-data/CC-MAIN-2024-10/segments/1/warc/0.warc.gz\n"))
    (source,) = Recipe.model_validate(yaml.safe_load(draft_recipe([str(file)], project.folder).text)).sources
    assert source.files.base == "https://data.commoncrawl.org/" and source.steps[0].name == "html"


def test_a_remote_list_cannot_send_credentials_to_another_host(project, server):
    with WebServer() as other:
        other.files["a.jsonl"], server.files["l.paths"] = b'{"text": "hello"}', f"{other.url}/a.jsonl".encode()
        project.source(
            files={"list": f"{server.url}/l.paths"}, storage_options={"headers": {"Authorization": "made-up"}}
        )
        with pytest.raises(CorpusError, match="whose host would be sent storage_options"):
            project.build()
        other.shutdown()


def test_a_line_that_is_too_long_for_a_path_is_named(project):
    project.write("l.paths", "word " * 80)
    with pytest.raises(CorpusError, match="it is no usable path"):
        project.source(files={"list": "l.paths"}).build()
