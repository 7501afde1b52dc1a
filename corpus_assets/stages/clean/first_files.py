"""Extracts the first file of each joined repository in a release's table of heldouts, to screen for it separately.

Every other file of the repository has its own row. The first file's row holds the whole joined document, and a copy of
that file alone covers too little of the document to be detected.
"""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.protocol import Records
from corpus_assets.recipe.sources import Repositories
from corpus_assets.release.layout import MANIFEST
from corpus_assets.release.manifest import Manifest
from corpus_assets.tokenizer.repository_format import RepositoryFormat


def first_files(file: InputFile, records: Records) -> list[pa.Array]:
    """Return a list of one column: each joined document's first file, or "" for other documents.

    The list is empty if the records are not from a table of heldouts.
    """
    if "shared_group_key" not in records.available or (column := records.columns.get("text")) is None:
        return []
    formats = _formats(file)
    texts = column if isinstance(column, list) else column.to_pylist()
    return [pa.array([_first_file(text or "", formats) for text in texts], pa.large_string())]


def _formats(file: InputFile) -> set[RepositoryFormat]:
    """Return the default repository markers, plus those in the manifest if the file is inside a local release."""
    formats = {RepositoryFormat(*Repositories().tokens)}
    if not file.remote:
        with suppress(CorpusError):
            settings = Manifest.read(Path(file.location).parent.parent / MANIFEST).frozen_settings
            formats |= {RepositoryFormat(*markers) for markers in settings.repository_markers.values()}
    return formats


def _first_file(text: str, formats: set[RepositoryFormat]) -> str:
    for format in sorted(formats):
        if text.startswith(format.name):
            with suppress(IndexError, ValueError):  # an ordinary text may start like a repository
                return format.first_file(text)
    return ""
