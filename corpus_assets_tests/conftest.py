import gc
import os
import shutil
from unittest import mock

import pytest
from hypothesis import settings
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.object_store import client_environment, minio_server
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import documents

# The same examples on every run, and no deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as in the product's own processes
os.environ["TOKENIZERS_PARALLELISM"] = "false"  # likewise; on small inputs its threads cost more than they save


def pytest_collection_finish():
    gc.freeze()  # the imported libraries last, so the collector need not scan them again


@pytest.fixture(scope="session")
def tokenizer_file(tmp_path_factory):
    """A byte-level BPE that the product had no part in."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(documents(100, 99), trainer)
    file = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.save(str(file))
    return file


@pytest.fixture
def project(request, tmp_path, tokenizer_file):
    if "bucket" in request.fixturenames:
        request.getfixturevalue("bucket")  # first, since the project copies the environment for its commands
    return Project(tmp_path, tokenizer_file)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 4096)


@pytest.fixture(scope="session")
def every_output(tmp_path_factory, tokenizer_file):
    """One release with all formats, and its input rows by (file, row). Tests must not change it."""
    project = Project(tmp_path_factory.mktemp("every"), tokenizer_file)
    rows = related_sources(project, count=360)
    outputs = [
        {"format": "megatron", "shards": 8},
        {"format": "parquet", "rows_per_shard": 200},
        {
            "format": "parquet",
            "path": "packed",
            "dtype": "int32",
            "pack": {"length": 64, "order": "fragment-curriculum"},
        },
        {"format": "flat", "gzip": True},
        {"format": "llmc", "tokens_per_shard": 50_000},
        {"format": "nanotron", "shards": 2},
    ]
    return project.materialize(
        outputs=outputs,
        budget={"tokens": 150_000, "sample": ["web"]},
        exclude={"groups": [rows["code/0.jsonl", 0]["repo"]]},
    ), rows


@pytest.fixture
def release_copy(every_output, tmp_path):
    return shutil.copytree(every_output[0].folder, tmp_path / "copied [1]")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, tmp_path):
    """Yield an empty bucket, which the environment points to through `bucket.proxy`."""
    import s3fs

    bucket = minio.bucket()
    with bucket.proxied() as proxy:
        environment = client_environment(proxy.endpoint) | {"CORPUS_CACHE": str(tmp_path / "local-cache")}
        with mock.patch.dict(os.environ, environment, clear=True):
            s3fs.S3FileSystem.clear_instance_cache()  # an instance keeps the endpoint that it first saw
            yield bucket
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="session")
def chromium():
    return (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
        or pytest.skip("no Chromium")
    )


@pytest.fixture
def page(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1500, "height": 950})
        browser.close()
