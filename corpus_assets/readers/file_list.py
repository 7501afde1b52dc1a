"""Defines `files: {list, base}`, which names a source's files in a file of its own."""

from typing import Any

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from corpus_assets.settings import Location, Locations, Section, validated


class FileList(Section):
    """Takes the files from a list of any length, such as Common Crawl's `warc.paths.gz`."""

    list: Location
    """A local or remote file, compressed or not, with one path or URL on each line; globs in it are not expanded."""
    base: Location | None = None
    """The folder or URL at which the list's relative paths start; by default the recipe's folder."""


def _list_or_globs(given: Any, _: ValidatorFunctionWrapHandler) -> Any:
    return FileList.model_validate(given) if isinstance(given, dict | FileList) else validated(Locations, given)


# Validates only the form that was written, so that a mistake gets one message and not one for each form.
ListOrGlobs = WrapValidator(_list_or_globs)


def patterns_of(files: tuple[str, ...] | FileList) -> tuple[str, ...]:
    """Return the places that `files` names: its globs, or its list and that list's base."""
    if isinstance(files, FileList):
        return (files.list, files.base) if files.base else (files.list,)
    return files
