"""gzip written in parallel. A gzip file may be any number of members in a row, and gunzip joins them."""

import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

_MEMBER_BYTES = 4 << 20
_GZIP = 31


def compressed(file: Path, threads: int) -> Iterator[bytes]:
    with file.open("rb") as stream, ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[bytes]] = deque()
        while block := stream.read(_MEMBER_BYTES):
            waiting.append(pool.submit(zlib.compress, block, 1, _GZIP))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        for member in waiting:
            yield member.result()
