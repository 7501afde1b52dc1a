"""Where the explorer listens. The port is the same from day to day, so that the links in earlier runs still open."""

import contextlib
import socket

from corpus_assets.errors import CorpusError

HOST = "127.0.0.1"
USUAL_PORT = 3030
USUAL_ADDRESS = f"http://{HOST}:{USUAL_PORT}"
ADDRESS_VARIABLE = "CORPUS_EXPLORER"  # `corpus ui` tells the assets the address that it got


def listen(option: str, wanted: int | None, usual: int) -> socket.socket:
    """A socket on loopback: at the port that the user `wanted`, or else at the `usual` one or any that is free."""
    for port in [wanted] if wanted else [usual, 0]:
        with contextlib.suppress(OSError):
            return socket.create_server((HOST, port))
    raise CorpusError(f"{option}: {wanted} is in use; choose another")
