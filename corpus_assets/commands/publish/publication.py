"""Copies a release for `corpus publish`. SHA256SUMS is sent last, so that its presence marks a complete copy."""

import re
from functools import partial

from corpus_assets.commands.publish.destinations import destination_for
from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.readers.retries import retrying
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import CHECKSUMS, parse_checksums, read_checksums
from corpus_assets.runtime.files import sha256_of
from corpus_assets.runtime.progress import Observer


def publish(release: ReleaseFolder, url: str, replace: bool, public: bool, observer: Observer) -> tuple[int, int]:
    """Check a release and upload its missing files. Return how many were sent, and how many were there already."""
    folder, checksums = release.folder, read_checksums(release.folder)
    for number, (name, checksum) in enumerate(checksums.items(), 1):
        if (
            ".." in name.split("/")
            or name.startswith("/")
            or not (folder / name).is_file()
            or sha256_of(folder / name) != checksum
        ):
            raise VerificationError(f"{folder / name}: it does not match SHA256SUMS, so nothing was sent; restore it")
        observer.progress("Checking the release", number, len(checksums))
    checksums[CHECKSUMS] = sha256_of(folder / CHECKSUMS)

    secrets = {secret: secret for secret in re.findall(r"://[^/:]*:([^/]*)@", url)}
    shown = re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
    attempt = partial(retrying, shown, secrets)
    target = attempt(lambda: destination_for(url, public))
    sizes = attempt(target.sizes)
    listed = parse_checksums(attempt(lambda: target.read(CHECKSUMS))) if CHECKSUMS in sizes else {}

    def is_there(name: str) -> bool:
        if sizes.get(name) != (folder / name).stat().st_size:
            return False
        return listed.get(name) == checksums[name] or attempt(
            lambda: target.holds(name, folder / name, checksums[name])
        )

    def is_cut_short(name: str) -> bool:
        return sizes[name] < (folder / name).stat().st_size and attempt(lambda: target.holds_start(name, folder / name))

    due = [name for name in checksums if not is_there(name)]
    if not replace:
        for name in reversed(due):  # SHA256SUMS first, since it tells most
            if name in sizes and not is_cut_short(name):
                found = "another release" if name == CHECKSUMS else f"another {name}"
                raise CorpusError(f"{shown}: it holds {found}; choose a new place, or pass --replace")
    if due:
        stale = [name for name in listed if replace and name in sizes and name not in checksums]
        if CHECKSUMS in sizes:
            stale.insert(0, CHECKSUMS)
        attempt(lambda: target.delete(stale))
        files = [name for name in due if name != CHECKSUMS]
        batches = [files[at : at + target.batch] for at in range(0, len(files), target.batch)] + [[CHECKSUMS]]
        for number, batch in enumerate(batches):
            observer.progress("Sending", number, len(batches))
            attempt(partial(target.put, {name: folder / name for name in batch}))
        observer.progress("Sending", len(batches), len(batches))
    sent = len({*due, CHECKSUMS}) if due else 0
    return sent, len(checksums) - sent
