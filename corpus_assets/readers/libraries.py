"""Looks up, without importing them, the libraries that decide a reader's text."""

from functools import cache
from importlib import metadata


@cache
def library_version(library: str) -> str | None:
    """Return the installed version, or None."""
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def missing_library(libraries: tuple[str, ...]) -> str | None:
    """Return the cause and the remedy if one of these is not installed."""
    missing = next((library for library in libraries if library_version(library) is None), None)
    return missing and f'reading it needs {missing}; run `pip install ".[documents]"` in the corpus-assets folder'
