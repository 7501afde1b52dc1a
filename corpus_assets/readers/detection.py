"""Detects a file's format, compression and archive type: from the recipe, then its name, then its first bytes."""

import codecs
import os
import re
from functools import lru_cache
from typing import NamedTuple

from corpus_assets.readers.content import FileContent, UnreadableFile
from corpus_assets.readers.registry import is_document_format, readers
from corpus_assets.readers.settings import Files

PLAIN_TEXT = "text"  # the format of a file that has a `separator`, or that no other reader claims
_HEAD_BYTES = 8192
_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
_ARCHIVES = {".zip": "zip"} | dict.fromkeys((".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"), "tar")
_COMPRESSION_MAGIC = {
    "gzip": rb"\x1f\x8b\x08",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # the second is the skippable frame that pzstd starts with
    "xz": rb"\xfd7zXZ\0",
    "bz2": rb"BZh[1-9]1AY&SY",
}
_TAR_MAGIC, _ZIP_MAGIC = rb"(?s).{257}ustar(\x0000|  \0)", rb"PK\x03\x04"
_MEDIA_MAGIC = rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a"
_MISNAMED = {
    **{magic: f"{name} data; end its name in that compression's suffix" for name, magic in _COMPRESSION_MAGIC.items()},
    _TAR_MAGIC: "a tar archive; rename it to .tar",
    _ZIP_MAGIC: "a zip archive or a spreadsheet; rename it to .zip, or export it",
    _MEDIA_MAGIC: "a PDF or an image, not text; rename it, or leave it out of files",
    rb"version https://git-lfs\.github\.com/spec/": "a Git LFS pointer; fetch the data with git lfs pull",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "UTF-32 text; set encoding: utf-32",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; set encoding: utf-16",
}
_BYTE_ORDER_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_CONTROL_BYTES = bytes([*range(9), *range(14, 27), *range(28, 32)])
_NOTE = re.compile(
    r"(?i)(^|/)((readme|licen[sc]e)[^/]*|_[a-z][a-z_]*(_\d+)?|\w+sums(\.txt)?|[^/]*\.(crc|md5|sha256|lock|paths\.gz)"
    r"|(state|dataset_infos?|dataset_dict)\.json|cache-[0-9a-f]{16}[0-9a-z_]*\.arrow)$"
)


class FileType(NamedTuple):
    """Describes a file's format, compression and archive type.

    At most one of `format` and `archive` is set. With neither, the file is not text, or has not been opened yet.
    """

    format: str | None = None
    compression: str | None = None
    archive: str | None = None


def is_note(name: str) -> bool:
    """Tell whether a name is that of a sidecar file without records, such as a README or a checksum list."""
    return bool(_NOTE.search(name))


def is_document(name: str) -> bool:
    """Tell whether the name is that of a PDF, a Word file, a book or a notebook."""
    return is_document_format(stated_by(name).format)


def suffix_of(name: str) -> str:
    """Return a file name's last suffix in lower case, ignoring a compression suffix such as `.gz`."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in _COMPRESSIONS else suffix


def stated_by(name: str) -> FileType:
    """Return the format, compression and archive type that a file's name implies."""
    suffixes = name.rpartition("/")[2].lstrip(".").rsplit(".", 2)[1:]
    return _stated_by(".".join(["name", *suffixes]), tuple(readers()))


@lru_cache(maxsize=1024)  # a source may have a million files, and few suffixes
def _stated_by(name: str, formats: tuple[str, ...]) -> FileType:
    suffix = suffix_of(name)
    format = next((format for format in formats if suffix in readers()[format].suffixes), None)
    return FileType(format, _COMPRESSIONS.get(os.path.splitext(name.lower())[1]), _ARCHIVES.get(suffix))


def decided_by_name(name: str, settings: Files) -> FileType:
    """Return a file's type as far as its name and the settings decide it.

    The format is None if it depends on the file's content.
    """
    stated = stated_by(name)
    if settings.token_format and not stated.archive:  # ids can spell any magic number
        return stated._replace(format=settings.format)
    if is_document_format(stated.format) and not _reads_documents(settings, stated.format):
        return stated._replace(format=None)  # among records, a notebook is JSON and a PDF is a stray binary
    return stated._replace(format=stated.format and _chosen(stated.format, settings))


def _reads_documents(settings: Files, format: str | None) -> bool:
    return settings.whole_files and settings.format in (None, format)


def _chosen(found: str, settings: Files) -> str:
    if settings.format or settings.whole_files:
        return settings.format or (found if readers()[found].renders else PLAIN_TEXT)
    if settings.separator and found != PLAIN_TEXT:
        raise UnreadableFile(f"it is {found}, but its source has a separator; narrow files, or set format: text")
    return found


def identify(content: FileContent, settings: Files) -> FileType:
    """Detect a file's type, reading its first bytes if necessary, and set `content.compression`."""
    format, content.compression, archive = decided_by_name(content.name, settings)
    named = format is not None
    # `.parquet.gzip` is a name for Parquet's own compression, and browsers unpack a `.tar.gz` and keep its name.
    if not named or (content.compression and format and readers()[format].recognizes(content.stored.read_at(0, 8))):
        found = compression_of(content)
        if archive or not content.compression or (format and readers()[format].binary):
            content.compression = found
    if archive or (format and not settings.whole_files) or is_document_format(format):
        return FileType(format, content.compression, archive)
    head = content.open_bytes().read(_HEAD_BYTES)
    # Many kinds of document, such as .docx and .jar, are zip files.
    if re.match(_TAR_MAGIC, head) or (re.match(_ZIP_MAGIC, head) and not suffix_of(content.name)[1:].isalpha()):
        return FileType(None, content.compression, "zip" if re.match(_ZIP_MAGIC, head) else "tar")
    claimed = _claimed(head)
    if settings.format and readers()[settings.format].binary:
        return FileType(settings.format, content.compression)
    if claimed and readers()[claimed].renders and not named and _reads_documents(settings, claimed):
        return FileType(claimed, content.compression)
    claimed = None if is_document_format(claimed) else claimed
    if settings.whole_files and content.encoding == "utf-8":  # a folder's files were saved by different programs
        content.encoding = encoding_of(head)
    if (settings.whole_files or not claimed) and is_binary(head, content.encoding):
        return FileType(None, content.compression)
    return FileType(_chosen(PLAIN_TEXT if settings.separator else claimed or PLAIN_TEXT, settings), content.compression)


def compression_of(content: FileContent) -> str | None:
    """Return the compression that a file's first bytes show, ignoring its name."""
    stored = content.stored.read_at(0, 16)
    return next((name for name, magic in _COMPRESSION_MAGIC.items() if re.match(magic, stored)), None)


def encoding_of(head: bytes) -> str:
    """Return the encoding that a text's byte-order mark names, or UTF-8."""
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), "utf-8")


def recognized(content: FileContent) -> str | None:
    """Return the format that a file's first bytes show, ignoring its name."""
    return _claimed(content.open_bytes().read(_HEAD_BYTES))


def _claimed(head: bytes) -> str | None:
    return next(
        (name for name, reader in readers().items() if not reader.holds_tokens and reader.recognizes(head)), None
    )


def is_binary(head: bytes, encoding: str = "utf-8") -> bool:
    """Tell whether a file's first bytes are binary data.

    Text may hold a few control bytes, or be in another encoding, but seldom both.
    """
    if re.match(_MEDIA_MAGIC, head) or re.match(_ZIP_MAGIC, head):
        return True
    if encoding.startswith(("utf-16", "utf-32")) or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    controls = (len(head) - len(head.translate(None, _CONTROL_BYTES))) / max(len(head), 1)
    return (controls > 0.3 and len(head) > 8) or (controls > 0.02 and "\ufffd" in head[:-4].decode(errors="replace"))


def require_text(content: FileContent) -> None:
    """Raise UnreadableFile, with the remedy, if a file that should be text starts like something else."""
    head = content.open_text().read(512)
    for magic, verdict in _MISNAMED.items():
        if re.match(magic, head):
            raise UnreadableFile(f"it holds {verdict}")
    for format, reader in readers().items():
        if reader.binary and reader.recognizes(head):
            raise UnreadableFile(f"it holds {format} data; rename it, or set format: {format}")
    if head[:64].count(0) > len(head[:64]) // 3:
        raise UnreadableFile("it is full of zero bytes; if it is text, set encoding (utf-16-le, say)")
