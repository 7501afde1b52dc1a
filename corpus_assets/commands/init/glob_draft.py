"""Spells a set of files or members as globs, so that a refresh finds new ones."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)?(\.(gz|gzip|zst|zstd|bz2|xz))?$", re.IGNORECASE)


def globs_for(names: Iterable[str], matched: Callable[[str], set[str]], any_depth: str) -> list[str]:
    """For each suffix a glob, if one matches just its files, and else their names.

    `any_depth` is how a glob reaches into subfolders.
    """
    by_suffix: dict[str, list[str]] = defaultdict(list)
    for name in sorted(wanted := set(names)):
        found = _SUFFIXES.search(os.path.basename(name))
        by_suffix[found[0] if found else ""].append(name)
    globs = []
    for suffix, own in by_suffix.items():
        folder = os.path.commonprefix(own).rpartition("/")[0]
        deep = any(os.path.dirname(name) != folder for name in own)
        prefix = os.path.commonprefix([os.path.basename(name) for name in own]).rstrip("0123456789")
        ends = [f"*{suffix}", f"{glob.escape(prefix)}*{suffix}", f"[0-9]*{suffix}"]
        candidates = [os.path.join(folder, any_depth * deep + end) for end in ends] if len(own) > 1 else []
        exact = next((one for one in candidates if set(own) <= matched(one) <= wanted), None)
        globs += [exact] if exact else own
    return globs
