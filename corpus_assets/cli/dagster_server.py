"""Runs Dagster's webserver and daemon, until Ctrl-C."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil

from corpus_assets.defs import instance
from corpus_assets.defs.jobs import recipe_definitions
from corpus_assets.defs.tags import LOCATION
from corpus_assets.errors import CorpusError
from corpus_assets.recipe.file import load_recipe
from corpus_assets.runtime.terminal_text import printable

_HOST = "127.0.0.1"
_USUAL_PORT = 3000
_STOP_SECONDS = 30


def serve(files: tuple[Path, ...], port: int | None) -> None:
    names, problems = [], []
    for file in files:
        try:
            recipe = load_recipe(file)
            recipe_definitions(recipe)
            names.append(recipe.name)
        except CorpusError as error:
            problems.append(str(error))
    if not names:
        raise CorpusError("\n".join(problems))
    for problem in problems:
        click.echo(f"Warning: {printable(problem)}", err=True)
    port = _free_port(port)
    instance.open_instance().dispose()
    workspace = Path(instance.__file__).with_name("workspace.yaml")
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", _HOST, "-p", str(port)]
    environment = os.environ | {
        "CORPUS_RECIPES": os.pathsep.join(str(file.absolute()) for file in files),
        "DAGSTER_HOME": str(instance.dagster_home()),
        "PYTHONWARNINGS": "ignore",
    }
    # With a handler here, Dagster gets SIGINT's default even if a shell started us with it ignored.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    quiet = ["--log-level", "warning", "--code-server-log-level", "warning"]
    server = subprocess.Popen(command + quiet, env=environment, stdout=sys.stderr, start_new_session=True)
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.3)
        if server.returncode is None:
            for name in dict.fromkeys(names):
                click.echo(f"http://{_HOST}:{port}/locations/{LOCATION}/jobs/{name}_build")
            click.echo("Choose Materialize all, All, and Launch backfill. Ctrl-C stops the server.", err=True)
        raise CorpusError(f"Dagster stopped with status {server.wait()}; its own messages are above")
    except KeyboardInterrupt:
        _stop(server)


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [_USUAL_PORT, 0]:
        with contextlib.suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise CorpusError(f"--port: {wanted} is in use; choose another")


def _answers(port: int) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(_HOST, port, timeout=5)) as client:
        client.request("GET", "/server_info")
        return client.getresponse().status == 200
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    """Code servers and runs can outlive `dagster dev`, so whatever it started is ended too. A build resumes later."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    started = psutil.Process(server.pid).children(recursive=True)
    server.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(_STOP_SECONDS)
    server.kill()
    for process in psutil.wait_procs(started, timeout=3)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
