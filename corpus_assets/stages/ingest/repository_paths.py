"""Finds each record's path within its repository, for a source that has `repositories`."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.fields import as_label
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.sources import Source


def path_in_folder(file: InputFile, member: str, source: Source) -> str | None:
    """Return the path of a whole file, or of an archive's member, relative to its repository's folder."""
    if not member:
        return file.path
    depth = (source.group and source.group.folder) or 0
    *folders, name = member.split("/")
    return "/".join([*folders[depth - len(file.folder.split("/") if file.folder else []) :], name])


def as_paths(column: Any, field: str | None, problems: dict[int, str]) -> Ragged:
    """Convert a column to paths, and add to `problems` the rows whose path is blank or has a line break."""
    paths = as_label(column, field or "path", problems)
    subject = f"its field {field!r}, the path in its repository," if field else "its path"
    broken = pc.match_substring(paths.strings(), "\n").to_numpy(zero_copy_only=False)
    for rows, problem in [(squeeze(paths)[1] == 0, "is missing or blank"), (broken, "has a line break")]:
        for row in np.flatnonzero(rows).tolist():
            problems.setdefault(row, f"{subject} {problem}")
    return paths
