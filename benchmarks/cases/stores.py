"""Builds whose work and output lie in MinIO, which must be on PATH. `machines` also needs root, for its namespaces."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen
from unittest import mock

from benchmarks import real_text
from benchmarks.bench import Bench
from corpus_assets.runtime.objects.bucket import forget_all
from corpus_assets_tests.support.cluster import Cluster, separate_machines
from corpus_assets_tests.support.object_store import Minio, client_environment, minio_server
from corpus_assets_tests.support.processes import wait_for

_DELAY_SECONDS = 0.03


@contextmanager
def _empty_store(folder: Path) -> Iterator[Minio]:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with minio_server(folder / "minio") as server:
            yield server
    finally:
        shutil.rmtree(folder)


def _delayed(bench: Bench, corpus: Path, scale: int) -> None:
    """The store and its proxy share the cores with the build."""
    recipe = real_text.recipe_for(corpus, bench.tokenizer, bench.screen, scale)
    before, local = bench.run("on a disk", recipe)
    expected = (local.folder / "SHA256SUMS").read_bytes()
    with _empty_store(bench.folder / "store") as server, (bucket := server.bucket()).proxied() as proxy:
        proxy.delay = _DELAY_SECONDS
        environment = client_environment(proxy.endpoint) | {"CORPUS_CACHE": str(bench.folder / "store/cache")}
        with mock.patch.dict(os.environ, environment, clear=True):
            forget_all()
            usage, release = bench.run("in the store", recipe | {"output": f"{bucket.url}/out"})
            print(f"requests {dict(proxy.requests)}, bytes {dict(proxy.moved)}")
            assert (release.folder / "SHA256SUMS").read_bytes() == expected
    after, _ = bench.run("on a disk", recipe)
    ratio = 2 * usage.wall / (before.wall + after.wall)
    print(f"{real_text.text_bytes(corpus) / 1e6:,.0f} MB of text take {ratio:.2f} times as long in the store")


def delayed_store(bench: Bench) -> None:
    _delayed(bench, bench.corpus, 1)


def delayed_store_tenfold(bench: Bench) -> None:
    _delayed(bench, bench.tenfold_corpus(), 10)


def _await_entries(cluster: Cluster, build: Popen, kind: str) -> None:
    wait_for(lambda: build.poll() is not None or cluster.bucket.sizes(f"out/work/cache/{kind}/"), seconds=600)
    assert build.poll() is None, "the build ended before the fault"


def _kill_worker(cluster: Cluster, build: Popen) -> Popen:
    _await_entries(cluster, build, "text")
    cluster.workers[0].kill()
    return build


def _cut_off_worker(cluster: Cluster, build: Popen) -> Popen:
    _await_entries(cluster, build, "text")
    cluster.workers[1].cut_off()
    time.sleep(60)
    cluster.workers[1].reconnect()
    return build


def _fail_requests(cluster: Cluster, build: Popen) -> Popen:
    cluster.proxy.failing = 0.05
    return build


def _kill_driver(cluster: Cluster, build: Popen) -> Popen:
    """Its disk is lost too, so the next driver must wait for the lease to expire."""
    _await_entries(cluster, build, "tokens")
    recipe = (cluster.driver.folder / "recipe.yaml").read_text()
    cluster.driver.kill()
    cluster.driver.wipe()
    (cluster.driver.folder / "recipe.yaml").write_text(recipe)
    return cluster.start_build()


_FAULTS: dict[str, Callable[[Cluster, Popen], Popen]] = {
    "no fault": lambda _, build: build,
    "a worker killed": _kill_worker,
    "a worker cut off for a minute": _cut_off_worker,
    "5% of requests failing": _fail_requests,
    "the driver killed": _kill_driver,
}


def machines(bench: Bench) -> None:
    """A scheduler, three workers and a driver with no folder in common, under each fault in turn."""
    with _empty_store(bench.folder / "store") as server:
        inputs = server.bucket().upload(bench.corpus, "in")
        recipe = real_text.recipe_for(Path(), None, None)
        recipe["sources"] = [source | {"files": inputs + source["files"][1:]} for source in recipe["sources"]]
        with mock.patch.dict(os.environ, client_environment(server.endpoint), clear=True):
            expected = (bench.run("on one machine", recipe)[1].folder / "SHA256SUMS").read_bytes()
        for number, (name, fault) in enumerate(_FAULTS.items()):
            bucket = server.bucket()
            with separate_machines(bench.folder / f"store/{number}", bucket) as cluster:
                cluster.write_recipe({"name": "bench", "seed": 1, "output": f"{bucket.url}/out"} | recipe)
                started = time.monotonic()
                release = cluster.finish(fault(cluster, cluster.start_build()), seconds=1200).splitlines()[-1]
                same = bucket.read(release.removeprefix(f"{bucket.url}/") + "/SHA256SUMS") == expected
                print(
                    f"{name:32}{'the same' if same else 'OTHER'} SHA256SUMS after {time.monotonic() - started:.0f} s; "
                    f"requests {dict(cluster.proxy.requests)}, {sum(cluster.proxy.failed.values())} failed; "
                    f"{cluster.driver.log.read_text().splitlines()[-1]}",
                    flush=True,
                )


CASES = [delayed_store, delayed_store_tenfold, machines]
