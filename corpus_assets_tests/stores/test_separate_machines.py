"""A build on machines that have only an S3 server in common. The benchmark `machines` tries longer faults."""

import pytest

from corpus_assets_tests.support.cluster import separate_machines
from corpus_assets_tests.support.many_features import many_features
from corpus_assets_tests.support.processes import wait_for

pytestmark = pytest.mark.slow


def test_it_gives_the_local_bytes_through_a_failing_store_a_killed_worker_and_a_killed_driver(
    project, bucket, tmp_path
):
    many_features(project, f"{bucket.url}/in/")
    for name in ("web", "code", "tasks", "good", "screens"):
        bucket.upload(project.folder / name, f"in/{name}")
    expected = project.build(partitions=2).sums
    with separate_machines(tmp_path / "machines", bucket, readable=[project.folder / "model"]) as cluster:
        cluster.write_recipe(project.settings | {"output": f"{bucket.url}/out"})
        cluster.proxy.failing = 0.05
        build = cluster.start_build()
        wait_for(lambda: build.poll() is not None or bucket.sizes("out/work/cache/signatures/"))
        cluster.workers[0].kill()
        wait_for(lambda: build.poll() is not None or bucket.sizes("out/work/cache/duplicates/"))
        assert build.poll() is None, cluster.driver.log.read_text()[-3000:]
        cluster.driver.kill()
        release = cluster.build()
        writers = {address for address, kind, _ in cluster.proxy.log if kind == "PUT"}
    assert bucket.read(release.removeprefix(f"{bucket.url}/") + "/SHA256SUMS").decode() == expected
    assert {worker.address for worker in cluster.workers[1:]} <= writers
