"""Reads a file from a web server or the Hugging Face Hub, in as few range requests as possible."""

import io
import re
from collections.abc import Iterable
from typing import Any

import requests

from corpus_assets.readers.retries import retrying

TIMEOUT_SECONDS = 60
_SKIP_BYTES = 1 << 20  # reading through a gap this small is quicker than a new request
_HUB_FILE = re.compile(r"hf://datasets/(?P<repo>[^@]+)@(?P<revision>[^/]+)/(?P<path>.+)")


def address_of(location: str, options: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """Return the URL and request headers for a file.

    Transfer compression is refused, since offsets count the stored bytes.
    """
    if hub := _HUB_FILE.fullmatch(location):
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        place = {"repo_type": "dataset", "revision": hub["revision"], "endpoint": options.get("endpoint")}
        url, headers = hf_hub_url(hub["repo"], hub["path"], **place), build_hf_headers(token=options.get("token"))
    else:
        url, headers = location, options.get("client_kwargs", {}).get("headers", {}) | options.get("headers", {})
    return url, {"Accept-Encoding": "identity"} | headers


class HttpFile(io.RawIOBase):
    """Reads a URL as a seekable file. Consecutive reads share one response, and a broken response is resumed."""

    def __init__(self, name: str, location: str, size: int, options: dict[str, Any]) -> None:
        self._name, self._size, self._options = name, size, options
        self._url, self._headers = address_of(location, options)
        self._session = requests.Session()
        self._response: requests.Response | None = None
        self._position = 0
        self._unread = range(0)  # the offsets that the open response has yet to give
        self._expected: list[range] = []

    def expect(self, ranges: Iterable[range]) -> None:
        """Announce the byte ranges that will be read, so that requests fetch only those and merge nearby ones."""
        self._expected = []
        for wanted in sorted(ranges, key=lambda wanted: wanted.start):
            if self._expected and wanted.start - self._expected[-1].stop <= _SKIP_BYTES:
                last = self._expected.pop()
                wanted = range(last.start, max(last.stop, wanted.stop))
            self._expected.append(wanted)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Read `size` bytes, retrying after failures. Fewer are returned only at the end of the file."""
        stop = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < stop:
            parts.append(retrying(self._name, self._options, lambda: self._read_some(stop)))
            self._position += len(parts[-1])
        return b"".join(parts)

    def _read_some(self, stop: int) -> bytes:
        try:
            if self._position not in self._unread[: _SKIP_BYTES + 1]:
                self._request()
            while self._unread.start < self._position:  # a server without ranges starts at 0
                self._take(self._position - self._unread.start)
            return self._take(stop - self._position)
        except BaseException:
            self._hang_up()
            raise

    def _take(self, count: int) -> bytes:
        assert self._response is not None
        data = self._response.raw.read(min(count, len(self._unread), _SKIP_BYTES), decode_content=False)
        if not data:
            raise ConnectionError(f"the response ended at byte {self._unread.start:,} of {self._size:,}")
        self._unread = self._unread[len(data) :]
        return data

    def _request(self) -> None:
        self._hang_up()
        start = self._position
        stop = min(next((expected.stop for expected in self._expected if start in expected), self._size), self._size)
        headers = self._headers | {"Range": f"bytes={start}-{stop - 1}"}
        self._response = self._session.get(self._url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
        self._response.raise_for_status()
        if self._response.status_code != 206:
            start, stop = 0, self._size
        elif sent := re.match(r"bytes (\d+)-(\d+)", self._response.headers.get("Content-Range", "")):
            start, stop = int(sent[1]), int(sent[2]) + 1  # a server may send less than it was asked for
        self._unread = range(start, stop)
        if self._position not in self._unread:
            raise ConnectionError(f"the server sent bytes {start:,} to {stop:,} when asked for {self._position:,}")

    def _hang_up(self) -> None:
        if self._response is not None:
            self._response.close()
        self._response, self._unread = None, range(0)

    def close(self) -> None:
        if not self.closed and hasattr(self, "_session"):
            self._hang_up()
            self._session.close()
        super().close()
