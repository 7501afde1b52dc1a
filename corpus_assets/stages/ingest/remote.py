"""Lists the files behind a URL, and detects changes to them."""

import re
from typing import Any

from corpus_assets.readers.files import WEB_SCHEMES, FoundFile, InputFile
from corpus_assets.readers.retries import retrying

_HUB_URL = re.compile(
    r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>refs/(convert|pr)/\w+|[^/]+))?(?P<path>/.*|$)"
)


def list_remote(pattern: str, options: dict[str, Any]) -> list[FoundFile]:
    """List the files that a URL or a remote glob matches, retrying after network failures."""
    return retrying(pattern, options, lambda: _list(pattern, options))


def _list(pattern: str, options: dict[str, Any]) -> list[FoundFile]:
    if pattern.startswith(WEB_SCHEMES):
        from corpus_assets.stages.ingest.web import list_web

        return list_web(pattern, options)
    import fsspec

    revision = None
    given = pinned = pattern.partition("://")[0] + "://"
    if hub := _HUB_URL.fullmatch(pattern):
        from urllib.parse import unquote

        from huggingface_hub import HfApi

        api = HfApi(options.get("endpoint"), options.get("token"))
        revision = api.dataset_info(hub["repo"], revision=hub["revision"] and unquote(hub["revision"])).sha
        given, pinned = pattern[: hub.start("path")], f"hf://datasets/{hub['repo']}@{revision}"
        pattern = pinned + hub["path"]
    filesystem, path = fsspec.url_to_fs(pattern, **options)
    filesystem.invalidate_cache()
    found = filesystem.glob(path, detail=True)
    if len(found) == 1 and next(iter(found.values()))["type"] == "directory":
        found = filesystem.find(next(iter(found)), detail=True)
    files = []
    for name, details in found.items():
        if details["type"] == "file" and not name.rpartition("/")[2].startswith("."):
            location = filesystem.unstrip_protocol(name)
            shown = given + location.removeprefix(pinned) if location.startswith(pinned) else location
            files.append(found_file(shown, location, details, revision))
    return files


def found_file(name: str, location: str, details: dict[str, Any], revision: str | None = None) -> FoundFile:
    """Describe a file from the details that its filesystem lists."""
    return FoundFile(name, location, details["size"], _stamp(details), revision, _checksum(details))


def remote_stamp(file: InputFile, options: dict[str, Any]) -> str | None:
    """Fetch the file's current stamp. If that would take a full download, assume that the file is unchanged."""
    if file.location.startswith(WEB_SCHEMES):
        from corpus_assets.stages.ingest.web import BY_CONTENT, describe

        if file.stamp.startswith(BY_CONTENT):
            return file.stamp
        match = describe(file.location, options)
        return match.stamp if match else None
    import fsspec

    filesystem, path = fsspec.url_to_fs(file.location, **options)
    filesystem.invalidate_cache()
    return _stamp(filesystem.info(path))


def _checksum(details: dict[str, Any]) -> str | None:
    """Return the checksum or ETag that the server lists for a file, which identifies it without a download."""
    if details.get("lfs"):
        return f"sha256:{details['lfs']['sha256']}"
    if details.get("blob_id"):
        return f"git-blob:{details['blob_id']}"
    tag = details.get("ETag") or details.get("etag")
    return "etag:" + tag.strip('"') if tag else None


def _stamp(details: dict[str, Any]) -> str:
    changed = next((details[key] for key in ("mtime", "LastModified", "updated", "created") if key in details), None)
    return f"{details['size']}:{_checksum(details) or changed}"
