"""A Dask scheduler, workers and a driver on separate machines, whose only common storage is a bucket behind a proxy."""

import contextlib
import subprocess
import sys

import yaml

from corpus_assets_tests.support.machines import Network
from corpus_assets_tests.support.object_store import client_environment
from corpus_assets_tests.support.processes import wait_for
from corpus_assets_tests.support.project import CORPUS

_DASK = [sys.executable, "-m", "dask"]
_REGISTERED = "Registered to:"


class Cluster:
    def __init__(self, network, bucket, workers, variables):
        self.bucket, self.proxy = bucket, bucket.proxy
        environment = client_environment(self.proxy.endpoint) | {"HF_HUB_OFFLINE": "1"}
        self.scheduler, self.driver = network.add("scheduler", environment), network.add("driver", environment)
        self.workers = [network.add(f"worker{number}", environment) for number in range(workers)]
        for machine in network.machines:
            machine.environment |= variables
        self.address = f"tcp://{self.scheduler.address}:8786"
        self.scheduler.start(*_DASK, "scheduler", "--host", self.scheduler.address, "--no-dashboard")
        self.start_workers(*self.workers)

    def start_workers(self, *machines):
        """Start a worker on each machine, and wait until all have joined. No nanny restarts one that is killed."""
        options = ["--nthreads", 1, "--memory-limit", 0, "--no-nanny", "--no-dashboard"]
        started = []
        for machine in machines:
            machine.log.touch()
            command = [*_DASK, "worker", self.address, "--host", machine.address, *options]
            started.append((machine.log, machine.log.read_text().count(_REGISTERED), machine.start(*command)))

        def joined(log, earlier, process):
            assert process.poll() is None, log.read_text()[-3000:]
            return log.read_text().count(_REGISTERED) > earlier

        wait_for(lambda: all(joined(*worker) for worker in started))

    def write_recipe(self, settings):
        (self.driver.folder / "recipe.yaml").write_text(yaml.safe_dump(settings))

    def start(self, *arguments):
        """Start a `corpus` command on the driver, and return its Popen. Its stderr goes to `driver.log`."""
        return self.driver.start(*CORPUS, *arguments, stdout=subprocess.PIPE)

    def start_build(self, *arguments):
        return self.start("build", "recipe.yaml", "--cluster", self.address, *arguments)

    def finish(self, process, expect=0, seconds=600):
        """Wait for a command of the driver, check its exit status, and return its stdout."""
        printed, _ = process.communicate(timeout=seconds)
        assert process.returncode == expect, self.driver.log.read_text()[-3000:]
        return printed

    def build(self, *arguments):
        """Build the driver's recipe, and return the release's URL."""
        return self.finish(self.start_build(*arguments)).splitlines()[-1]


@contextlib.contextmanager
def separate_machines(folder, bucket, workers=3, readable=(), environment=None):
    """Start a cluster under `folder`. Every machine can read the paths in `readable`, as if they were in its image."""
    with Network(folder, readable) as network, bucket.proxied(network.listen()):
        yield Cluster(network, bucket, workers, environment or {})
