"""A real S3 server, MinIO, on loopback. Tests reach it through boto3, which the product does not use to write."""

import contextlib
import http.client
import os
import shutil
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from corpus_assets_tests.support.processes import alive, free_port, listening, running, wait_for
from corpus_assets_tests.support.proxy import Proxy

_KEY, _SECRET, _REGION = "made-up-key", "made-up-secret", "us-east-1"


def client_environment(endpoint):
    """Return this process's environment, changed so that S3 clients know of no store or credentials but the test's."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "FSSPEC_", "MINIO_")) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_REGION": _REGION,
        "AWS_DEFAULT_REGION": _REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Minio:
    def __init__(self, port):
        import boto3
        from botocore.config import Config

        self.address, self.endpoint = ("127.0.0.1", port), f"http://127.0.0.1:{port}"
        self.client = boto3.Session(_KEY, _SECRET, region_name=_REGION).client(
            "s3", endpoint_url=self.endpoint, config=Config(proxies={})
        )

    def bucket(self):
        """Create an empty bucket."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return Bucket(self, name)


class Bucket:
    """Its methods go straight to the server, so a proxy neither counts them nor makes them fail."""

    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"s3://{name}"
        self.proxy = None

    def write(self, key, content):
        self.server.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def read(self, key):
        return self.server.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.server.client.delete_object(Bucket=self.name, Key=key)

    def sizes(self, prefix=""):
        """Return the size of each object under a prefix, by its key."""
        pages = self.server.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {entry["Key"]: entry["Size"] for page in pages for entry in page.get("Contents", [])}

    def upload(self, folder, prefix):
        """Copy a folder's files to `prefix`, and return its URL."""

        def upload_file(file):
            with file.open("rb") as content:
                self.write(f"{prefix}/{file.relative_to(folder).as_posix()}", content)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(upload_file, filter(Path.is_file, Path(folder).rglob("*"))))
        return f"{self.url}/{prefix}"

    def download(self, prefix, folder):
        """Copy the objects under `prefix` to a folder, and return it."""
        for key in self.sizes(f"{prefix}/"):
            file = folder / key.removeprefix(f"{prefix}/")
            file.parent.mkdir(parents=True, exist_ok=True)
            self.server.client.download_file(self.name, key, str(file))
        return folder

    @contextlib.contextmanager
    def proxied(self, listener=None):
        """Put a proxy before the server, by default on loopback."""
        self.proxy = Proxy(listener or socket.create_server(("127.0.0.1", 0)), self.server.address)
        with contextlib.closing(self.proxy):
            yield self.proxy


@contextlib.contextmanager
def minio_server(folder):
    """Run MinIO with its data in `folder`. Skip the test if it is not installed."""
    program = shutil.which("minio") or pytest.skip("no minio on PATH; install conda-forge's minio-server")
    port = free_port()
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": _KEY,
        "MINIO_ROOT_PASSWORD": _SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    (folder / "data").mkdir(parents=True, exist_ok=True)
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    log = folder / "minio.log"
    with log.open("w") as output, running(command, env=environment, stdout=output, stderr=output) as process:

        def ready():
            assert alive(process), log.read_text()
            return listening(port) and _healthy(port)

        wait_for(ready, pause=0.05)
        yield Minio(port)


def _healthy(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
