"""A real S3 server and a stand-in for the Hub, both on loopback, through the real clients."""

import http.client
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading

import boto3
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.publish.publication import publish
from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.runtime.progress import Observer
from corpus_assets.tokenizer.companions import NAMES
from corpus_assets_tests.support.hub import Hub
from corpus_assets_tests.support.processes import free_port, listening, running, wait_for
from corpus_assets_tests.support.project import CORPUS
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

SECRET = "not-a-real-secret-0123"


def parquet_bytes(texts):
    stream = io.BytesIO()
    pq.write_table(pa.table({"text": texts, "unused": [os.urandom(100_000) for _ in texts]}), stream)
    return stream.getvalue()


@pytest.fixture(scope="module")
def s3():
    port = free_port()
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]):
        wait_for(lambda: listening(port))
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{port}",
            aws_access_key_id="tester",
            aws_secret_access_key=SECRET,
        )
        client.create_bucket(Bucket="bucket")
        yield client


def s3_options(s3):
    return {"key": "tester", "secret": SECRET, "endpoint_url": s3.meta.endpoint_url}


def keys_under(s3, prefix):
    return {
        one["Key"].removeprefix(prefix)
        for one in s3.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", [])
    }


def test_building_from_s3_keeps_credentials_out_of_everything(project, s3):
    texts = documents(20)
    s3.put_object(Bucket="bucket", Key="in/a.parquet", Body=parquet_bytes(texts[:10]))
    s3.put_object(Bucket="bucket", Key="in/b.jsonl", Body="\n".join(json.dumps({"text": text}) for text in texts[10:]))
    project.source(files="s3://bucket/in/*", storage_options=s3_options(s3))
    done = project.command("build", "recipe.yaml")
    built = project.latest()
    assert built.texts() == texts and built.kept[0]["file"] == "s3://bucket/in/a.parquet"
    assert built.manifest["inputs"][0]["checksum"].startswith("etag:") and SECRET not in done.stdout + done.stderr
    assert [
        file.name for file in project.folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ] == ["recipe.yaml"]

    s3.put_object(Bucket="bucket", Key="in/b.jsonl", Body='{"text": "changed"}')
    second = project.materialize()
    assert second.texts() == [*texts[:10], "changed"] and second.processed("cleaned_text") == 1


def test_an_interrupted_upload_resumes_and_the_copy_verifies(project, s3, every_output):
    folder = every_output[0].folder
    project.environment |= {"FSSPEC_S3": json.dumps(s3_options(s3))}
    with running([*CORPUS, "publish", folder, "s3://bucket/out"], env=project.environment):
        wait_for(lambda: len(keys_under(s3, "out/")) > 3, pause=0.01)
    arrived = keys_under(s3, "out/")
    assert "SHA256SUMS" not in arrived
    assert int(project.command("publish", folder, "s3://bucket/out").stdout.split()[4]) >= len(arrived)
    assert " 0 files sent" in project.command("publish", folder, "s3://bucket/out").stdout
    fsspec.filesystem("s3", **s3_options(s3)).get("bucket/out", str(project.folder / "copy"), recursive=True)
    project.command("verify", "copy")


def test_another_release_is_replaced_only_on_request(project, release_copy):
    project.write("a/a.jsonl", documents(5))
    target, other = project.folder / "published", ReleaseFolder.open(project.build().folder)
    publish(ReleaseFolder.open(release_copy), str(target), False, False, Observer())
    with pytest.raises(CorpusError, match="--replace"):
        publish(other, str(target), False, False, Observer())
    publish(other, str(target), True, False, Observer())
    project.command("verify", target)
    (release_copy / "README.md").write_text("edited")
    with pytest.raises(VerificationError, match="README.md"):
        publish(ReleaseFolder.open(release_copy), str(project.folder / "second"), False, False, Observer())


@pytest.mark.parametrize("name", ["README.md", "test/web.bin", "SHA256SUMS"])
def test_only_the_start_of_our_own_file_is_written_over(every_output, tmp_path, name):
    release = ReleaseFolder.open(every_output[0].folder)
    target, ours = shutil.copytree(release.folder, tmp_path / "published"), (release.folder / name).read_bytes()
    for finished in (True, False):
        if not finished:
            (target / "SHA256SUMS").unlink()
        (target / name).write_bytes(b"theirs")
        with pytest.raises(CorpusError, match="it holds another .*--replace"):
            publish(release, str(target), False, False, Observer())
        assert (target / name).read_bytes() == b"theirs"
    (target / name).write_bytes(ours[:-3])
    sent, _ = publish(release, str(target), False, False, Observer())
    assert sent == len({name, "SHA256SUMS"}) and (target / name).read_bytes() == ours


class OpaqueTags(http.server.BaseHTTPRequestHandler):
    """Stands before S3 and turns each ETag round, so that it looks like an MD5 and is none, as under SSE-KMS."""

    def relay(self):
        def turned(text):
            return re.sub(r"\b[0-9a-f]{32}\b", lambda tag: tag[0][::-1], text)

        headers = {name: turned(value) if name == "If-Match" else value for name, value in self.headers.items()}
        connection = http.client.HTTPConnection(self.server.behind)
        connection.request(self.command, self.path, self.rfile.read(int(headers.get("Content-Length", 0))), headers)
        response = connection.getresponse()
        body = response.read()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            self.send_header(name, turned(value) if name.lower() == "etag" else value)
        self.end_headers()
        self.wfile.write(turned(body.decode()).encode() if "list-type" in self.path else body)

    do_GET = do_HEAD = do_PUT = relay
    protocol_version = "HTTP/1.1"


def test_an_upload_resumes_where_etags_are_no_checksums(project, s3, monkeypatch):
    project.write("a/a.jsonl", documents(5))
    release = ReleaseFolder.open(project.build(outputs=[{"format": "flat"}]).folder)
    for name in ("README.md", "flat/train.bin"):
        s3.put_object(Bucket="bucket", Key=f"kms/{name}", Body=(release.folder / name).read_bytes())
    s3.put_object(Bucket="bucket", Key="theirs/README.md", Body=(release.folder / "README.md").read_bytes()[::-1])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OpaqueTags) as proxy:
        proxy.behind = s3.meta.endpoint_url.removeprefix("http://")
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        options = s3_options(s3) | {"endpoint_url": f"http://127.0.0.1:{proxy.server_port}"}
        monkeypatch.setitem(fsspec.config.conf, "s3", options)
        assert publish(release, "s3://bucket/kms", False, False, Observer())[1] == 2
        with pytest.raises(CorpusError, match="another README.md"):
            publish(release, "s3://bucket/theirs", False, False, Observer())
        proxy.shutdown()


@pytest.fixture
def hub(project):
    with Hub() as server:
        project.environment |= {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(project.folder / "hf"),
            "HF_TOKEN": SECRET,
            "HF_HUB_DISABLE_XET": "1",
        }
        yield server
        server.shutdown()


def test_a_hub_revision_is_pinned_and_a_new_one_continues(project, hub):
    files = {"data/a.parquet": parquet_bytes(documents(60)), "README.md": b"notes"}
    revision = hub.commit(files)
    project.source(files="hf://datasets/owner/name@main/data/*.parquet").configure(split={"validation": 1500})
    project.command("build", "recipe.yaml")
    first = project.latest()
    assert first.texts() == documents(60) and first.manifest["inputs"][0]["revision"] == revision
    assert hub.served < len(files["data/a.parquet"]) / 10, "the unmapped column was fetched"

    revision = hub.commit(files | {"data/b.parquet": parquet_bytes(documents(5, 1))})
    project.source(files=f"hf://datasets/owner/name@{revision}/data/*.parquet")
    project.command("build", "recipe.yaml")
    second = project.latest()
    assert [row["uid"] for row in second.kept[:60]] == [row["uid"] for row in first.kept] and len(second.kept) == 65
    assert second.files("validation/") == first.files("validation/") and second.manifest["carried"] == 0


def test_publishing_to_the_hub(project, hub, every_output):
    folder = every_output[0].folder
    project.command("publish", folder, "hf://datasets/owner/name")
    assert hub.private and hub.added[-1] == "SHA256SUMS"
    hub.commit({name: data for name, data in hub.files().items() if name not in ("SHA256SUMS", "test/web.bin")})
    hub.added.clear()
    project.command("publish", folder, "hf://datasets/owner/name")
    assert hub.added == ["test/web.bin", "SHA256SUMS"]
    download = "import huggingface_hub as h; h.snapshot_download('owner/name', repo_type='dataset', local_dir='copy')"
    project.command("-c", download, program=[sys.executable])
    project.command("verify", "copy")


def test_a_public_repository_and_its_files_are_written_to_only_on_request(project, hub, every_output):
    command = ["publish", every_output[0].folder, "hf://datasets/owner/name"]
    hub.private = False
    hub.commit({"README.md": b"theirs"})
    assert "is public, so nothing was sent" in project.command(*command, "--replace", expect=2).stderr
    assert "another README.md" in project.command(*command, "--public", expect=2).stderr
    assert hub.files() == {"README.md": b"theirs"}
    project.command(*command, "--public", "--replace")
    assert hub.added[-1] == "SHA256SUMS"


LOAD_FROM_THE_HUB = """
import pathlib, sys, time
from corpus_assets.tokenizer.pretrained import load_vocabulary

time.sleep = lambda seconds: None  # the client pauses between its own attempts
for _ in sys.stdin:
    try:
        print(load_vocabulary(pathlib.Path(), "owner/name", "tokenizer.load").roles.get("eos_token"), flush=True)
    except Exception as error:
        print(type(error).__name__, error, flush=True)
"""


def test_a_tokenizers_config_is_absent_only_if_the_hub_says_so(project, hub, tokenizer_file):
    hub.commit({"tokenizer.json": tokenizer_file.read_bytes(), "tokenizer_config.json": b'{"eos_token": "!"}'})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running([sys.executable, "-c", LOAD_FROM_THE_HUB], env=project.environment, **pipes) as loader:

        def load(faults):
            hub.faults = faults
            print(file=loader.stdin, flush=True)
            return loader.stdout.readline().strip()

        for status, kind in [(503, "TransientError"), (429, "TransientError"), (403, "CorpusError")]:
            outcome = load({"tokenizer_config.json": status})
            assert re.match(rf"{kind} tokenizer.load: .* tokenizer_config.json .*\({status}\)", outcome)
        assert load({}) == "!"
        # The cache now has two files, and knows that the others are absent.
        assert load(dict.fromkeys([*hub.files(), *NAMES], 503)) == "!"


def test_named_chat_templates_come_from_the_hub_and_then_from_its_cache(project, hub, tokenizer_file):
    templates = {f"additional_chat_templates/{name}.jinja": name.encode() for name in ("rag", "tool_use")}
    hub.commit({"tokenizer.json": tokenizer_file.read_bytes(), "tokenizer_config.json": b"{}"} | templates)
    project.write("a/a.jsonl", documents(3))
    for offline in "01":
        project.environment["HF_HUB_OFFLINE"] = offline
        project.configure(tokenizer={"load": "owner/name"}, output=f"out{offline}")
        project.command("build", "recipe.yaml")
        folder = project.folder / f"out{offline}/latest/tokenizer"
        assert {name: (folder / name).read_bytes() for name in templates} == templates


@pytest.mark.parametrize("failures", [2, 99])
def test_reads_are_retried_a_bounded_number_of_times(project, monkeypatch, failures):
    data, reads = json.dumps({"text": "over the wire"}).encode(), []

    class Flaky(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self, status=200):
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", '"one"')
            self.end_headers()

        def do_GET(self):
            reads.extend(["read"] * ("Range" in self.headers))
            self.do_HEAD(503 if "Range" in self.headers and len(reads) <= failures else 200)
            self.wfile.write(data)

    monkeypatch.setattr("corpus_assets.readers.retries.FIRST_PAUSE", 0)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.source(files=f"http://127.0.0.1:{server.server_port}/a.jsonl")
        if failures == 2:
            assert project.build().texts() == ["over the wire"]
        else:
            with pytest.raises(CorpusError, match="a.jsonl.*tried 4 times"):
                project.build()
        server.shutdown()
