"""Looks up, without importing them, the libraries that decide a reader's text."""

from functools import cache
from importlib import metadata


@cache
def library_version(library: str) -> str | None:
    """Return a library's installed version, or None if it is not installed."""
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def missing_library(libraries: tuple[str, ...]) -> str | None:
    """Return an error message with the remedy if one of the libraries is not installed, or else None."""
    missing = next((library for library in libraries if library_version(library) is None), None)
    return missing and f'reading it needs {missing}; run `pip install ".[documents]"` in the corpus-assets folder'
