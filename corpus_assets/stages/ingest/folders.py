"""Decides whether a folder or an archive holds tables or documents, where the recipe does not say."""

import itertools
from collections import defaultdict
from functools import partial

from corpus_assets.errors import CorpusError
from corpus_assets.extraction.media_types import HTML
from corpus_assets.readers.detection import PLAIN_TEXT, identify, is_document, is_note, stated_by, suffix_of
from corpus_assets.readers.files import FoundFile
from corpus_assets.readers.records import leaves_of, open_content
from corpus_assets.readers.settings import Files
from corpus_assets.readers.whole_files import media_type_of
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.file_access import with_retries

_SAMPLED_FILES = 3  # of each suffix that names no format
_SAMPLED_MEMBERS = 20


def tables_among(matches: list[FoundFile], settings: Files, owner: str) -> list[FoundFile]:
    """Return the tables among a folder's files, or an empty list if the folder holds documents.

    Notes such as a README are left out. Binary files such as pictures decide nothing, and are returned with the tables.
    Raise `CorpusError` if the folder mixes tables with documents in a way that only the recipe can settle.
    """
    named_tables, documents = list[FoundFile](), list[FoundFile]()
    unnamed: dict[str, list[FoundFile]] = defaultdict(list)
    for match in (match for match in matches if not is_note(match.name)):
        format, _, archive = stated_by(match.name)
        if format and not is_document(match.name):
            (documents if format == PLAIN_TEXT else named_tables).append(match)
        else:
            suffix = suffix_of(match.name)
            unnamed[suffix if suffix[1:].isalpha() and not archive else ""].append(match)
    tables, binaries = named_tables.copy(), list[FoundFile]()
    # A suffix such as .ipynb or .geojson makes a file a document, whatever it holds. A PDF counts as a picture does.
    for suffix, alike in sorted(unnamed.items()):
        formats = _formats_in(alike, settings) if tables or not suffix else {PLAIN_TEXT}
        (binaries if not formats else documents if suffix or formats == {PLAIN_TEXT} else tables).extend(alike)
    if not documents:
        return tables and tables + binaries
    if named_tables or sum(match.size for match in tables) > sum(match.size for match in documents):
        raise CorpusError(
            f"{owner}: its folder holds tables such as {tables[0].name}, and other files such as {documents[0].name}; "
            "choose the tables with a glob, or set separator: file to make every file a document"
        )
    return []


def are_documents(matches: list[FoundFile], settings: Files) -> bool:
    """Tell whether a glob's files are documents: some are PDFs, saved pages or the like, and none is a table."""
    # A source that names its field reads notebooks as the JSON that they are.
    if getattr(settings, "text", None) != "text":
        return False
    rest = [match for match in matches if not is_document(match.name) and media_type_of(match.name) != HTML]
    if len(rest) == len(matches):
        return False
    others: dict[str, list[FoundFile]] = defaultdict(list)
    for match in rest:
        others[suffix_of(match.name)].append(match)
    return all(_formats_in(alike, settings) <= {PLAIN_TEXT} for alike in others.values())


def _formats_in(matches: list[FoundFile], settings: Files) -> set[str]:
    """Detect the formats of a sample of these files: the largest ones, and the first members of any archives."""

    def formats(match: FoundFile) -> set[str]:
        with open_content(match.as_input(), settings) as content:
            leaves = leaves_of(content, identify(content, settings), settings, match.name)
            sampled = (leaf for leaf in itertools.islice(leaves, _SAMPLED_MEMBERS) if leaf.format)
            return {PLAIN_TEXT if is_document(leaf.content.name) else str(leaf.format) for leaf in sampled}

    largest = sorted(matches, key=lambda match: (-match.size, match.name))[:_SAMPLED_FILES]
    reads = (partial(with_retries, match.as_input(), settings, partial(formats, match)) for match in largest)
    found = (or_damage(settings, read) for read in reads)
    return {format for formats in found if isinstance(formats, set) for format in formats}
