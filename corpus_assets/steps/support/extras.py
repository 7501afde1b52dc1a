"""Checks, without importing them, for the libraries that only some steps need."""

from functools import cache
from importlib import metadata, util

from corpus_assets.errors import CorpusError


@cache
def library_versions(step: str, extra: str, *libraries: str) -> dict[str, str]:
    """Return each library's version, for a step's `ingredients`. Raise CorpusError if one is not installed."""
    try:
        return {library: metadata.version(library) for library in libraries}
    except metadata.PackageNotFoundError as error:
        raise _missing(step, extra, error.name) from None


def require_module(step: str, extra: str, module: str) -> None:
    """Raise CorpusError if a module is not installed. Use this where several distributions provide the module."""
    if util.find_spec(module) is None:
        raise _missing(step, extra, module)


def _missing(step: str, extra: str, library: str) -> CorpusError:
    return CorpusError(f'steps: {step} needs {library}; run `pip install ".[{extra}]"` in the corpus-assets folder')
