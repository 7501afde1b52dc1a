"""Counts the members of a small archive ahead of reading them, which is some thirty times quicker.

Reading would reach the limit on members too, so the survey only brings the refusal forward.
"""

from dataclasses import replace

from corpus_assets.readers.archives import ARCHIVE_ERRORS, MAX_NESTING, members_of
from corpus_assets.readers.content import (
    DECOMPRESSION_ERRORS,
    ExpansionLimit,
    FileContent,
    TooManyMembers,
    UnreadableFile,
)
from corpus_assets.readers.detection import identify, stated_by
from corpus_assets.readers.settings import Files

SURVEY_AFTER_MEMBERS = 1_000
_LARGEST_FILE = 5_000_000  # a larger file is not worth unpacking twice
_SMALLEST_ARCHIVE = 64


def survey_members(archive: FileContent, kind: str, file_size: int, settings: Files) -> None:
    """Raise TooManyMembers if the archive holds too many at all depths. `file_size` is that of the input file."""
    if file_size > _LARGEST_FILE or not archive.stored.local:
        return
    bytes_read = archive.stored.bytes_read
    try:
        _walk(replace(archive, limit=ExpansionLimit(file_size, settings.max_expansion)), kind, settings, 1)
    except TooManyMembers:
        raise
    except (UnreadableFile, ValueError, *DECOMPRESSION_ERRORS, *ARCHIVE_ERRORS):
        pass  # reading will meet this too, and name the member
    finally:
        archive.stored.bytes_read = bytes_read  # estimates take it for the share of the file that has been read


def _walk(archive: FileContent, kind: str, settings: Files, depth: int) -> None:
    for member in members_of(archive, kind):
        if depth == MAX_NESTING or member.stored.size < _SMALLEST_ARCHIVE or stated_by(member.name).format:
            continue
        if inner_kind := identify(member, settings).archive:
            _walk(member, inner_kind, settings, depth + 1)
