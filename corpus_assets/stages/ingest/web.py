"""Lists files on a plain web server, which may not say how large they are or when they changed."""

import hashlib
import re
from fnmatch import fnmatchcase
from html import unescape
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

import requests

from corpus_assets.errors import CorpusError
from corpus_assets.readers.files import FoundFile
from corpus_assets.readers.http_files import TIMEOUT_SECONDS, address_of

BY_CONTENT = "sha256:"  # starts the stamp of a file that had to be downloaded to get one
_MOST_INDEX_BYTES = 32_000_000
_LINK = re.compile(r"""(?i)<a\s[^>]*?href\s*=\s*["']([^"']+)""")


def list_web(pattern: str, options: dict[str, Any]) -> list[FoundFile]:
    """List the file at a URL, or for a glob or a folder the matching files that the server's index pages link to."""
    full_pattern = f"{pattern}*" if pattern.endswith("/") else pattern
    site, path = re.split(r"(?<=[^/])(?=/(?!/)|$)", full_pattern, maxsplit=1)
    urls = [site]
    parts = path.split("/")[1:]
    for number, part in enumerate(parts):
        if part == "**":
            raise CorpusError(f"{pattern}: a web server cannot be searched to any depth; write */ for each level")
        if re.search(r"[*?\[]", part):
            folders = number < len(parts) - 1
            urls = [link for url in urls for link in _links(f"{url}/", part, folders, options)]
        else:
            urls = [f"{url}/{part}" for url in urls]
    return [match for url in urls if (match := describe(url, options))]


def _get(url: str, options: dict[str, Any], **headers: str) -> requests.Response:
    url, configured_headers = address_of(url, options)
    return requests.get(url, headers=configured_headers | headers, stream=True, timeout=TIMEOUT_SECONDS)


def _links(folder: str, glob: str, folders: bool, options: dict[str, Any]) -> list[str]:
    """Return the URLs of the files, or with `folders` the subfolders, on an index page that match `glob`."""
    with _get(folder, options) as response:
        if response.status_code in (403, 404, 405):
            raise CorpusError(
                f"{folder}: the server does not list this folder (HTTP {response.status_code}), so a glob cannot be "
                "used; give each file's URL in files"
            )
        response.raise_for_status()
        page = response.raw.read(_MOST_INDEX_BYTES, decode_content=True).decode(errors="replace")
    links = {urldefrag(urljoin(folder, unescape(link))).url for link in _LINK.findall(page)}
    below = [link.removeprefix(folder) for link in links if link.startswith(folder) and link.endswith("/") == folders]
    names = [name.rstrip("/") for name in below if re.fullmatch(r"[^/?.][^/?]*/?", name)]
    return sorted(folder + name for name in names if fnmatchcase(unquote(name), glob))


def describe(url: str, options: dict[str, Any]) -> FoundFile | None:
    """Return the size, stamp and checksum of the file at a URL, or None if there is no such file.

    The request asks for one byte, since the answer shows whether the server supports ranges. If the answer lacks the
    size, or both an ETag and a date, the file is downloaded and hashed.
    """
    with _get(url, options, Range="bytes=0-0") as response:
        if response.status_code in (404, 410):
            return None
        if response.status_code == 416:  # no file but an empty one lacks the first byte
            return FoundFile(url, url, 0, "0:", None, None)
        response.raise_for_status()
        ranges, headers = response.status_code == 206, response.headers
        size = headers.get("Content-Range", "").rpartition("/")[2] if ranges else headers.get("Content-Length", "")
    tag, changed = headers.get("ETag"), headers.get("Last-Modified")
    if size.isdigit() and (tag or changed):
        checksum = tag and "etag:" + tag.strip('"')
        return FoundFile(url, url, int(size), f"{size}:{checksum or changed}", None, checksum, ranges)
    digest, count = hashlib.sha256(), 0
    with _get(url, options) as response:
        response.raise_for_status()
        for block in response.raw.stream(1 << 20, decode_content=False):
            digest.update(block)
            count += len(block)
    checksum = BY_CONTENT + digest.hexdigest()
    return FoundFile(url, url, count, checksum, None, checksum, ranges)
