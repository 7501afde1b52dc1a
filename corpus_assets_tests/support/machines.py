"""Stand-ins for separate machines: each has its own network and mount namespace, and they share only a bridge.

The bridge lies in a namespace too, so the real machine's network is unchanged, and nothing has a route beyond it.
"""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import corpus_assets

_PACKAGE, _TESTS = Path(corpus_assets.__file__).parent, Path(__file__).parents[1]
_CODE = [sys.prefix, sys.base_prefix, _PACKAGE, _TESTS]
_PRIVATE_MOUNTS = [sys.executable, "-I", "-S", str(Path(__file__).with_name("private_mounts.py"))]
_CLONE_NEWNET = 0x40000000
_SUBNET = "10.27.0"


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True, text=True)


class Network:
    """A bridge, and the machines on it. They see `readable` and the code, and nothing else of `folder`."""

    def __init__(self, folder, readable=()):
        self.folder, self.readable = folder, [*_CODE, *readable]
        self.namespace, self.machines = f"corpus-{uuid.uuid4().hex[:8]}", []
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        """Create the bridge. Skip the test if this user or kernel cannot."""
        nothing = json.dumps({"hidden": [], "readable": [], "writable": [], "folder": "/"})
        try:
            self._add_namespace(self.namespace)
            _ip(f"-n {self.namespace} link add name switch up type bridge")
            _ip(f"-n {self.namespace} address add {_SUBNET}.1/24 dev switch")
            subprocess.run([*_PRIVATE_MOUNTS, nothing, "true"], check=True, capture_output=True, text=True)
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            self._cleanup.close()
            pytest.skip(f"namespaces need root, iproute2 and Linux 5.12: {getattr(error, 'stderr', error)}")
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def listen(self):
        """Return a socket of this process on which the machines can reach it."""

        def listen_inside():
            with open(f"/var/run/netns/{self.namespace}") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
            return socket.create_server((f"{_SUBNET}.1", 0))

        with ThreadPoolExecutor(1) as thread:  # a thread enters the namespace alone, and a socket stays in it
            return thread.submit(listen_inside).result()

    def add(self, name, environment):
        machine = Machine(self, name, f"{_SUBNET}.{len(self.machines) + 2}", environment)
        self.machines.append(machine)
        self._add_namespace(machine.namespace)
        self._cleanup.callback(machine.kill)
        _ip(f"-n {self.namespace} link add name {name} up type veth peer name eth0 netns {machine.namespace}")
        _ip(f"-n {machine.namespace} address add {machine.address}/24 dev eth0")
        _ip(f"-n {machine.namespace} link set eth0 up")
        machine.reconnect()
        return machine

    def _add_namespace(self, name):
        _ip(f"netns add {name}")
        self._cleanup.callback(_ip, f"netns delete {name}")
        _ip(f"-n {name} link set lo up")


class Machine:
    """`folder` is its disk, at the same path for it and for the test. It holds its home and temporary folders too."""

    def __init__(self, network, name, address, environment):
        self.name, self.address, self.namespace = name, address, f"{network.namespace}-{name}"
        self.folder, self.log = network.folder / name, network.folder / f"{name}.log"
        self._network, self._processes = network, []
        self._kernels = Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "kernels/__pycache__")
        self.environment = {
            name: value
            for name, value in environment.items()
            if not name.startswith(("XDG_", "HF_HOME", "DAGSTER_", "CORPUS_CACHE"))
        } | {
            "HOME": str(self.folder / "home"),
            "TMPDIR": str(self.folder / "tmp"),
            "PYTHONPATH": str(_PACKAGE.parent),
        }
        self.wipe()

    def wipe(self):
        """Replace the machine's disk with an empty one."""
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("home", "tmp"):
            (self.folder / name).mkdir(parents=True)
        # Numba reads no cache that it cannot write to, so each machine gets a copy of the compiled kernels.
        self._kernels.mkdir(exist_ok=True)
        shutil.copytree(self._kernels, self.folder / "kernels", ignore=shutil.ignore_patterns("*.tmp.*"))

    def start(self, *command, **options):
        """Start a command in `folder`, and return its Popen. Its output goes to `log` unless `options` redirect it."""
        hidden = {"/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir(), Path.home(), _PACKAGE.parent}
        plan = {
            "hidden": [os.path.realpath(path) for path in [*hidden, self._network.folder] if os.path.isdir(path)],
            "readable": self._network.readable,
            "writable": [(self.folder, self.folder), (self.folder / "kernels", self._kernels)],
            "folder": self.folder,
        }
        prefix = ["ip", "netns", "exec", self.namespace, *_PRIVATE_MOUNTS, json.dumps(plan, default=str)]
        with self.log.open("a") as log:
            defaults = {"env": self.environment, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                [*prefix, *map(str, command)], text=True, start_new_session=True, **defaults | options
            )
        self._processes.append(process)
        return process

    def python(self, code):
        """Run Python code to its end, and return what it printed."""
        process = self.start(sys.executable, "-c", code, stdout=subprocess.PIPE)
        printed, _ = process.communicate(timeout=600)
        assert process.returncode == 0, self.log.read_text()[-3000:]
        return printed

    def kill(self):
        """Send SIGKILL to everything that runs on the machine."""
        while self._processes:
            process = self._processes.pop()
            if process.returncode is None:  # once it is reaped, its id may be another's
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def cut_off(self):
        """Take the machine off the bridge. Its packets vanish, and no connection is closed."""
        _ip(f"-n {self._network.namespace} link set dev {self.name} nomaster")

    def reconnect(self):
        _ip(f"-n {self._network.namespace} link set dev {self.name} master switch")
