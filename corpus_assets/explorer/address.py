"""Chooses the explorer's address. The port is normally fixed, so that the links in earlier runs still open."""

import contextlib
import os
import socket

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.home import dagster_home

HOST = "127.0.0.1"
USUAL_PORT = 3030
USUAL_ADDRESS = f"http://{HOST}:{USUAL_PORT}"
ADDRESS_VARIABLE = "CORPUS_EXPLORER"  # `corpus ui` tells the assets the address that it got
RELEASED = "released"  # stands for the id of the release that `latest` points to, even if a pilot came after it
_ANNOUNCED = "explorer-address"


def announce(address: str) -> str:
    """Tell the builds that record to this Dagster home where their links should lead. Return where they led before."""
    before = explorer_address()
    with contextlib.suppress(OSError):  # the explorer needs no folder to write to
        write_sealed(dagster_home() / _ANNOUNCED, address)
    return before


def explorer_address() -> str:
    """Return the address of the explorer that serves this process's UI, or else of the one that started last."""
    return os.environ.get(ADDRESS_VARIABLE) or read_sealed(dagster_home() / _ANNOUNCED) or USUAL_ADDRESS


def listen(option: str, wanted: int | None, usual: int) -> socket.socket:
    """Open a listening socket on loopback, at the `wanted` port, or else at the `usual` one or any free one."""
    for port in [wanted] if wanted else [usual, 0]:
        with contextlib.suppress(OSError):
            return socket.create_server((HOST, port))
    raise CorpusError(f"{option}: {wanted} is in use; choose another")
