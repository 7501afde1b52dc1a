"""Cuts a whole column into stretches, so that the temporaries of work on it stay small. Loads no compiler."""

from collections.abc import Iterator

STRETCH = 1 << 20


def stretches(count: int, least: int = 0) -> Iterator[slice]:
    """Slices that cover `count` items."""
    size = max(STRETCH, least)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
