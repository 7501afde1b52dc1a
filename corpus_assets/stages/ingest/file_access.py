"""What can happen to an input file while it is read: it changes, or the network fails."""

from collections.abc import Callable
from typing import TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.retries import retrying
from corpus_assets.readers.settings import Files
from corpus_assets.runtime.files import stamp
from corpus_assets.stages.ingest.remote import remote_stamp

Result = TypeVar("Result")


def require_unchanged(file: InputFile, settings: Files) -> None:
    """Raises if the file or its index is no longer what was listed."""
    for one in filter(None, [file, file.index]):
        if one.revision:
            continue
        now = remote_stamp(one, settings.storage_options) if one.remote else stamp(one.location)
        if now != one.stamp:
            raise CorpusError(f"{one.name}: it changed during the build; build again once nothing is writing to it")


def with_retries(file: InputFile, settings: Files, action: Callable[[], Result]) -> Result:
    """Runs an action that reads `file`, again if the network fails."""
    return retrying(file.name, settings.storage_options, action) if file.remote else action()
