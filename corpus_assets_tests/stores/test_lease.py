"""The lease that keeps two machines' builds apart, on a real S3 server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from corpus_assets.errors import ResumableError
from corpus_assets.runtime.objects import client, lease
from corpus_assets.runtime.objects.lease import Lease, leased
from corpus_assets.runtime.places import delete, place
from corpus_assets_tests.support.proxy import FAULTS

pytestmark = pytest.mark.slow


class Busy(Exception):
    pass


def refuse(message=None):
    raise Busy


@pytest.fixture
def folder(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)
    return place(f"{bucket.url}/out")


def test_one_of_many_machines_gets_it(folder):
    def gets_it(machine):
        try:
            Lease(folder, f"machine{machine}").acquire(refuse, refuse)
        except Busy:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(gets_it, range(8))) == 1


def test_it_is_free_once_released_and_to_the_machine_whose_build_died(folder):
    with leased(folder, "one", refuse, refuse), pytest.raises(Busy):
        Lease(folder, "two").acquire(refuse)
    Lease(folder, "two").acquire(refuse)
    Lease(folder, "two").acquire(refuse)


def test_a_silent_holder_loses_it_and_learns_so(folder, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.3)
    silent, waits = Lease(folder, "one"), []
    silent.acquire(refuse)
    Lease(folder, "two").acquire(refuse, waits.append)
    assert "it is free in a minute" in waits[0]
    with pytest.raises(ResumableError, match="another build took it over"):
        silent.renew()
    silent.release()
    with pytest.raises(Busy):
        Lease(folder, "three").acquire(refuse, refuse)


def test_a_write_whose_answer_is_lost_keeps_it(folder, bucket):
    held = Lease(folder, "one")
    held.acquire(refuse)
    bucket.proxy.faults, bucket.proxy.failing = ["cut"], 0.3
    for _ in range(10):
        held.renew()
    assert bucket.proxy.failed


def test_a_holder_that_has_lost_it_changes_nothing_more(folder, bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 100)
    with leased(folder, "one", refuse, refuse):
        (folder / "file").write_bytes(b"before")
        bucket.write("out/.lock", b"two has taken it over")
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
        for change in (lambda: (folder / "file").write_bytes(b"after"), lambda: delete([folder / "file"])):
            with pytest.raises(ResumableError, match="another build took it over"):
                change()
    assert bucket.read("out/file") == b"before" and bucket.read("out/.lock").startswith(b"two")


def test_an_outage_is_announced_and_waited_out_but_not_by_a_build_that_ends(folder, bucket, monkeypatch, caplog):
    def end_outage(seconds):
        bucket.proxy.failing = 0

    monkeypatch.setattr(client, "_BRIEF_RETRIES", {"max_retries": 1})
    monkeypatch.setattr(client, "time", SimpleNamespace(**vars(time) | {"sleep": end_outage}))
    with leased(folder, "one", refuse, refuse):
        bucket.proxy.faults, bucket.proxy.failing = FAULTS[:1], 1
        (folder / "file").write_bytes(b"text")
        assert bucket.read("out/file") == b"text" and "does not answer; trying again" in caplog.text
        answered, waited_for = threading.Event(), []
        monkeypatch.setattr(Lease, "release", lambda _: waited_for.append(answered.wait(60)))
    assert not waited_for
    answered.set()
