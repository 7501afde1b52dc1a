"""Lists the local files that match a path or a glob."""

import errno
import glob
import os
import re
import stat
from functools import cache
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.readers.files import FoundFile
from corpus_assets.runtime.files import stamp_of


def list_local(base: Path, pattern: str, missing: list[str] | None = None) -> list[FoundFile]:
    """List the files that a path, folder or glob matches, relative to `base`. See `describe_local` for `missing`."""
    expanded = os.path.expanduser(pattern)
    literal, rest = _longest_literal(base, expanded)
    if not rest and os.path.isdir(base / literal):
        rest = "**/*"
    names = [literal]
    if rest:
        # Case is ignored in the suffix alone: data/*.csv is meant to match DATA.CSV too.
        rest = re.sub(r"(?<=\*)(\.\w+)+$", lambda suffix: re.sub(r"[A-Za-z]", _either_case, suffix[0]), rest)
        names = [os.path.join(literal, name) for name in glob.glob(rest, root_dir=base / literal, recursive=True)]
    if pattern.startswith("~/"):
        names = ["~" + name.removeprefix(os.path.expanduser("~")) for name in names]
    return describe_local(base, names, missing)


def describe_local(base: Path, names: list[str], missing: list[str] | None) -> list[FoundFile]:
    """Describe the files among `names`. One that does not exist is added to `missing`, or without that is an error."""
    files = []

    @cache
    def real_folder(folder: str) -> str:
        return os.path.realpath(base / (os.path.expanduser(folder) if folder.partition("/")[0] == "~" else folder))

    for name in names:
        folder, last = os.path.split(name)
        location = os.path.join(real_folder(folder), last)
        try:
            if stat.S_ISLNK((status := os.lstat(location)).st_mode):
                location, status = os.path.realpath(location), os.stat(location)
        except (FileNotFoundError, NotADirectoryError):
            if missing is not None:
                missing.append(name)
                continue
            raise CorpusError(f"{name}: it is a broken symbolic link; restore its target or remove it") from None
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.ELOOP):
                raise
            raise CorpusError(f"{name[:200]}: it is no usable path ({error.strerror}); correct files") from None
        if stat.S_ISDIR(status.st_mode):
            continue
        shown = name.encode("utf-8", "backslashreplace").decode()
        files.append(FoundFile(shown, location, status.st_size, stamp_of(status), None, None))
    return files


def _either_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]"


def _longest_literal(base: Path, pattern: str) -> tuple[str, str]:
    """Split a pattern into its longest leading path that exists, and the rest.

    Brackets in the existing path are thus not taken for wildcards.
    """
    parts = pattern.split("/")
    for count in range(len(parts), 0, -1):
        literal = "/".join(parts[:count]) or "/"
        if os.path.lexists(base / literal):
            return literal, "/".join(parts[count:])
    return "", pattern
