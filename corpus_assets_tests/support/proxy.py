"""An HTTP proxy before an object store. It counts requests and bytes, and can delay requests or make some fail."""

import contextlib
import os
import random
import re
import socket
import threading
import time
from collections import Counter

# "dropped" closes the connection before the store sees the request. "cut" lets the store act, and closes the connection
# partway through its answer, so that the client cannot tell whether a write took place.
FAULTS = ("503", "dropped", "cut")
_BLOCK = 1 << 20
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class Proxy:
    """Serves `listener` until closed. Set `delay` (seconds), `failing` (a share) and `faults` at any time."""

    def __init__(self, listener, store_address, seed=0):
        self.delay, self.failing, self.faults = 0.0, 0.0, FAULTS
        self.endpoint = "http://{}:{}".format(*listener.getsockname())
        self._listener, self._store_address, self._random = listener, store_address, random.Random(seed)
        self._lock, self._clients = threading.Lock(), set()
        self.reset()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        """Forget what was counted."""
        self.log = []  # (client's address, kind, target) of each request, the failed ones included
        self.failed = Counter()  # by fault
        self.moved = Counter()  # bytes "up" to the store and "down" from it, with the headers

    @property
    def requests(self):
        """Count the requests by kind: LIST, or the HTTP method."""
        return Counter(kind for _, kind, _ in list(self.log))

    def close(self):
        for connection in [self._listener, *self._clients]:
            _shut(connection)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, (address, _) = self._listener.accept()
                threading.Thread(target=self._serve, args=(client, address), daemon=True).start()

    def _serve(self, client, address):
        self._clients.add(client)
        with contextlib.suppress(OSError), client, socket.create_connection(self._store_address) as store:
            for connection in (client, store):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            cut = threading.Event()
            answers = threading.Thread(target=self._pass_answers, args=(store, client, cut), daemon=True)
            answers.start()
            try:
                self._pass_requests(client, address, store, cut)
            finally:
                _shut(store)
                answers.join()
        self._clients.discard(client)

    def _pass_requests(self, client, address, store, cut):
        with client.makefile("rb") as reader:
            while head := _read_head(reader):
                fault = self._admit(address, head)
                time.sleep(self.delay)
                if fault == "dropped":
                    return
                if fault == "503":
                    _refuse(client, reader, head)
                    continue
                if fault == "cut":
                    cut.set()
                store.sendall(head)
                self._count("up", len(head))
                for block in _read_body(reader, head):
                    self._count("up", len(block))
                    store.sendall(block)

    def _pass_answers(self, store, client, cut):
        """Copy the store's answers unparsed. A client sends no request before it has the last one's answer."""
        buffer = memoryview(bytearray(_BLOCK))
        with contextlib.suppress(OSError):
            while size := store.recv_into(buffer):
                if cut.is_set() and buffer[:12] != b"HTTP/1.1 100":
                    client.sendall(buffer[: size // 2])
                    break
                self._count("down", size)
                client.sendall(buffer[:size])
        _shut(client)

    def _admit(self, address, head):
        """Record a request, and return the fault that it is to meet, if any."""
        method, target = os.fsdecode(head).split(" ", 2)[:2]
        with self._lock:
            self.log.append((address, "LIST" if "list-type=" in target else method, target))
            if not self.failing or self._random.random() >= self.failing:
                return None
            fault = self._random.choice(self.faults)
            self.failed[fault] += 1
            return fault

    def _count(self, direction, size):
        with self._lock:
            self.moved[direction] += size


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _read_head(reader):
    """Read lines up to and including an empty one. Return nothing if the connection ends first."""
    head = b""
    while line := reader.readline():
        head += line
        if line == b"\r\n":
            return head
    return b""


def _read_body(reader, head):
    if re.search(rb"(?im)^transfer-encoding: *chunked", head):
        while size := int((line := reader.readline()).split(b";")[0] or b"0", 16):
            yield line
            yield from _read_blocks(reader, size + 2)
        yield line + _read_head(reader)
    elif length := re.search(rb"(?im)^content-length: *(\d+)", head):
        yield from _read_blocks(reader, int(length[1]))


def _read_blocks(reader, size):
    while size:
        if not (block := reader.read(min(size, _BLOCK))):
            raise ConnectionError("the client left in the middle of a request")
        size -= len(block)
        yield block


def _refuse(client, reader, head):
    """Answer as S3 does when it is overloaded."""
    if re.search(rb"(?im)^expect: *100-continue", head):
        client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    for _ in _read_body(reader, head):
        pass
    answer = b"HTTP/1.1 503 Slow Down\r\nContent-Length: %d\r\n\r\n" % len(_SLOW_DOWN)
    client.sendall(answer if head.startswith(b"HEAD ") else answer + _SLOW_DOWN)
