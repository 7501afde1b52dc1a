"""Reads the parts of a document that is a zip file, as docx and EPUB are."""

import io
import posixpath
import zipfile
import zlib
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.extraction.xml_trees import parse_xml

MOST_UNPACKED_BYTES = 200_000_000  # of the parts that are read. Pictures are not


class Package:
    """Finds parts whatever the case of their names, and counts what they unpack to."""

    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except zipfile.BadZipFile:
            raise ParseError(
                "it is cut short, damaged, or not what its name says; replace it or leave it out"
            ) from None
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in self._zip.infolist()}
        self._bytes_left = MOST_UNPACKED_BYTES

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def names(self) -> list[str]:
        """Return the paths of the files in the zip package, in lower case."""
        return list(self._parts)

    def read(self, name: str) -> bytes:
        if (part := self._parts.get(name.lower())) is None:
            raise ParseError(f"it lacks its part {name[:200]}; replace it or leave it out")
        self._bytes_left -= part.file_size
        if self._bytes_left < 0:
            raise ParseError(f"its text unpacks to over {MOST_UNPACKED_BYTES:,} bytes; divide it or leave it out")
        try:
            with self._zip.open(part) as stream:
                return stream.read(part.file_size + 1)  # the stated size may be false
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ParseError(
                f"its part {name[:200]} cannot be unpacked ({error}); replace it or leave it out"
            ) from None

    def xml(self, name: str) -> Element:
        return parse_xml(self.read(name), f"its part {name[:200]}")


def part_name(referrer: str, link: str) -> str:
    """Return the name of the part that a link in the part `referrer` leads to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(referrer), unquote(link.partition("#")[0]))).lstrip("/")
