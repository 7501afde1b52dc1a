"""Checks, without importing them, for the libraries that only some steps need."""

from functools import cache
from importlib import metadata, util

from corpus_assets.errors import CorpusError


@cache
def library_versions(step: str, extra: str, *libraries: str) -> dict[str, str]:
    """The version of each distribution, for a step's `ingredients`. Raises if one is missing."""
    try:
        return {library: metadata.version(library) for library in libraries}
    except metadata.PackageNotFoundError as error:
        raise _missing(step, extra, error.name) from None


def require_module(step: str, extra: str, module: str) -> None:
    """For a module that several distributions provide."""
    if util.find_spec(module) is None:
        raise _missing(step, extra, module)


def _missing(step: str, extra: str, library: str) -> CorpusError:
    return CorpusError(f'steps: {step} needs {library}; run `pip install ".[{extra}]"` in the corpus-assets folder')
