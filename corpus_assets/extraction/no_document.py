"""A parser's answer for a sound file that has no text to give."""

from typing import NamedTuple


class NoDocument(NamedTuple):
    """Stands for a scan, an encrypted file or the like, which is listed as skipped and is not counted as damage."""

    cause: str
