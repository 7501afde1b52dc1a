"""In a release's table of heldouts, each file of a joined repository has a row of its own, but for the first.

That one's row has the whole document, of which a copy of the file covers too little to be found.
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
    """A column with each joined document's first file, and "" in other rows. Any other screen has no such column."""
    if "shared_group_key" not in records.available or (column := records.columns.get("text")) is None:
        return []
    formats = _formats(file)
    texts = column if isinstance(column, list) else column.to_pylist()
    return [pa.array([_first_file(text or "", formats) for text in texts], pa.large_string())]


def _formats(file: InputFile) -> set[RepositoryFormat]:
    """The usual markers, and those in the manifest if the table lies in its release on this machine."""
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
