"""Listing and checking files behind a URL."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from corpus_assets.errors import DISK_FULL, CorpusError, TransientError
from corpus_assets.readers.files import Match
from corpus_assets.readers.registry import ReadFailure

ATTEMPTS = 4
FIRST_PAUSE = 1.0  # seconds; each pause is twice the one before
_HUB_URL = re.compile(
    r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>refs/(convert|pr)/\w+|[^/]+))?(?P<path>/.*|$)"
)

Result = TypeVar("Result")


def retrying(where: str, options: dict[str, Any], action: Callable[[], Result]) -> Result:
    """Tries a few times, then fails with a message that holds none of `options`."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return action()
        except ImportError as error:
            raise CorpusError(f"{where}: {error}; for s3://, install the package with its s3 extra") from None
        except Exception as error:  # each filesystem raises its own client's errors
            local_disk = isinstance(error, OSError) and error.errno in DISK_FULL
            if local_disk or (isinstance(error, CorpusError) and not isinstance(error, ReadFailure)):
                raise
            if attempt == ATTEMPTS or isinstance(error, FileNotFoundError | PermissionError):
                cause = f"{where}: {type(error).__name__}: {error}; check the address, the network and the credentials"
                message = f"{error if isinstance(error, ReadFailure) else cause} (tried {attempt} times)"
                lasting = isinstance(error, FileNotFoundError | PermissionError)
                raise (CorpusError if lasting else TransientError)(_without_secrets(message, options)) from None
        time.sleep(FIRST_PAUSE * 2 ** (attempt - 1))
    raise AssertionError("unreachable")


def _without_secrets(message: str, options: Any) -> str:
    if isinstance(options, dict):
        for value in options.values():
            message = _without_secrets(message, value)
    elif isinstance(options, str) and len(options) > 3:
        message = message.replace(options, "***")
    return re.sub(r"(https?://[^\s?'\"]+)\?[^\s'\"]+", r"\1", message)  # signed URLs


def list_remote(pattern: str, options: dict[str, Any]) -> list[Match]:
    return retrying(pattern, options, lambda: _list(pattern, options))


def _list(pattern: str, options: dict[str, Any]) -> list[Match]:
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
            files.append(Match(shown, location, details["size"], _stamp(details), revision, _checksum(details)))
    return files


def remote_stamp(location: str, options: dict[str, Any]) -> str:
    import fsspec

    filesystem, path = fsspec.url_to_fs(location, **options)
    filesystem.invalidate_cache()
    return _stamp(filesystem.info(path))


def _checksum(details: dict[str, Any]) -> str | None:
    """What the server says of the content, so that the file need not be fetched whole to identify it."""
    if details.get("lfs"):
        return f"sha256:{details['lfs']['sha256']}"
    if details.get("blob_id"):
        return f"git-blob:{details['blob_id']}"
    tag = details.get("ETag") or details.get("etag")
    return "etag:" + tag.strip('"') if tag else None


def _stamp(details: dict[str, Any]) -> str:
    changed = next((details[key] for key in ("mtime", "LastModified", "updated", "created") if key in details), None)
    return f"{details['size']}:{_checksum(details) or changed}"
