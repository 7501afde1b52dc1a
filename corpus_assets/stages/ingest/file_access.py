"""Guards the reading of an input file against changes to the file and against network failures."""

from collections.abc import Callable
from typing import TypeVar

from corpus_assets.errors import CorpusError, DamagedFile
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.retries import retrying
from corpus_assets.readers.settings import Files
from corpus_assets.runtime.files import stamp
from corpus_assets.stages.ingest.remote import remote_stamp

Result = TypeVar("Result")
_OTHER_REMEDY = ". To build without such files, set the source's max_damaged_files"


def require_unchanged(file: InputFile, settings: Files) -> None:
    """Raise `CorpusError` if the file or its index has changed since it was listed."""
    for listed in filter(None, [file, file.index]):
        if listed.revision:
            continue
        now = remote_stamp(listed, settings.storage_options) if listed.remote else stamp(listed.location)
        # A refresh with `append` links a release's files, which changes the last part of their stamps, the ctime.
        compared = slice(-1 if getattr(settings, "release", None) else None)
        if now is None or now.split(":")[compared] != listed.stamp.split(":")[compared]:
            raise CorpusError(f"{listed.name}: it changed during the build; build again once nothing is writing to it")


def with_retries(file: InputFile, settings: Files, action: Callable[[], Result]) -> Result:
    """Run an action that reads `file`, retrying after network failures if the file is remote."""
    try:
        return retrying(file.name, settings.storage_options, action) if file.remote else action()
    except DamagedFile as damage:
        if getattr(settings, "max_damaged_files", None) != 0 or str(damage).endswith(_OTHER_REMEDY):
            raise
        raise DamagedFile(f"{damage}{_OTHER_REMEDY}") from None
