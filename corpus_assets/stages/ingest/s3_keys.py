"""Describes many objects of an S3 bucket from pages of its listing, which hold 1,000 keys for one request."""

import bisect
import os
from functools import partial
from typing import Any

from corpus_assets.readers.files import FoundFile
from corpus_assets.readers.retries import retrying
from corpus_assets.stages.ingest.remote import found_file


def describe_keys(urls: list[str], options: dict[str, Any]) -> list[FoundFile]:
    """Describe those of a bucket's sorted `urls` that exist.

    Each page starts just before the first key that is still wanted, so what lies between two wanted keys is skipped.
    """
    bucket = urls[0].split("/")[2]
    root = f"s3://{bucket}/"
    keys = [url.removeprefix(root) for url in urls]
    wanted, prefix = set(keys), os.path.commonprefix([keys[0], keys[-1]])
    found, done, last = list[FoundFile](), 0, ""
    while done < len(keys):
        start = max(keys[done][:-1], last)
        page = retrying(root + prefix, options, partial(_page, bucket, prefix, start, options))
        if page is None or (page.get("IsTruncated") and not page.get("Contents")):  # a page of deleted objects
            return found + [
                file for url in urls[done:] for file in retrying(url, options, partial(_head, url, options))
            ]
        objects = page.get("Contents", [])
        found += [
            found_file(root + item["Key"], root + item["Key"], item | {"size": item["Size"]})
            for item in objects
            if item["Key"] in wanted
        ]
        if not page.get("IsTruncated"):
            break
        last = objects[-1]["Key"]
        done = bisect.bisect(keys, last)
    return found


def _page(bucket: str, prefix: str, after: str, options: dict[str, Any]) -> dict[str, Any] | None:
    """Fetch the keys that follow `after`. Return None if the credentials may not list the bucket."""
    import fsspec

    filesystem = fsspec.filesystem("s3", **options)
    request = {"Bucket": bucket, "Prefix": prefix} | ({"StartAfter": after} if after else {})
    try:
        return filesystem.call_s3("list_objects_v2", **request, **filesystem.req_kw)
    except PermissionError:
        return None


def _head(url: str, options: dict[str, Any]) -> list[FoundFile]:
    import fsspec

    try:
        return [found_file(url, url, fsspec.filesystem("s3", **options).info(url, refresh=True))]
    except FileNotFoundError:
        return []
