"""The tests of object stores and clusters prove nothing unless their faults happen and their machines are separate."""

import json
import os
import random

import pytest
import s3fs

from corpus_assets_tests.support.machines import Network
from corpus_assets_tests.support.object_store import client_environment
from corpus_assets_tests.support.proxy import FAULTS

pytestmark = pytest.mark.slow

LOOK_AROUND = """
import corpus_assets, glob, json, os
for folder in (".", "/tmp", "/dev/shm"):
    open(f"{folder}/{os.path.basename(os.getcwd())}.mark", "x").close()
print(json.dumps({
    "marks": [os.path.basename(file) for at in ("../*", "/tmp", "/dev/shm") for file in glob.glob(f"{at}/*.mark")],
    "writable": [path for path in ("/", os.__file__, *corpus_assets.__path__) if os.access(path, os.W_OK)],
    "routes": [line.split()[1] for line in open("/proc/net/route")][1:],
}))
"""
ASK_THE_STORE = """
import http.client, os
connection = http.client.HTTPConnection(os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"), timeout={seconds})
try:
    connection.request("GET", "/minio/health/live")
    print(connection.getresponse().status)
except OSError:
    print("unreachable")
"""


def test_the_proxy_counts_requests_and_bytes(bucket):
    content, store = random.Random(0).randbytes(3_000_000), s3fs.S3FileSystem()
    store.pipe_file(f"{bucket.url}/a", content)
    assert store.cat_file(f"{bucket.url}/a", start=0, end=len(content)) == bucket.read("a") == content
    assert store.ls(bucket.url) == [f"{bucket.name}/a"]
    assert bucket.proxy.requests == {"PUT": 1, "GET": 1, "LIST": 1}
    assert all(len(content) < bucket.proxy.moved[way] < len(content) + 10_000 for way in ("up", "down"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_write_fails_at_the_client_and_only_a_cut_one_reaches_the_store(bucket, fault):
    import obstore

    store = obstore.store.S3Store(bucket.name, client_options={"allow_http": True}, retry_config={"max_retries": 0})
    bucket.proxy.failing, bucket.proxy.faults = 1, [fault]
    with pytest.raises(obstore.exceptions.BaseError):
        store.put("failed", b"text")
    bucket.proxy.failing = 0
    store.put("passed", b"text")
    assert bucket.proxy.failed == {fault: 1}
    assert set(bucket.sizes()) == ({"failed", "passed"} if fault == "cut" else {"passed"})


def test_machines_share_no_folder_and_can_be_cut_off(minio, tmp_path):
    with Network(tmp_path) as network, minio.bucket().proxied(network.listen()) as proxy:
        machines = [network.add(name, client_environment(proxy.endpoint)) for name in ("first", "second")]
        for machine in machines:
            seen = json.loads(machine.python(LOOK_AROUND))
            assert seen == {"marks": [f"{machine.name}.mark"] * 3, "writable": [], "routes": ["00001B0A"]}  # 10.27.0.0
        machines[0].cut_off()
        assert machines[0].python(ASK_THE_STORE.format(seconds=0.3)) == "unreachable\n"
        assert machines[1].python(ASK_THE_STORE.format(seconds=60)) == "200\n"
        machines[0].reconnect()
        assert machines[0].python(ASK_THE_STORE.format(seconds=60)) == "200\n"
        assert [address for address, *_ in proxy.log] == [machines[1].address, machines[0].address]
        left_running = machines[0].start("sleep", 600)
    assert left_running.poll() == -9
    assert not [name for name in os.listdir("/var/run/netns") if name.startswith(network.namespace)]
