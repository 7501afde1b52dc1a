"""Runs Dagster's webserver and daemon, and the explorer, until Ctrl-C."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO

import click
import psutil

from corpus_assets.defs import instance
from corpus_assets.defs.jobs import recipe_definitions
from corpus_assets.defs.links import linked_port
from corpus_assets.defs.tags import LOCATION
from corpus_assets.errors import CorpusError
from corpus_assets.explorer.address import ADDRESS_VARIABLE, HOST, announce, listen
from corpus_assets.explorer.catalog import Catalog
from corpus_assets.explorer.server import Explorer
from corpus_assets.recipe.file import load_recipe
from corpus_assets.runtime.home import dagster_home
from corpus_assets.runtime.terminal_text import printable

_USUAL_PORT = 3000
_STOP_SECONDS = 30
_EVENT = re.compile(r"\d{4}-[\d :+-]+ - \S+ - ")
_ROUTINE = re.compile(_EVENT.pattern + r"(DEBUG|INFO) - |.* Not executing\.$|.* No cursor for event type ")
_TRACEBACK = re.compile(
    r"\s|Traceback \(|Stack Trace:|The above exception|During handling of|\S+RemoteTraceback|\"{3}$"
)
_RAISED = re.compile(r"^([\w.]+\.)?\w*(Error|Failure|Exception): ")
_COLOR = re.compile(r"\x1b\[[\d;]*m")


def serve(files: tuple[Path, ...], port: int | None, explorer_port: int | None) -> None:
    """Serve Dagster's UI and the explorer for these recipe files until Ctrl-C. Warn of recipes that do not load."""
    recipes, problems = [], []
    for file in files:
        try:
            recipe = load_recipe(file)
            recipe_definitions(recipe)
            recipes.append(recipe)
        except CorpusError as error:
            problems.append(str(error))
    if not recipes:
        raise CorpusError(". ".join(problems))
    for problem in problems:
        click.echo(f"Warning: {printable(problem)}", err=True)
    with listen("--port", port, _USUAL_PORT) as probe:
        port, explorer = probe.getsockname()[1], Explorer(Catalog(recipes), "--explorer-port", explorer_port)
    with instance.open_instance() as opened:
        for linked in {linked_port(opened, recipe) for recipe in recipes} - {port}:
            if linked:
                explorer.also_listen(linked)
    announce(explorer.address)
    workspace = Path(instance.__file__).with_name("workspace.yaml")
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", HOST, "-p", str(port)]
    environment = os.environ | {
        "CORPUS_RECIPES": os.pathsep.join(str(file.absolute()) for file in files),
        "DAGSTER_HOME": str(dagster_home()),
        ADDRESS_VARIABLE: explorer.address,
        "PYTHONWARNINGS": "ignore",
    }
    # With a handler here, Dagster gets SIGINT's default even if a shell started us with it ignored.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    quiet = ["--log-level", "warning", "--code-server-log-level", "warning"]
    server = subprocess.Popen(
        command + quiet, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    messages = threading.Thread(target=_pass_on_warnings, args=[server.stdout], daemon=True)
    messages.start()
    threading.Thread(target=explorer.serve, daemon=True).start()
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.3)
        if server.returncode is None:
            for name in dict.fromkeys(recipe.name for recipe in recipes):
                click.echo(f"http://{HOST}:{port}/locations/{LOCATION}/jobs/{name}_build")
            click.echo(f"The explorer is at {explorer.address}/", err=True)
            click.echo("Choose Materialize all, All, and Launch backfill. Ctrl-C stops the server.", err=True)
        server.wait()
        messages.join(2)
        raise CorpusError(f"Dagster stopped with status {server.returncode}; its own messages are above")
    except KeyboardInterrupt:
        _stop(server)


def _pass_on_warnings(output: IO[bytes]) -> None:
    """Copy Dagster's output to stderr, without its routine lines, its tracebacks and their repeated causes.

    A run that the UI launches prints all of its events, whatever the log level, and the UI shows them anyway.
    """
    shown: set[str] = set()  # for the current event
    for raw in output:
        line = _COLOR.sub("", raw.decode(errors="replace")).rstrip()
        if _EVENT.match(line):
            shown.clear()
        if line and not (_ROUTINE.match(line) or _TRACEBACK.match(line)):
            if (message := _RAISED.sub("", line)) not in shown:
                with contextlib.suppress(OSError):  # with the terminal gone, the pipe must still be drained
                    click.echo(printable(message), err=True)
            shown.add(message)


def _answers(port: int) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as client:
        client.request("GET", "/server_info")
        return client.getresponse().status == 200
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    """Stop `dagster dev` and its code servers and runs, which can outlive it. A stopped build resumes later."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    started = psutil.Process(server.pid).children(recursive=True)
    server.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(_STOP_SECONDS)
    server.kill()
    for process in psutil.wait_procs(started, timeout=3)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
