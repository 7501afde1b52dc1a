"""Defines the places that a release can be published to: fsspec file systems and the Hugging Face Hub."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from corpus_assets.errors import CorpusError

_COMPARED_BYTES = 8_000_000
_HUB_URL = re.compile(r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(@(?P<branch>[^/]+))?(/(?P<folder>.*?))?/?")


class Destination(Protocol):
    batch: int  # how many files are sent together

    def sizes(self) -> dict[str, int]: ...
    def read(self, name: str) -> bytes: ...
    def holds(self, name: str, file: Path, sha256: str) -> bool: ...
    def holds_start(self, name: str, file: Path) -> bool: ...
    def put(self, files: dict[str, Path]) -> None: ...
    def delete(self, names: list[str]) -> None: ...


def destination_for(url: str, public: bool) -> Destination:
    """Open the Hub repository or the fsspec file system that a URL names."""
    if "hf://" not in url:  # nor in a chain of file systems, which would skip the check on who can read it
        return _FileSystem(url)
    if not (match := _HUB_URL.fullmatch(url)):
        raise CorpusError(f"{url}: a Hub address looks like hf://datasets/owner/name; correct it")
    return _Hub(match["repo"], match["branch"], match["folder"], public)


class _FileSystem:
    batch = 1

    def __init__(self, url: str) -> None:
        import fsspec

        self._files, root = fsspec.url_to_fs(url)
        self._root = root.rstrip("/")
        self._found: dict[str, Any] = {}

    def sizes(self) -> dict[str, int]:
        self._files.invalidate_cache()
        found = self._files.find(self._root, detail=True)
        self._found = {name.removeprefix(self._root).lstrip("/"): details for name, details in found.items()}
        return {name: details["size"] for name, details in self._found.items()}

    def read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(f"{self._root}/{name}"))

    def holds(self, name: str, file: Path, sha256: str) -> bool:
        """Tell whether the remote file of the same size has the content of `file`.

        An ETag that equals the file's MD5 saves reading it back. Multipart and SSE-KMS uploads have other ETags.
        """
        if re.fullmatch(r"[0-9a-f]{32}", tag := self._found[name].get("ETag", "").strip('"')):
            with file.open("rb") as stream:
                if hashlib.file_digest(stream, "md5").hexdigest() == tag:
                    return True
        return self.holds_start(name, file)

    def holds_start(self, name: str, file: Path) -> bool:
        """Tell whether the remote file is a prefix of `file`, as an interrupted upload leaves it."""
        with self._files.open(f"{self._root}/{name}", "rb") as remote, file.open("rb") as local:
            while chunk := remote.read(_COMPARED_BYTES):
                if chunk != local.read(len(chunk)):
                    return False
        return True

    def put(self, files: dict[str, Path]) -> None:
        for name, file in files.items():
            if "s3" not in self._files.protocol:  # there it would create the bucket that a typo names
                self._files.makedirs(f"{self._root}/{name}".rpartition("/")[0], exist_ok=True)
                if name in self._found:  # writing into it would also change every hard link to it
                    with suppress(FileNotFoundError):
                        self.delete([name])
            self._files.put_file(os.fspath(file), f"{self._root}/{name}")

    def delete(self, names: list[str]) -> None:
        for name in names:
            self._files.rm_file(f"{self._root}/{name}")


class _Hub:
    batch = 50

    def __init__(self, repository: str, branch: str | None, folder: str | None, public: bool) -> None:
        from huggingface_hub import HfApi

        self._api, self._prefix = HfApi(), f"{folder}/" if folder else ""
        self._where: dict[str, Any] = {"repo_id": repository, "repo_type": "dataset", "revision": branch}
        self._api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        # A repository that exists keeps its visibility, whatever was asked for.
        if not public and not self._api.dataset_info(repository).private:
            raise CorpusError(
                f"hf://datasets/{repository}: this repository is public, so nothing was sent; "
                "make it private, choose another, or pass --public"
            )
        if branch and branch != "main":
            self._api.create_branch(repository, branch=branch, repo_type="dataset", exist_ok=True)
        self._found: dict[str, Any] = {}

    def sizes(self) -> dict[str, int]:
        entries = [
            entry for entry in self._api.list_repo_tree(recursive=True, **self._where) if hasattr(entry, "blob_id")
        ]
        self._found = {
            entry.path.removeprefix(self._prefix): entry for entry in entries if entry.path.startswith(self._prefix)
        }
        return {name: entry.size for name, entry in self._found.items()}

    def read(self, name: str) -> bytes:
        return Path(self._api.hf_hub_download(filename=self._prefix + name, **self._where)).read_bytes()

    def holds(self, name: str, file: Path, sha256: str) -> bool:
        entry = self._found[name]
        if entry.lfs:
            return bool(entry.lfs.sha256 == sha256)
        return bool(hashlib.sha1(b"blob %d\0" % entry.size + file.read_bytes()).hexdigest() == entry.blob_id)

    def holds_start(self, name: str, file: Path) -> bool:
        """Return False: a Hub commit is atomic, so a short file is never an interrupted upload."""
        return False

    def put(self, files: dict[str, Path]) -> None:
        from huggingface_hub import CommitOperationAdd

        added = [CommitOperationAdd(self._prefix + name, file) for name, file in files.items()]
        message = f"Add {min(files)} and more" if len(files) > 1 else f"Add {min(files)}"
        self._api.create_commit(operations=added, commit_message=message, **self._where)

    def delete(self, names: list[str]) -> None:
        from huggingface_hub import CommitOperationDelete

        if deleted := [CommitOperationDelete(self._prefix + name) for name in names]:
            self._api.create_commit(
                operations=deleted, commit_message="Remove the earlier release's files", **self._where
            )
