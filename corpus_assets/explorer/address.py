"""Chooses the explorer's address. The port is normally fixed, so that the links in earlier runs still open."""

import contextlib
import socket

from corpus_assets.errors import CorpusError

HOST = "127.0.0.1"
USUAL_PORT = 3030
USUAL_ADDRESS = f"http://{HOST}:{USUAL_PORT}"
ADDRESS_VARIABLE = "CORPUS_EXPLORER"  # `corpus ui` tells the assets the address that it got


def listen(option: str, wanted: int | None, usual: int) -> socket.socket:
    """Open a listening socket on loopback, at the `wanted` port, or else at the `usual` one or any free one."""
    for port in [wanted] if wanted else [usual, 0]:
        with contextlib.suppress(OSError):
            return socket.create_server((HOST, port))
    raise CorpusError(f"{option}: {wanted} is in use; choose another")
