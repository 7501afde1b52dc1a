"""Runs the explorer's app on loopback."""

import contextlib
import socket

import uvicorn

from corpus_assets.explorer.address import HOST, USUAL_PORT, listen
from corpus_assets.explorer.app import explorer_app
from corpus_assets.explorer.catalog import Catalog


class Explorer:
    """Runs the explorer's server. It binds its port at once, and answers requests once `serve` is called.

    `option` is the command-line option for the port, which errors name.
    """

    def __init__(self, catalog: Catalog, option: str, port: int | None) -> None:
        self._sockets = [listen(option, port, USUAL_PORT)]
        self.address = f"http://{HOST}:{self._sockets[0].getsockname()[1]}"
        config = uvicorn.Config(explorer_app(catalog), log_level="warning", lifespan="off", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)

    def also_listen(self, port: int) -> None:
        """Answer on this port too if it is free, so that links which name it still open."""
        with contextlib.suppress(OSError):
            self._sockets.append(socket.create_server((HOST, port)))

    def serve(self) -> None:
        self._server.run(self._sockets)

    def stop(self) -> None:
        self._server.should_exit = True
