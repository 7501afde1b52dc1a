"""Spells a set of files or members as globs, so that a refresh finds new ones."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)?(\.(gz|gzip|zst|zstd|bz2|xz))?$", re.IGNORECASE)


def globs_for(names: Iterable[str], matched: Callable[[str], set[str]], any_depth: str) -> list[str]:
    """Return globs that match exactly these names: one for each suffix where possible, or else the names.

    `any_depth` is how a glob reaches into subfolders.
    """
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for name in sorted(wanted := set(names)):
        found = _SUFFIXES.search(os.path.basename(name))
        by_suffix[found[0] if found else ""].append(name)
    globs = []
    for suffix, files in by_suffix.items():
        folder = os.path.commonprefix(files).rpartition("/")[0]
        deep = any(os.path.dirname(name) != folder for name in files)
        prefix = os.path.commonprefix([os.path.basename(name) for name in files]).rstrip("0123456789")
        ends = [f"*{suffix}", f"{glob.escape(prefix)}*{suffix}", f"[0-9]*{suffix}"]
        wildcard = any_depth if deep else ""
        candidates = [os.path.join(folder, wildcard + end) for end in ends] if len(files) > 1 else []
        exact = next((pattern for pattern in candidates if set(files) <= matched(pattern) <= wanted), None)
        globs += [exact] if exact else files
    return globs
