"""Working on a column in slices keeps the temporary arrays small. This module does not import Numba."""

from collections.abc import Iterator

STRETCH = 1 << 20


def stretches(count: int, least: int = 0) -> Iterator[slice]:
    """Yield consecutive slices that cover `count` items, `STRETCH` or `least` at a time, whichever is more."""
    size = max(STRETCH, least)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
