"""A web server on loopback, with the habits and faults that real ones have."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


def record_requests(server):
    """Gives `server.requests`, each a path and a time, and `server.refuse`.

    That is a function of a request's handler, which gives a status and headers to answer with, or None.
    """

    class Recording(server.RequestHandlerClass):
        def parse_request(self):
            if not super().parse_request():
                return False
            server.requests.append((self.path, time.monotonic()))
            if not (refusal := server.refuse(self)):
                return True
            self.send_response(refusal[0])
            for name, value in (refusal[1] | {"Content-Length": 0}).items():
                self.send_header(name, str(value))
            self.end_headers()
            return False

    server.requests, server.refuse, server.RequestHandlerClass = [], lambda request: None, Recording
    return server


def refusing(status, times, path="", headers=None, after=0):
    """For `refuse`: answers so to `times` of the requests whose path holds `path`, once `after` of them are served."""
    answers = iter([None] * after + [(status, headers or {})] * times)
    return lambda request: next(answers, None) if path in request.path else None


class WebServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.headers = {}, {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        self.ranges = self.lengths = self.indexes = True
        self.hang_up_after = None  # bytes of each response
        record_requests(self)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        """Clients hang up once they have what they need."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, unquote(self.path)[1:]
        data, status, headers = server.files.get(path), 200, dict(server.headers)
        if server.indexes and self.path.endswith("/"):
            names = {re.match("[^/]*/?", name[len(path) :])[0] for name in server.files if name.startswith(path)}
            data = "".join(f'<a href="{link}">a</a>' for link in ["../", "?C=N", *map(quote, names)]).encode()
        if data is None:
            return self.send_error(404)
        if server.ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            start, stop = int(span[1]), min(int(span[2] or len(data)) + 1, len(data))
            if start >= len(data):
                return self.send_error(416)
            data, status, headers["Content-Range"] = data[start:stop], 206, f"bytes {start}-{stop - 1}/{len(data)}"
        self.send_response(status)
        for name, value in (headers | ({"Content-Length": len(data)} if server.lengths else {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[: server.hang_up_after])

    do_HEAD = do_GET
