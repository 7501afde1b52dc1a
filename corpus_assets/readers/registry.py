"""Finds the reader for a format's name, a suffix or a recipe key."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from corpus_assets.plugins import Registry
from corpus_assets.readers.libraries import library_version
from corpus_assets.readers.protocol import Reader

READERS = Registry(Reader, "format", f"{__package__}.formats")


def readers() -> Mapping[str, type[Reader]]:
    """Return every reader class, by its format's name."""
    return _loaded(tuple(READERS.names))


@cache
def _loaded(names: tuple[str, ...]) -> dict[str, type[Reader]]:
    return {name: READERS[name] for name in names}


def format_named(name: str) -> str:
    """Resolve a format's name or alias. Raise ValueError, listing the known names, for any other."""
    format = next((format for format, reader in readers().items() if name in reader.aliases), name)
    READERS[format]
    return format


def reader_for(format: str, settings: Mapping[str, Any]) -> Reader:
    """Create a format's reader from those of a source's validated `settings` that it has a field for."""
    reader = readers()[format]
    return reader.model_validate({key: settings[key] for key in reader.model_fields if settings.get(key) is not None})


def is_document_format(format: str | None) -> bool:
    """Tell whether each file in this format is one document, as a PDF is."""
    return format is not None and readers()[format].one_document


def reader_versions(format: str | None) -> dict[str, int | str | None]:
    """Return the versions of a format's reader and libraries, or those of all readers if `format` is None."""
    versions: dict[str, int | str | None] = {}
    for name, reader in readers().items():
        if format in (None, name):
            versions |= {name: reader.version} | {library: library_version(library) for library in reader.libraries}
    return versions
